// Vector integer and bit instructions.
#include "operands.h"

INLINE static i64 u24(u32 x) { return x & 0xffffff; }
INLINE static i64 i24(u32 x) { return sign_extend(x, 24); }

// Moves and logic
VECTOR(u32, v_mov_b32, u32 a) { return a; }
VECTOR(u16, v_mov_b16, u16 a) { return a; }
VECTOR(u32, v_cndmask_b32, u32 a, u32 b, Flag second) { return second ? b : a; }
VECTOR(u16, v_cndmask_b16, u16 a, u16 b, Flag second) { return second ? b : a; }
VECTOR(u32, v_not_b32, u32 a) { return ~a; }
VECTOR(u32, v_and_b32, u32 a, u32 b) { return a & b; }
VECTOR(u32, v_or_b32, u32 a, u32 b) { return a | b; }
VECTOR(u32, v_xor_b32, u32 a, u32 b) { return a ^ b; }
VECTOR(u32, v_xnor_b32, u32 a, u32 b) { return ~(a ^ b); }
VECTOR(u16, v_not_b16, u16 a) { return ~a; }
VECTOR(u16, v_and_b16, u16 a, u16 b) { return a & b; }
VECTOR(u16, v_or_b16, u16 a, u16 b) { return a | b; }
VECTOR(u16, v_xor_b16, u16 a, u16 b) { return a ^ b; }
VECTOR(u32, v_or3_b32, u32 a, u32 b, u32 c) { return a | b | c; }
VECTOR(u32, v_xor3_b32, u32 a, u32 b, u32 c) { return a ^ b ^ c; }
VECTOR(u32, v_and_or_b32, u32 a, u32 b, u32 c) { return (a & b) | c; }

// Shifts and bit fields
VECTOR(u32, v_lshlrev_b32, u32 by, u32 a) { return a << (by & 31); }
VECTOR(u32, v_lshrrev_b32, u32 by, u32 a) { return a >> (by & 31); }
VECTOR(i32, v_ashrrev_i32, u32 by, i32 a) { return a >> (by & 31); }
VECTOR(u16, v_lshlrev_b16, u16 by, u16 a) { return u32(a) << (by & 15); }
VECTOR(u16, v_lshrrev_b16, u16 by, u16 a) { return u32(a) >> (by & 15); }
VECTOR(i16, v_ashrrev_i16, u16 by, i16 a) { return i32(a) >> (by & 15); }
VECTOR(u64, v_lshlrev_b64, u32 by, u64 a) { return a << (by & 63); }
VECTOR(u64, v_lshrrev_b64, u32 by, u64 a) { return a >> (by & 63); }
VECTOR(i64, v_ashrrev_i64, u32 by, i64 a) { return a >> (by & 63); }
VECTOR(u32, v_lshl_or_b32, u32 a, u32 by, u32 c) { return a << (by & 31) | c; }
VECTOR(u32, v_lshl_add_u32, u32 a, u32 by, u32 c) { return (a << (by & 31)) + c; }
VECTOR(u32, v_add_lshl_u32, u32 a, u32 b, u32 by) { return (a + b) << (by & 31); }
VECTOR(u32, v_bfe_u32, u32 a, u32 from, u32 bits) { return a >> (from & 31) & low_bits(bits & 31); }
VECTOR(i32, v_bfe_i32, i32 a, u32 from, u32 bits) {
    return i32(u32(a >> (from & 31)) << (-bits & 31)) >> (-bits & 31) & -((bits & 31) != 0);
}
VECTOR(u32, v_bfi_b32, u32 mask, u32 a, u32 b) { return (mask & a) | (~mask & b); }
VECTOR(u32, v_bfm_b32, u32 bits, u32 from) { return low_bits(bits & 31) << (from & 31); }
VECTOR(u32, v_alignbit_b32, u32 high, u32 low, u32 by) { return high << 1 << (~by & 31) | low >> (by & 31); }
VECTOR(u32, v_alignbyte_b32, u32 high, u32 low, u32 by) { return lane_v_alignbit_b32(high, low, by * 8); }
VECTOR(u32, v_bfrev_b32, u32 a) { return __builtin_bitreverse32(a); }
VECTOR(u32, v_bcnt_u32_b32, u32 a, u32 b) { return __builtin_popcount(a) + b; }
VECTOR(i32, v_clz_i32_u32, u32 a) { return leading_zeros(a); }
VECTOR(i32, v_cls_i32, i32 a) { return leading_zeros(u32(a ^ a >> 31)); }
VECTOR(i32, v_ctz_i32_b32, u32 a) { return first_one(a); }

// Selectors 0 to 7 pick a byte, 8 to 11 spread the sign of an odd byte, 12 is 0x00 and the rest are 0xff.
INLINE static u32 pick_byte(u32 high, u32 low, u32 selector) {
    u32 byte = (selector & 4 ? high : low) >> (selector & 3) * 8;
    u32 sign = i32((selector & 2 ? high : low) << (selector & 1 ? 0 : 16)) >> 31;
    return (selector < 8 ? byte : selector < 12 ? sign : selector == 12 ? 0 : 0xff) & 0xff;
}
VECTOR(u32, v_perm_b32, u32 a, u32 b, u32 c) {
    return pick_byte(a, b, c & 0xff) | pick_byte(a, b, c >> 8 & 0xff) << 8 | pick_byte(a, b, c >> 16 & 0xff) << 16 |
           pick_byte(a, b, c >> 24) << 24;
}

// Sums
SATURATING(u32, v_add_nc_u32, i64(a) + b, u32 a, u32 b)
SATURATING(u32, v_sub_nc_u32, i64(a) - b, u32 a, u32 b)
SATURATING(u32, v_subrev_nc_u32, i64(b) - a, u32 a, u32 b)
SATURATING(i32, v_add_nc_i32, i64(a) + b, i32 a, i32 b)
SATURATING(i32, v_sub_nc_i32, i64(a) - b, i32 a, i32 b)
SATURATING(u16, v_add_nc_u16, a + b, u16 a, u16 b)
SATURATING(u16, v_sub_nc_u16, a - b, u16 a, u16 b)
SATURATING(i16, v_add_nc_i16, a + b, i16 a, i16 b)
SATURATING(i16, v_sub_nc_i16, a - b, i16 a, i16 b)
VECTOR(u32, v_add3_u32, u32 a, u32 b, u32 c) { return a + b + c; }
VECTOR(u32, v_xad_u32, u32 a, u32 b, u32 c) { return (a ^ b) + c; }
VECTOR(Flagged<u32>, v_add_co_u32, u32 a, u32 b) { return {a + b, a + b < a}; }
VECTOR(Flagged<u32>, v_sub_co_u32, u32 a, u32 b) { return {a - b, a < b}; }
VECTOR(Flagged<u32>, v_subrev_co_u32, u32 a, u32 b) { return {b - a, b < a}; }
VECTOR(Flagged<u32>, v_add_co_ci_u32, u32 a, u32 b, Flag c) { return {a + b + c, c ? a + b + c <= a : a + b < a}; }
VECTOR(Flagged<u32>, v_sub_co_ci_u32, u32 a, u32 b, Flag c) { return {a - b - c, c ? a <= b : a < b}; }
VECTOR(Flagged<u32>, v_subrev_co_ci_u32, u32 a, u32 b, Flag c) { return lane_v_sub_co_ci_u32(b, a, c); }

// Products
VECTOR(u32, v_mul_lo_u32, u32 a, u32 b) { return a * b; }
VECTOR(u32, v_mul_hi_u32, u32 a, u32 b) { return u64(a) * b >> 32; }
VECTOR(i32, v_mul_hi_i32, i32 a, i32 b) { return i64(a) * b >> 32; }
VECTOR(u16, v_mul_lo_u16, u16 a, u16 b) { return u32(a) * b; }
VECTOR(u32, v_mul_hi_u32_u24, u32 a, u32 b) { return u24(a) * u24(b) >> 32; }
VECTOR(i32, v_mul_hi_i32_i24, u32 a, u32 b) { return i24(a) * i24(b) >> 32; }
SATURATING(u32, v_mul_u32_u24, u24(a) * u24(b), u32 a, u32 b)
SATURATING(i32, v_mul_i32_i24, i24(a) * i24(b), u32 a, u32 b)
SATURATING(u32, v_mad_u32_u24, u24(a) * u24(b) + c, u32 a, u32 b, u32 c)
SATURATING(i32, v_mad_i32_i24, i24(a) * i24(b) + c, u32 a, u32 b, i32 c)
SATURATING(u16, v_mad_u16, i64(a) * b + c, u16 a, u16 b, u16 c)
SATURATING(i16, v_mad_i16, i64(a) * b + c, i16 a, i16 b, i16 c)
SATURATING(u32, v_mad_u32_u16, i64(a) * b + c, u16 a, u16 b, u32 c)
SATURATING(i32, v_mad_i32_i16, i64(a) * b + c, i16 a, i16 b, i32 c)
VECTOR(Flagged<u64>, v_mad_co_u64_u32, u32 a, u32 b, u64 c) {
    // By halves, which the host has twice as many of in a register. A product's upper half has room for a carry.
    u32 low = a * b + u32(c), upper = u32(u64(a) * b >> 32) + (low < u32(c)), high = upper + u32(c >> 32);
    return {u64(high) << 32 | low, high < upper};
}
VECTOR(Flagged<i64>, v_mad_co_i64_i32, i32 a, i32 b, i64 c) {
    i64 product = i64(a) * b, sum = product + c;
    return {sum, ((product & c) | ((product | c) & ~sum)) < 0};  // bit 64 of the exact sum
}

// Order
#define ORDER(T)                                                       \
    VECTOR(T, v_min_##T, T a, T b) { return min(a, b); }               \
    VECTOR(T, v_max_##T, T a, T b) { return max(a, b); }               \
    VECTOR(T, v_min3_##T, T a, T b, T c) { return min(min(a, b), c); } \
    VECTOR(T, v_max3_##T, T a, T b, T c) { return max(max(a, b), c); } \
    VECTOR(T, v_med3_##T, T a, T b, T c) { return median(a, b, c); }
ORDER(u32)
ORDER(i32)
ORDER(u16)
ORDER(i16)
VECTOR(u32, v_minmax_u32, u32 a, u32 b, u32 c) { return max(min(a, b), c); }
VECTOR(i32, v_minmax_i32, i32 a, i32 b, i32 c) { return max(min(a, b), c); }
VECTOR(u32, v_maxmin_u32, u32 a, u32 b, u32 c) { return min(max(a, b), c); }
VECTOR(i32, v_maxmin_i32, i32 a, i32 b, i32 c) { return min(max(a, b), c); }

// Distances and averages
INLINE static u32 distance(u32 a, u32 b, u32 field = ~0u) {
    return max(a & field, b & field) - min(a & field, b & field);
}
VECTOR(u32, v_sad_u32, u32 a, u32 b, u32 c) { return distance(a, b) + c; }
VECTOR(u32, v_sad_u16, u32 a, u32 b, u32 c) { return distance(a, b, 0xffff) + distance(a >> 16, b >> 16) + c; }
VECTOR(u32, v_sad_u8, u32 a, u32 b, u32 c) {
    for (int by = 0; by < 32; by += 8) c += distance(a >> by, b >> by, 0xff);
    return c;
}
VECTOR(u32, v_sad_hi_u8, u32 a, u32 b, u32 c) { return (lane_v_sad_u8(a, b, 0) << 16) + c; }
VECTOR(u32, v_msad_u8, u32 a, u32 b, u32 c) {
    for (int by = 0; by < 32; by += 8) c += b >> by & 0xff ? distance(a >> by, b >> by, 0xff) : 0;
    return c;
}
// Four sums of 16 bits, with the eight bytes of `a` sliding past `b`.
template <auto sum>
INLINE static u64 sliding(u64 a, u32 b, u64 c) {
    u64 sums = 0;
    for (int n = 0; n < 4; ++n) sums |= u64(u16(sum(a >> 8 * n, b, c >> 16 * n))) << 16 * n;
    return sums;
}
VECTOR(u64, v_qsad_pk_u16_u8, u64 a, u32 b, u64 c) { return sliding<lane_v_sad_u8>(a, b, c); }
VECTOR(u64, v_mqsad_pk_u16_u8, u64 a, u32 b, u64 c) { return sliding<lane_v_msad_u8>(a, b, c); }
VECTOR(u32, v_lerp_u8, u32 a, u32 b, u32 c) {
    return (a & b) + ((a ^ b) >> 1 & 0x7f7f7f7f) + ((a ^ b) & c & 0x01010101);
}

PACKED(v_pk_add_u16, v_add_nc_u16)
PACKED(v_pk_sub_u16, v_sub_nc_u16)
PACKED(v_pk_add_i16, v_add_nc_i16)
PACKED(v_pk_sub_i16, v_sub_nc_i16)
PACKED(v_pk_mad_u16, v_mad_u16)
PACKED(v_pk_mad_i16, v_mad_i16)
PACKED(v_pk_add_u16_clamp, v_add_nc_u16_clamp)
PACKED(v_pk_sub_u16_clamp, v_sub_nc_u16_clamp)
PACKED(v_pk_add_i16_clamp, v_add_nc_i16_clamp)
PACKED(v_pk_sub_i16_clamp, v_sub_nc_i16_clamp)
PACKED(v_pk_mad_u16_clamp, v_mad_u16_clamp)
PACKED(v_pk_mad_i16_clamp, v_mad_i16_clamp)
PACKED(v_pk_mul_lo_u16, v_mul_lo_u16)
PACKED(v_pk_lshlrev_b16, v_lshlrev_b16)
PACKED(v_pk_lshrrev_b16, v_lshrrev_b16)
PACKED(v_pk_ashrrev_i16, v_ashrrev_i16)
PACKED(v_pk_min_u16, v_min_u16)
PACKED(v_pk_max_u16, v_max_u16)
PACKED(v_pk_min_i16, v_min_i16)
PACKED(v_pk_max_i16, v_max_i16)
