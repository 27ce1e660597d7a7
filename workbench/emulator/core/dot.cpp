// Dot products within a lane.
#include "operands.h"

template <int bits, bool is_signed>
INLINE static i32 element(u32 packed, int index) {
    return is_signed ? sign_extend(packed >> index * bits, bits) : packed >> index * bits & low_bits(bits);
}
template <int bits, bool signed_a, bool signed_b>
INLINE static i64 dot(u32 a, u32 b) {
    i32 sum = 0;
#pragma unroll
    for (int e = 0; e < 32 / bits; ++e) sum += element<bits, signed_a>(a, e) * element<bits, signed_b>(b, e);
    return sum;
}

// The same for bytes, four times as fast.
template <bool signed_a, bool signed_b>
INLINE static void dot4(Wave& w, const Instruction& i) {
    Source<u32> a(w, i.src[0]), b(w, i.src[1]), c(w, i.src[2]);
    Result<u32> result(w, i);
    for (int lane = 0; lane < LANES; lane += 8) {
        Halves x = load<Halves>(a.row->lanes + lane), y = load<Halves>(b.row->lanes + lane);
        Words sum = multiply_add(odd_bytes(x, signed_a), odd_bytes(y, signed_b)) +
                    multiply_add(odd_bytes(x << 8, signed_a), odd_bytes(y << 8, signed_b));
        Words addend = load<Words>(c.row->lanes + lane);
        store(result.row->lanes + lane, i.clamp ? __builtin_elementwise_add_sat(sum, addend) : sum + addend);
    }
    result.write(w, i);
}

// The decoder turns the `iu` forms into one of these, by their neg_lo bits.
INSTRUCTION(v_dot4_i32_i8) { dot4<true, true>(w, i); }
INSTRUCTION(v_dot4_i32_i8_u8) { dot4<true, false>(w, i); }
INSTRUCTION(v_dot4_i32_u8_i8) { dot4<false, true>(w, i); }
INSTRUCTION(v_dot4_i32_u8) { dot4<false, false>(w, i); }
SATURATING(u32, v_dot4_u32_u8, (dot<8, false, false>(a, b) + c), u32 a, u32 b, u32 c)
SATURATING(i32, v_dot8_i32_i4, (dot<4, true, true>(a, b) + c), u32 a, u32 b, i32 c)
SATURATING(i32, v_dot8_i32_i4_u4, (dot<4, true, false>(a, b) + c), u32 a, u32 b, i32 c)
SATURATING(i32, v_dot8_i32_u4_i4, (dot<4, false, true>(a, b) + c), u32 a, u32 b, i32 c)
SATURATING(i32, v_dot8_i32_u4, (dot<4, false, false>(a, b) + c), u32 a, u32 b, i32 c)
SATURATING(u32, v_dot8_u32_u4, (dot<4, false, false>(a, b) + c), u32 a, u32 b, u32 c)
SATURATING(i32, v_dot2_i32_i16, i64(a.low) * b.low + i64(a.high) * b.high + c, Pair<i16> a, Pair<i16> b, i32 c)
SATURATING(u32, v_dot2_u32_u16, i64(a.low) * b.low + i64(a.high) * b.high + c, Pair<u16> a, Pair<u16> b, u32 c)

template <class T>
INLINE static f32 dot(Pair<T> a, Pair<T> b, f32 c) {
    return fused(a.high, b.high, fused(a.low, b.low, c));
}
INLINE static f32 dot_halves(Pair<f16> a, Pair<f16> b, f32 c) { return dot(a, b, c); }
// ROCm's __ockl_fdot2 always sets `clamp`, yet stands for the plain sum, so cards must ignore it here.
INSTRUCTION(v_dot2_f32_f16) {
    if (!i.clamp) return Lanewise<dot_halves>::run(w, i);
    Instruction unclamped = i;
    unclamped.clamp = false;
    Lanewise<dot_halves>::run(w, unclamped);
}
VECTOR(f32, v_dot2_f32_bf16, Pair<bf16> a, Pair<bf16> b, f32 c) { return dot(a, b, c); }
VECTOR(f16, v_dot2_f16_f16, Pair<f16> a, Pair<f16> b, f16 c) { return dot(a, b, c); }
// Cards drop the f32 sum's low half, whatever the rounding mode (triton-lang/triton 11217).
VECTOR(bf16, v_dot2_bf16_bf16, Pair<bf16> a, Pair<bf16> b, bf16 c) { return truncate_to_bfloat(dot(a, b, c)); }

template <auto decode_a, auto decode_b>
INLINE static f32 dot(u32 a, u32 b, f32 c) {
    for (int by = 0; by < 32; by += 8) c += decode_a(a >> by) * decode_b(b >> by);
    return c;
}
VECTOR(f32, v_dot4_f32_fp8_fp8, u32 a, u32 b, f32 c) { return dot<from_fp8, from_fp8>(a, b, c); }
VECTOR(f32, v_dot4_f32_fp8_bf8, u32 a, u32 b, f32 c) { return dot<from_fp8, from_bf8>(a, b, c); }
VECTOR(f32, v_dot4_f32_bf8_fp8, u32 a, u32 b, f32 c) { return dot<from_bf8, from_fp8>(a, b, c); }
VECTOR(f32, v_dot4_f32_bf8_bf8, u32 a, u32 b, f32 c) { return dot<from_bf8, from_bf8>(a, b, c); }
