// The ROCmFPX family: 32 codes, then one scale byte for the block or one for each run.
#pragma once

#include "format.h"

namespace wb::formats {

// Half of what the byte means in FP8 E4M3. As an f16 it needs only a new exponent bias, subnormals included.
// Bytes from 0x7f are invalid, and go unchecked.
WB_DEVICE f32 ue4m3(u32 byte) { return to_f32(f16{u16(byte << 7)}) * 128; }

struct q2_0_rocmfp2 : Blocks<32, 10> {
    static constexpr int zero = 1, scale_values = 16;
    Field<u32, 0> qs;
    Field<u8, 8> e;

    q2_0_rocmfp2() = default;
    WB_DEVICE q2_0_rocmfp2(Block block, u32 run) : qs(block, run), e(block, run) {}
    WB_DEVICE Run decode(u32) const {
        return {four_words([&](int i) { return spread_fields<2>(*qs >> 8 * i); }), ue4m3(*e)};
    }
};

// The levels of the lowest four 3-bit codes: 0, 1, 2, 4, and the same negated.
WB_DEVICE u32 fp3_levels(u32 codes) { return look_up_bytes({0x04020100, 0xfcfeff00}, spread_fields<3>(codes)); }

// A run's 48 bits fit one 64-bit window, in which every code has a fixed place.
struct q3_0_rocmfpx : Blocks<32, 14> {
    static constexpr int scale_values = 16;
    Field<Vec<u16, 3>, 0> qs;
    Field<u8, 12> e;

    q3_0_rocmfpx() = default;
    WB_DEVICE q3_0_rocmfpx(Block block, u32 run) : qs(block, run), e(block, run) {}
    WB_DEVICE Run decode(u32) const {
        const u64 window = (*qs)[0] | u32((*qs)[1]) << 16 | u64((*qs)[2]) << 32;
        return {four_words([&](int i) { return fp3_levels(window >> 12 * i); }), ue4m3(*e)};
    }
};

// The same format read as three words. Two of its eight 12-bit stretches straddle a word boundary, so a lane that takes
// less than a block joins each stretch from two words that it picks at run time.
struct q3_0_rocmfpx_straddling : Blocks<32, 14> {
    static constexpr int scale_values = 16;
    Field<Words<3>, 0> qs;
    Field<u8, 12> e;

    q3_0_rocmfpx_straddling() = default;
    WB_DEVICE q3_0_rocmfpx_straddling(Block block, u32 run) : qs(block), e(block, run) {}
    WB_DEVICE Run decode(u32 run) const {
        const u32 first = (*qs)[0], second = (*qs)[1], third = (*qs)[2];
        const auto word = [=](u32 i) { return u64(i == 0 ? +first : i == 1 ? +second : +third); };
        const auto stretch = [=](u32 bit) { return u32((word(bit / 32) | word(bit / 32 + 1) << 32) >> bit % 32); };
        return {four_words([&](int i) { return fp3_levels(stretch(48 * run + 12 * i)); }), ue4m3(*e)};
    }
};

// 0, 1, 2, 3, 4, 6, 8, 10, and the same negated.
WB_DEVICE Words<4> fp4_levels(Words<4> qs, u32 run) {
    return levels_of({0x03020100, 0x0a080604, 0xfdfeff00, 0xf6f8fafc}, qs, run);
}

struct q4_0_rocmfp4 : Blocks<32, 18> {
    static constexpr int zero = level_zero, scale_values = 16;
    Field<Words<4>, 0> qs;
    Field<u8, 16> e;

    q4_0_rocmfp4() = default;
    WB_DEVICE q4_0_rocmfp4(Block block, u32 run) : qs(block), e(block, run) {}
    WB_DEVICE Run decode(u32 run) const { return {fp4_levels(*qs, run), ue4m3(*e)}; }
};

struct q4_0_rocmfp4_fast : Blocks<32, 17> {
    static constexpr int zero = level_zero;
    Field<Words<4>, 0> qs;
    Field<u8, 16> e;

    q4_0_rocmfp4_fast() = default;
    WB_DEVICE q4_0_rocmfp4_fast(Block block, u32) : qs(block), e(block) {}
    WB_DEVICE Run decode(u32 run) const { return {fp4_levels(*qs, run), ue4m3(*e)}; }
};

// A sign and five bits of magnitude, where "minus zero" is -32.
struct q6_0_rocmfpx : Blocks<32, 26> {
    static constexpr int zero = 32, scale_values = 16;
    Field<Words<3>, 0> qs;
    Field<u8, 24> e;

    q6_0_rocmfpx() = default;
    WB_DEVICE q6_0_rocmfpx(Block block, u32 run) : qs(block, run), e(block, run) {}
    WB_DEVICE Run decode(u32) const {
        const Words<3> w = *qs;
        const u32 stretches[] = {w[0], w[0] >> 24 | w[1] << 8, w[1] >> 16 | w[2] << 16, w[2] >> 8};
        return {four_words([&](int i) {
                    const u32 codes = spread_fields<6>(stretches[i]), negative = codes >> 5 & each_byte(1);
                    // The sign bit keeps a negative byte from being zero.
                    return (negate_bytes(codes, negative) & each_byte(31)) | (~codes & each_byte(32));
                }),
                ue4m3(*e)};
    }
};

struct q8_0_rocmfpx : Blocks<32, 33> {
    Field<Words<4>, 0> qs;
    Field<u8, 32> e;

    q8_0_rocmfpx() = default;
    WB_DEVICE q8_0_rocmfpx(Block block, u32 run) : qs(block, run), e(block) {}
    WB_DEVICE Run decode(u32) const { return {*qs, ue4m3(*e)}; }
};

}  // namespace wb::formats
