// Decoded weights as f16, for matrix instructions that take floats.
#pragma once

#include "format.h"

namespace wb {

// Format::f16_gain times the weights. A byte under the exponent of 1024 is the f16 1024 + byte, with no conversion.
template <class Format>
WB_DEVICE Vec<f16x2, run_values / 2> to_halves(const Run& run) {
    constexpr bool is_signed = Format::zero == 0 && !Format::has_minimum;
    constexpr u32 exponent = 0x64, zero = (exponent << 8 | (is_signed ? 128 : Format::zero)) * 0x10001;
    const auto both = each_twice(run.scale * Format::f16_gain, -run.minimum);
    const f16x2 scale = both[0], offset = both[1];
    Vec<f16x2, run_values / 2> pairs;
    WB_UNROLL
    for (int i = 0; i < pairs.size; ++i) {
        const u32 codes = run.codes[i / 2] ^ (is_signed ? each_byte(128) : 0);
        const f16x2 levels = f16x2{widen_bytes(codes, i % 2, exponent)} - f16x2{zero};
        pairs[i] = Format::has_minimum ? multiply_add(levels, scale, offset) : levels * scale;
    }
    return pairs;
}

}  // namespace wb
