// Summing many values over a wave at once.
#pragma once

#include "lanes.h"

namespace wb {

// The order of the distances at which lanes exchange. A float sum depends on it; ggml's descends, from 16 to 1.
enum class Butterfly { descending, ascending };

// What a lane is left with: the totals of the values from `first` on. Of lanes with the same totals, one is `owner`.
template <int kCount>
struct Totals {
    Vec<f32, kCount> values;
    u32 first;
    bool owner;
};

// The bits of lane_sum for each of kCount values, a power of two, in about kCount exchanges instead of 5 * kCount:
// at each distance a lane hands half of its values to its partner and carries on with the other half.
template <Exchange kHow, Butterfly kOrder, int kLevel = 0, int kCount>
WB_DEVICE auto scatter_sums(const Vec<f32, kCount>& values, u32 first = 0, bool owner = true) {
    if constexpr (kLevel == 5) {
        return Totals<kCount>{values, first, owner};
    } else {
        constexpr int distance = kOrder == Butterfly::descending ? 16 >> kLevel : 1 << kLevel;
        constexpr int kept = maximum(kCount / 2, 1), rest = kCount - kept;
        const bool upper = lane_id() & distance;
        Vec<f32, kept> sums;
        WB_UNROLL
        for (int i = 0; i < kept; ++i) {
            const f32 low = values[i], high = values[rest + i];
            sums[i] = (upper ? high : low) + exchange_xor<distance, kHow>(upper ? low : high);
        }
        return scatter_sums<kHow, kOrder, kLevel + 1>(sums, first + upper * rest, owner && (rest || !upper));
    }
}

}  // namespace wb
