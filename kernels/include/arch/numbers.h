// Conversions between floats, arithmetic on pairs of them, and the little mathematics that the kernels need.
#pragma once

#include "../types.h"

namespace wb {

WB_DEVICE f32 to_f32(f32 x) { return x; }
WB_DEVICE f32 to_f32(bf16 x) { return bit_cast<f32>(u32(x.bits) << 16); }
WB_DEVICE Vec<f32, 2> to_f32(bf16x2 x) { return {bit_cast<f32>(x.bits << 16), bit_cast<f32>(x.bits & 0xffff0000u)}; }

// Every conversion rounds to nearest, ties to even. fast_exp2 and fast_reciprocal are within 2 ULP.
#if WB_NVIDIA
WB_DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return fmaf(a, b, c); }
WB_DEVICE f32 absolute(f32 x) { return fabsf(x); }
WB_DEVICE f32 maximum(f32 a, f32 b) { return fmaxf(a, b); }
WB_DEVICE f32 round_half_away(f32 x) { return roundf(x); }
WB_DEVICE int count_bits(u32 x) { return __popc(x); }

WB_DEVICE f32 fast_exp2(f32 x) {
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
WB_DEVICE f32 fast_reciprocal(f32 x) {
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}
WB_DEVICE f32 to_f32(f16 x) {
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}
WB_DEVICE f16 to_f16(f32 x) {
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
}
WB_DEVICE f16x2 to_f16x2(f32 low, f32 high) {
    f16x2 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair.bits) : "f"(high), "f"(low));
    return pair;
}
WB_DEVICE bf16x2 to_bf16x2(f32 low, f32 high) {
    bf16x2 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair.bits) : "f"(high), "f"(low));
    return pair;
}
WB_DEVICE Vec<f16x2, 2> each_twice(f32 a, f32 b) {  // one conversion, since an operand can repeat either half
    Vec<f16x2, 2> pairs;
    asm("{ .reg .b16 low, high; mov.b32 {low, high}, %2; mov.b32 %0, {low, low}; mov.b32 %1, {high, high}; }"
        : "=r"(pairs[0].bits), "=r"(pairs[1].bits)
        : "r"(to_f16x2(a, b).bits));
    return pairs;
}
WB_DEVICE f16x2 operator+(f16x2 a, f16x2 b) {
    asm("add.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits));
    return a;
}
WB_DEVICE f16x2 operator-(f16x2 a, f16x2 b) {
    asm("sub.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits));
    return a;
}
WB_DEVICE f16x2 operator*(f16x2 a, f16x2 b) {
    asm("mul.f16x2 %0, %0, %1;" : "+r"(a.bits) : "r"(b.bits));
    return a;
}
WB_DEVICE f16x2 multiply_add(f16x2 a, f16x2 b, f16x2 c) {
    asm("fma.rn.f16x2 %0, %1, %2, %0;" : "+r"(c.bits) : "r"(a.bits), "r"(b.bits));
    return c;
}
#else
// The compiler's own vectors, which builtins take.
template <class T, int kCount>
using Native = T __attribute__((ext_vector_type(kCount)));

WB_DEVICE f32 multiply_add(f32 a, f32 b, f32 c) { return __builtin_fmaf(a, b, c); }
WB_DEVICE f32 absolute(f32 x) { return __builtin_fabsf(x); }
WB_DEVICE f32 maximum(f32 a, f32 b) { return __builtin_fmaxf(a, b); }
WB_DEVICE f32 round_half_away(f32 x) { return __builtin_roundf(x); }
WB_DEVICE int count_bits(u32 x) { return __builtin_popcount(x); }
WB_DEVICE f32 fast_exp2(f32 x) { return __builtin_amdgcn_exp2f(x); }
WB_DEVICE f32 fast_reciprocal(f32 x) { return __builtin_amdgcn_rcpf(x); }

WB_DEVICE Native<_Float16, 2> native(f16x2 x) { return bit_cast<Native<_Float16, 2> >(x.bits); }
WB_DEVICE f32 to_f32(f16 x) { return f32(bit_cast<_Float16>(x.bits)); }
WB_DEVICE f16 to_f16(f32 x) { return {bit_cast<u16>(_Float16(x))}; }
WB_DEVICE f16x2 to_f16x2(f32 low, f32 high) {
    return {bit_cast<u32>(Native<_Float16, 2>{_Float16(low), _Float16(high)})};
}

// No RDNA generation converts to bf16, so round in integers. A NaN whose top 7 mantissa bits are all ones may carry
// into the sign and become zero; the NaNs that arithmetic makes are not among those.
WB_DEVICE bf16x2 to_bf16x2(f32 low, f32 high) {
    const auto rounded = [](u32 bits) { return bits + 0x7fff + (bits >> 16 & 1); };
    return {__builtin_amdgcn_perm(rounded(bit_cast<u32>(high)), rounded(bit_cast<u32>(low)), 0x07060302)};
}

WB_DEVICE Vec<f16x2, 2> each_twice(f32 a, f32 b) { return {to_f16x2(a, a), to_f16x2(b, b)}; }
WB_DEVICE f16x2 operator+(f16x2 a, f16x2 b) { return {bit_cast<u32>(native(a) + native(b))}; }
WB_DEVICE f16x2 operator-(f16x2 a, f16x2 b) { return {bit_cast<u32>(native(a) - native(b))}; }
WB_DEVICE f16x2 operator*(f16x2 a, f16x2 b) { return {bit_cast<u32>(native(a) * native(b))}; }
WB_DEVICE f16x2 multiply_add(f16x2 a, f16x2 b, f16x2 c) {
    return {bit_cast<u32>(__builtin_elementwise_fma(native(a), native(b), native(c)))};
}
#endif

WB_DEVICE Vec<f32, 2> to_f32(f16x2 x) { return {to_f32(x.low()), to_f32(x.high())}; }

// The low halves of two registers as one, or with `high` 1 their high halves.
WB_DEVICE u32 pick_halves(u32 first, u32 second, u32 high) {
#if WB_NVIDIA
    return __byte_perm(first, second, high ? 0x7632 : 0x5410);
#else
    return __builtin_amdgcn_perm(second, first, high ? 0x07060302 : 0x05040100);
#endif
}

// sum + a.low * b.low + a.high * b.high, in f32: one instruction where the chip has it.
template <class T>
WB_DEVICE f32 dot2(Pair<T> a, Pair<T> b, f32 sum) {
#if WB_RDNA
    if constexpr (is_same<T, f16>) return __builtin_amdgcn_fdot2(native(a), native(b), sum, false);
#endif
#if WB_RDNA >= 3
    using Shorts = Native<i16, 2>;
    if constexpr (is_same<T, bf16>) {
        return __builtin_amdgcn_fdot2_f32_bf16(bit_cast<Shorts>(a), bit_cast<Shorts>(b), sum, false);
    }
#endif
    const Vec<f32, 2> x = to_f32(a), y = to_f32(b);
    return multiply_add(x[1], y[1], multiply_add(x[0], y[0], sum));
}

}  // namespace wb
