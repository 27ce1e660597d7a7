// Nibbles that index 16 unevenly spaced levels. The levels fit four registers.
#pragma once

#include "format.h"
#include "lookup_tables.h"

namespace wb::formats {

struct iq4_nl : Blocks<32, 18> {
    static constexpr int zero = level_zero;
    Field<f16, 0> d;
    Field<Words<4>, 2> qs;

    iq4_nl() = default;
    WB_DEVICE iq4_nl(Block block, u32) : d(block), qs(block) {}
    WB_DEVICE Run decode(u32 run) const { return {levels_of({WB_IQ4_LEVELS}, *qs, run), to_f32(*d)}; }
};

struct iq4_xs : Blocks<256, 136> {
    static constexpr int zero = level_zero;
    Field<Words<2>, 0> head;  // d, two high bits of each scale, then their low nibbles
    Field<Words<4>, 8> qs;

    iq4_xs() = default;
    WB_DEVICE iq4_xs(Block block, u32 run) : head(block), qs(block, run / 2) {}
    WB_DEVICE Run decode(u32 run) const {
        const u32 group = run / 2;
        const i32 scale = bit_field((*head)[1], 4 * group, 4) | bit_field((*head)[0], 16 + 2 * group, 2) << 4;
        return {levels_of({WB_IQ4_LEVELS}, *qs, run % 2), to_f32(f16{u16((*head)[0])}) * (scale - 32)};
    }
};

struct mxfp4 : Blocks<32, 17> {
    static constexpr int zero = level_zero;
    Field<u8, 0> e;
    Field<Words<4>, 1> qs;

    mxfp4() = default;
    WB_DEVICE mxfp4(Block block, u32) : e(block), qs(block) {}
    WB_DEVICE Run decode(u32 run) const {
        // The bits of 2^(e - 128). The second form wins for e = 0 and 1, which are subnormal.
        const i32 scale = maximum((*e - 1) * (1 << 23), (*e + 1) << 21);
        return {levels_of({WB_MXFP4_LEVELS}, *qs, run), bit_cast<f32>(scale)};
    }
};

}  // namespace wb::formats
