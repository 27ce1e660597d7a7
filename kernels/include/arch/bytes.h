// Instructions on four bytes in one register: dot products, permutations and small table look-ups.
#pragma once

#include "numbers.h"

namespace wb {

WB_CONSTEXPR u32 each_byte(u32 x) { return x * 0x01010101; }
WB_CONSTEXPR u32 bit_field(u32 x, u32 first, int bits) { return x >> first & ((1u << bits) - 1); }

// Bits `first` to `first + 3` of x, as bit 0 of each byte.
WB_DEVICE u32 spread_bits(u32 x, u32 first) { return bit_field(x, first, 4) * 0x00204081 & each_byte(1); }

// Each chip does the rest in its own way:
//   add_byte_products  `sum` plus the products of four pairs of signed bytes. With kUnsigned, a's are unsigned
//   look_up_bytes      each byte of `indices`, 0 to 7, replaced by that byte of the table
//   look_up_nibbles    the low (which = 0) or high nibble of each byte, replaced by that byte of a constant table, of
//                      which one half has no positive entry and the other no negative one
//   widen_bytes        bytes 0 and 1 (which = 0) or 2 and 3, each with the byte `high` above it
//   byte_to_f32        the value of byte `index`
//   widen_flags        bytes of 0 or 1 as 0x00 or 0xff
//   with_eight_signs   eight magnitudes, 1 to 127, of which the i-th is negated by bit `first + i` of x
//   with_seven_signs   the same, where the eighth sign is implied: it makes their count even
//   level_zero         the code that look_up_nibbles and the last two give to zero
WB_DEVICE u32 widen_flags(u32 flags);

// Negates the bytes whose flag is 1. None may be zero, which would carry into its neighbour.
WB_DEVICE u32 negate_bytes(u32 bytes, u32 flags) { return (bytes ^ widen_flags(flags)) + flags; }

#if WB_NVIDIA
constexpr int level_zero = 128;  // not signing saves an instruction

template <bool kUnsigned>
WB_DEVICE i32 add_byte_products(u32 a, u32 b, i32 sum) {
    if constexpr (!kUnsigned) return __dp4a(i32(a), i32(b), sum);
    asm("dp4a.u32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
}

WB_DEVICE void keep_apart(i32&) {}

// Byte i of the result is the byte of (low, high) that nibble i of `selectors` names. Only 0 to 7 select plainly.
WB_DEVICE u32 permute_by_nibbles(u32 low, u32 high, u32 selectors) {
    u32 bytes;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(bytes) : "r"(low), "r"(high), "r"(selectors));
    return bytes;
}

WB_DEVICE u32 look_up_bytes(Words<2> table, u32 indices) {
    return permute_by_nibbles(table[0], table[1], __byte_perm(indices | indices >> 4, 0, 0x20));
}

// A selector of 8 or more gives the sign of its byte, which is zero in a table of magnitudes. So the result is one
// half's magnitude less the other's. prmt selects by nibbles, so both values of `which` share all but the last step.
WB_DEVICE u32 look_up_nibbles(Words<4> table, u32 nibbles, u32 which) {
    const int negative = i8(table[0] >> 8) < 0 ? 0 : 1;
    const auto magnitudes = [&](int side, int shift) {
        const auto word = [&](int i) {
            const u32 levels = table[2 * side + i];
            // threadIdx.y is zero. It keeps the word in a register, which is otherwise filled again for every use.
            return (side == negative ? (each_byte(128) - (levels & each_byte(127))) & each_byte(127) : levels) +
                   threadIdx.y;
        };
        return permute_by_nibbles(word(0), word(1), (nibbles ^ side * 0x88888888) >> shift);
    };
    const auto biased = [&](int shift) {
        return each_byte(128) + magnitudes(1 - negative, shift) - magnitudes(negative, shift);
    };
    return __byte_perm(biased(0), biased(16), which ? 0x7531 : 0x6420);
}

WB_DEVICE u32 rotate_right(u32 x, u32 by) { return __funnelshift_r(x, x, by); }

WB_DEVICE u32 widen_bytes(u32 bytes, int which, u32 high) { return __byte_perm(bytes, high, which ? 0x4342 : 0x4140); }
WB_DEVICE u32 widen_flags(u32 flags) { return flags * 255; }

// Under the exponent of 2^23, which spares the busy integer pipe a shift, a mask and a conversion.
WB_DEVICE f32 byte_to_f32(u32 bytes, u32 index) {
    return bit_cast<f32>(permute_by_nibbles(bytes, 0x4b000000, 0x7440 | index)) - 0x1p23f;
}

// The top bit of each byte of `signs` becomes a mask. Multiplying that by the inverse of 255 gives the 1 to add.
WB_DEVICE u32 with_top_signs(u32 magnitudes, u32 signs) {
    const u32 masks = permute_by_nibbles(signs, 0, 0xba98);
    return masks * 0xfefefeff + (magnitudes ^ masks ^ each_byte(128));
}

// These multipliers move bits 0 to 3, or 4 to 7, to the tops of the bytes. Seven bits at a time do not collide.
constexpr u32 low_signs_up = 0x10204080, high_signs_up = low_signs_up >> 4;

WB_DEVICE Words<2> with_eight_signs(Words<2> magnitudes, u32 x, u32 first) {
    return {with_top_signs(magnitudes[0], (x >> first & 0x0f) * low_signs_up),
            with_top_signs(magnitudes[1], (x >> first & 0xf0) * high_signs_up)};
}

WB_DEVICE Words<2> with_seven_signs(Words<2> magnitudes, u32 x, u32 first) {
    const u32 seven = bit_field(x, first, 7);
    return {with_top_signs(magnitudes[0], seven * low_signs_up),
            with_top_signs(magnitudes[1], seven * high_signs_up + (u32(count_bits(seven)) << 31))};
}
#else
constexpr int level_zero = 0;

template <bool kUnsigned>
WB_DEVICE i32 add_byte_products(u32 a, u32 b, i32 sum) {
#if WB_RDNA >= 3
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
    // No sum here comes near the clamp. Asking for it selects the form that need not overwrite `sum`, and saves a move.
    return __builtin_amdgcn_sdot4(a, b, sum, true);
#endif
}

// Between multiply-adds of bytes, which the compiler would otherwise recognise as a dot4.
WB_DEVICE void keep_apart(i32& sum) { asm("" : "+v"(sum)); }

WB_DEVICE u32 look_up_bytes(Words<2> table, u32 indices) { return __builtin_amdgcn_perm(table[1], table[0], indices); }

WB_DEVICE u32 look_up_nibbles(Words<4> table, u32 nibbles, u32 which) {
    const u32 index = nibbles >> 4 * which & each_byte(7);
    const u32 side = (nibbles >> (4 * which + 1) & each_byte(4)) | 0x03020100;
    return look_up_bytes({look_up_bytes({table[0], table[1]}, index), look_up_bytes({table[2], table[3]}, index)},
                         side);
}

WB_DEVICE u32 rotate_right(u32 x, u32 by) { return __builtin_rotateright32(x, by); }

WB_DEVICE u32 widen_bytes(u32 bytes, int which, u32 high) {
    return look_up_bytes({bytes, high}, which ? 0x04030402 : 0x04010400);
}

// Neighbouring bytes share the first shift, and the conversion does the second.
WB_DEVICE f32 byte_to_f32(u32 bytes, u32 index) { return f32(u8(bytes >> (index & 2) * 8 >> index % 2 * 8)); }

// A 32-bit multiplication would take four cycles.
WB_DEVICE u32 widen_flags(u32 flags) { return __builtin_amdgcn_perm(0, 0xff00, flags); }

WB_DEVICE Words<2> with_eight_signs(Words<2> magnitudes, u32 x, u32 first) {
    return {negate_bytes(magnitudes[0], spread_bits(x, first)), negate_bytes(magnitudes[1], spread_bits(x, first + 4))};
}

WB_DEVICE Words<2> with_seven_signs(Words<2> magnitudes, u32 x, u32 first) {
    const u32 seven = bit_field(x, first, 7);
    return {negate_bytes(magnitudes[0], spread_bits(seven, 0)),
            negate_bytes(magnitudes[1], spread_bits(seven | count_bits(seven) << 7, 4))};
}
#endif

}  // namespace wb
