// What a generated program needs, written so that it means the same on the host and has no undefined behaviour.
#ifdef __HIP__
#define DEVICE __attribute__((device))
#else
#define DEVICE
#endif
#define SMALL DEVICE static inline __attribute__((always_inline))

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long;
using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long;
using f16 = _Float16;
using f32 = float;
using f64 = double;
using f16x2 = f16 __attribute__((ext_vector_type(2)));
using i16x2 = i16 __attribute__((ext_vector_type(2)));
using u16x2 = u16 __attribute__((ext_vector_type(2)));
using u8x4 = u8 __attribute__((ext_vector_type(4)));

#define MIN __builtin_elementwise_min
#define MAX __builtin_elementwise_max

template <class T>
SMALL T divisor(T b) {
    return b == 0 || b == T(-1) ? 7 : b;
}
template <class T, class F>
SMALL T truncated(F x) {
    constexpr f64 limit = f64(1ul << (8 * sizeof(T) - 1));
    return (T(-1) < 0 ? x > f32(-limit) && x < f32(limit) : x > F(-1) && x < f32(2 * limit)) ? T(x) : T(3);
}
// Which NaN, and which zero of a minimum, are left open.
template <class F>
SMALL F number(F x) {
    return x == x ? x : F(2.5);
}
template <class F>
SMALL F lesser(F a, F b) {
    return __builtin_elementwise_minnum(a, b) + F(0);
}
template <class F>
SMALL F greater(F a, F b) {
    return __builtin_elementwise_maxnum(a, b) + F(0);
}
template <class F>
SMALL F fused(F a, F b, F c) {
    return __builtin_elementwise_fma(a, b, c);
}
#ifdef __HIP__
SMALL f16 scaled(f16 x, int exponent) { return __builtin_ldexpf16(x, exponent); }
SMALL f32 through_bf16(f32 x) { return __bf16(x); }
#else
SMALL f16 scaled(f16 x, int exponent) { return f16(__builtin_ldexp(x, exponent)); }
SMALL f32 through_bf16(f32 x) {
    u32 word = __builtin_bit_cast(u32, x);
    return x == x ? __builtin_bit_cast(f32, (word + 0x7fff + (word >> 16 & 1)) & 0xffff0000) : x;
}
SMALL f16 fused(f16 a, f16 b, f16 c) { return f16(__builtin_fma(a, b, c)); }
SMALL f16x2 fused(f16x2 a, f16x2 b, f16x2 c) { return {fused(a.x, b.x, c.x), fused(a.y, b.y, c.y)}; }
#endif
template <class F>
SMALL i32 exponent(F x) {
    int e;
    __builtin_frexp(x, &e);
    return __builtin_isfinite(x) ? e : 0;
}
SMALL f32 mantissa(f32 x) {
    int e;
    return __builtin_frexpf(x, &e);
}

template <class T>
SMALL u64 bits(T x) {
    u64 word = 0;
    __builtin_memcpy(&word, &x, sizeof x);
    return word;
}
SMALL u64 bits(f16 x) { return x == x ? __builtin_bit_cast(u16, x) : 1; }
SMALL u64 bits(f32 x) { return x == x ? __builtin_bit_cast(u32, x) : 1; }
SMALL u64 bits(f64 x) { return x == x ? __builtin_bit_cast(u64, x) : 1; }
SMALL u64 bits(f16x2 x) { return bits(f16(x.x)) | bits(f16(x.y)) << 16; }

struct Inputs {
    const u64* integers;
    const f16* f16s;
    const f32* f32s;
    const f64* f64s;
};

DEVICE static const u32 TABLE[16] = {3, 1, 4, 1, 5, 9, 2, 6, 0x80000000, 0xffffffff, 0x7fffffff, 65535, 97, 93, 23, 84};

DEVICE static __attribute__((noinline)) u32 recurse(u32 x, u32 depth) {
    volatile u32 kept[3] = {x, x >> 3, depth};
    return depth ? recurse(x * 3 + 1, depth - 1) ^ kept[x % 3] : x;
}
DEVICE static __attribute__((noinline)) u32 twice(u32 x) { return 2 * x; }
DEVICE static __attribute__((noinline)) u32 halved(u32 x) { return x / 2; }
DEVICE static __attribute__((noinline)) void bump(u32* x) { *x += 11; }
SMALL u32 by_pointer(u32 x) { return bump(&x), x; }

// `body(in, out, t, b)` is one thread's work: t differs between lanes, and b is the same across a wave.
#ifdef __HIP__
#define PROGRAM(name, body)                                                                                  \
    extern "C" __attribute__((global)) void name(const u64* __restrict integers, const f16* __restrict f16s, \
                                                 const f32* __restrict f32s, const f64* __restrict f64s,     \
                                                 u64* __restrict out) {                                      \
        u32 b = __builtin_amdgcn_workgroup_id_x(), t = b * THREADS + __builtin_amdgcn_workitem_id_x();       \
        body({integers, f16s, f32s, f64s}, out + t * RESULTS, t, b);                                         \
    }
#else
#define PROGRAM(name, body)                                                                                  \
    extern "C" void name(const u64* integers, const f16* f16s, const f32* f32s, const f64* f64s, u64* out) { \
        for (u32 t = 0; t < WORKGROUPS * THREADS; ++t)                                                       \
            body({integers, f16s, f32s, f64s}, out + t * RESULTS, t, t / THREADS);                           \
    }
#endif
