// Products of f16 activations in LDS with weights that each lane has decoded into its own registers, a run at a time.
//
// The order of k is free, so a lane takes whole slices of its own rows, and the tile lays the activations out to match.
#pragma once

#include "../arch/bulk_copy.h"
#include "../formats/format.h"
#include "../warpgroup.h"

namespace wb {

// One wave's kRows rows of weights times a tile of kColumns x kDepth activations, by the wave alone or by its
// warpgroup.
template <bool kByWarpgroup, int kRows, int kColumns, int kDepth, int kSliceValues, int kPad, bool kApart>
struct RunProduct {
    using Unit = Mma<f16>::Unit;
    using Sums = SumsOf<kByWarpgroup, f16, maximum(kColumns, fragment), kRows>;
    using Tile = Conditional<kByWarpgroup, PanelTile<f16, kColumns, kDepth>, LdsTile<f16, kColumns, kDepth, kPad>>;

    static constexpr int turn_values = Unit::k_groups * kSliceValues;
    static constexpr int parts = run_values / 2 / Unit::words;  // instructions that one run feeds
    using Weights = LinesOfB<Unit>[Sums::b_fragments][parts];   // one run of each of a lane's rows

    // The slice of a tile's k that one of a row's lanes takes at a turn. With kApart, each has a part of the tile.
    static WB_DEVICE u32 slice_of(u32 turn, u32 k_group) {
        return kApart ? k_group * (kDepth / turn_values) + turn : turn * Unit::k_groups + k_group;
    }

    // The eight activations that belong at `place` in a row of tiles. `read(k, piece)` fills a piece from value k on.
    // A row's lanes read one octet each at a time, so their slices take turns. wgmma wants a pair of each in an octet.
    static WB_DEVICE Vec<f32, 8> gather(u32 place, auto read) {
        constexpr int pieces = kByWarpgroup ? Unit::k_groups : 1;
        const u32 first = place / kDepth * kDepth, turn = place % kDepth / turn_values, octet = place % turn_values / 8;
        const u32 in_slice = kByWarpgroup ? octet * 2 : octet / Unit::k_groups * 8;
        Vec<Vec<f32, 8 / pieces>, pieces> values;
        WB_UNROLL
        for (int i = 0; i < pieces; ++i)
            read(first + slice_of(turn, kByWarpgroup ? i : octet % Unit::k_groups) * kSliceValues + in_slice,
                 values[i]);
        return bit_cast<Vec<f32, 8>>(values);
    }

    // The bytes of a tile to copy for its first `columns`. The rest may keep whatever LDS held, since their sums are
    // not stored, but only a bulk copy of whole rows gains from that.
    static WB_DEVICE u32 bytes_of(u32 columns) {
        return kByWarpgroup || !has_bulk_copy ? sizeof(Tile) : columns * (sizeof(Tile) / kColumns);
    }

    // Cuts the 16 values that `run_of(line)` gives for each line into an operand for each part.
    template <class Lines, class RunOf>
    static WB_DEVICE void cut(Lines (&operands)[parts], RunOf run_of) {
        WB_UNROLL
        for (int line = 0; line < Lines::size; ++line) {
            const auto run = bit_cast<Vec<Words<Unit::words>, parts>>(run_of(line));
            WB_UNROLL
            for (int part = 0; part < parts; ++part) operands[part][line] = run[part];
        }
    }

    // Adds the products of run `run` of each lane's slice at this turn.
    static WB_DEVICE void add(Sums& sums, const Tile& tile, u32 turn, int run, const Weights& w) {
        if constexpr (kByWarpgroup) {
            sums.accumulate(tile.panels + turn * turn_values / Tile::Panel::columns, run, w);
            if (run == kSliceValues / run_values - 1)
                sums.await_products();  // the tile may be refilled after any slice
        } else {
            WB_UNROLL
            for (int i = 0; i < Sums::a_fragments; ++i) {
                LinesOfA<Unit> x[parts];
                cut(x, [&](int line) {
                    const auto octet = [&](int which) {
                        const u32 place =
                            turn * turn_values + ((2 * run + which) * Unit::k_groups + Unit::k_group()) * 8;
                        return tile.template read_below<fragment, Words<4>>(i * fragment, Unit::a_row(line), place);
                    };
                    return Vec<Words<4>, 2>{octet(0), octet(1)};
                });
                WB_UNROLL
                for (int each = 0; each < parts * Sums::b_fragments; ++each) {
                    const int part = each / Sums::b_fragments, j = each % Sums::b_fragments;
                    Unit::multiply(sums.sums[i][j], x[part], w[j][part]);
                }
            }
        }
    }
};

}  // namespace wb
