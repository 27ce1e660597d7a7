// Blocks of 256 weights, in which small integers scale the block's f16 scale for every 16 or 32 weights.
// The bytes of a 32-byte stretch hold one field for each of several groups of 32 weights.
#pragma once

#include "format.h"

namespace wb::formats {

// Which 16 bytes hold a run's 2-bit fields, and which of the four fields is the run's.
WB_DEVICE u32 two_bit_bytes(u32 run) { return run / 8 * 2 + run % 2; }
WB_DEVICE u32 two_bit_field(u32 run) { return run / 2 % 4; }

struct q2_K : Blocks<256, 84> {
    static constexpr int scale_values = 16;
    static constexpr bool has_two_bit_fields = true;
    static constexpr bool has_minimum = true;
    Field<u32, 0> scales;
    Field<Words<4>, 16> qs;
    Field<f16x2, 80> dm;

    q2_K() = default;
    WB_DEVICE q2_K(Block block, u32 run) : scales(block, run / 4), qs(block, two_bit_bytes(run)), dm(block) {}
    WB_DEVICE Run decode(u32 run) const {
        return {fields<2>(*qs, two_bit_field(run)), to_f32((*dm).low()) * bit_field(*scales, run % 4 * 8, 4),
                to_f32((*dm).high()) * bit_field(*scales, run % 4 * 8 + 4, 4)};
    }
};

struct q3_K : Blocks<256, 110> {
    static constexpr int zero = 4, scale_values = 16;
    static constexpr bool has_two_bit_fields = true;
    Field<Words<4>, 0> hmask;
    Field<Words<4>, 32> qs;
    Field<u16, 96> scales_low;
    Field<u16, 104> scales_high;
    Field<f16, 108> d;

    q3_K() = default;
    WB_DEVICE q3_K(Block block, u32 run)
        : hmask(block, run % 2),
          qs(block, two_bit_bytes(run)),
          scales_low(block, run / 2 % 4),
          scales_high(block, run / 2 % 2),
          d(block) {}
    WB_DEVICE Run decode(u32 run) const {
        const u32 both = (*scales_low >> run / 8 * 4 & 0x0f0f) | (*scales_high >> run / 4 * 2 & 0x0303) << 4;
        return {fields<2>(*qs, two_bit_field(run)) | fields<1, 2>(*hmask, run / 2),
                to_f32(*d) * (i32(bit_field(both, run % 2 * 8, 8)) - 32)};
    }
};

// The first 16 bytes of q4_K and q5_K: d, dmin, then eight 6-bit scales and eight 6-bit minima. Those of groups 0 to 3
// are the low bits of a byte each; those of groups 4 to 7 are a nibble of the last word and the bits left over.
WB_DEVICE Run with_six_bit_scales(Words<4> codes, Words<4> head, u32 group) {
    const auto six_bits = [&](u32 bytes, u32 nibbles) {
        const u32 from_nibbles = group / 4 * each_byte(0x0f), from_bytes = each_byte(0x3f) - from_nibbles;
        return byte_to_f32((nibbles & from_nibbles) | (bytes >> group / 4 * 2 & from_bytes), group % 4);
    };
    const f16x2 dm = {head[0]};
    return {codes, to_f32(dm.low()) * six_bits(head[1], head[3]), to_f32(dm.high()) * six_bits(head[2], head[3] >> 4)};
}

struct q4_K : Blocks<256, 144> {
    static constexpr bool has_minimum = true;
    Field<Words<4>, 0> head;
    Field<Words<4>, 16> qs;

    q4_K() = default;
    WB_DEVICE q4_K(Block block, u32 run) : head(block), qs(block, run / 4 * 2 + run % 2) {}
    WB_DEVICE Run decode(u32 run) const { return with_six_bit_scales(fields<4>(*qs, run / 2 % 2), *head, run / 2); }
};

struct q5_K : Blocks<256, 176> {
    static constexpr bool has_minimum = true;
    Field<Words<4>, 0> head;
    Field<Words<4>, 16> qh;
    Field<Words<4>, 48> qs;

    q5_K() = default;
    WB_DEVICE q5_K(Block block, u32 run) : head(block), qh(block, run % 2), qs(block, run / 4 * 2 + run % 2) {}
    WB_DEVICE Run decode(u32 run) const {
        return with_six_bit_scales(fields<4>(*qs, run / 2 % 2) | fields<1, 4>(*qh, run / 2), *head, run / 2);
    }
};

struct q6_K : Blocks<256, 210> {
    static constexpr int zero = 32, scale_values = 16;
    static constexpr bool has_two_bit_fields = true;
    Field<Words<4>, 0> ql;
    Field<Words<4>, 128> qh;
    Field<u16, 192> scales;
    Field<f16, 208> d;

    q6_K() = default;
    WB_DEVICE q6_K(Block block, u32 run)
        : ql(block, run / 8 * 4 + run % 4), qh(block, two_bit_bytes(run)), scales(block, run / 2), d(block) {}
    WB_DEVICE Run decode(u32 run) const {
        return {fields<4>(*ql, run / 4 % 2) | fields<2, 4>(*qh, two_bit_field(run)),
                to_f32(*d) * i8(*scales >> run % 2 * 8)};
    }
};

}  // namespace wb::formats
