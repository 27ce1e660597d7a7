// Blocks of 32 weights under one f16 scale. Low nibbles are the first run, and high nibbles the second.
#pragma once

#include "format.h"

namespace wb::formats {

struct q4_0 : Blocks<32, 18> {
    static constexpr int zero = 8;
    Field<f16, 0> d;
    Field<Words<4>, 2> qs;

    q4_0() = default;
    WB_DEVICE q4_0(Block block, u32) : d(block), qs(block) {}
    WB_DEVICE Run decode(u32 run) const { return {fields<4>(*qs, run), to_f32(*d)}; }
};

struct q4_1 : Blocks<32, 20> {
    static constexpr bool has_minimum = true;
    Field<f16x2, 0> dm;
    Field<Words<4>, 4> qs;

    q4_1() = default;
    WB_DEVICE q4_1(Block block, u32) : dm(block), qs(block) {}
    WB_DEVICE Run decode(u32 run) const { return {fields<4>(*qs, run), to_f32((*dm).low()), -to_f32((*dm).high())}; }
};

// Bit i of qh is the fifth bit of weight i.
WB_DEVICE Words<4> five_bit_codes(Words<4> qs, u32 qh, u32 run) {
    return fields<4>(qs, run) | four_words([&](int i) { return spread_bits(qh, 16 * run + 4 * i) << 4; });
}

struct q5_0 : Blocks<32, 22> {
    static constexpr int zero = 16;
    Field<f16, 0> d;
    Field<u32, 2> qh;
    Field<Words<4>, 6> qs;

    q5_0() = default;
    WB_DEVICE q5_0(Block block, u32) : d(block), qh(block), qs(block) {}
    WB_DEVICE Run decode(u32 run) const { return {five_bit_codes(*qs, *qh, run), to_f32(*d)}; }
};

struct q5_1 : Blocks<32, 24> {
    static constexpr bool has_minimum = true;
    Field<Words<2>, 0> dm_qh;
    Field<Words<4>, 8> qs;

    q5_1() = default;
    WB_DEVICE q5_1(Block block, u32) : dm_qh(block), qs(block) {}
    WB_DEVICE Run decode(u32 run) const {
        const f16x2 dm = {(*dm_qh)[0]};
        return {five_bit_codes(*qs, (*dm_qh)[1], run), to_f32(dm.low()), -to_f32(dm.high())};
    }
};

struct q8_0 : Blocks<32, 34> {
    Field<f16, 0> d;
    Field<Words<4>, 2> qs;

    q8_0() = default;
    WB_DEVICE q8_0(Block block, u32 run) : d(block), qs(block, run) {}
    WB_DEVICE Run decode(u32) const { return {*qs, to_f32(*d)}; }
};

}  // namespace wb::formats
