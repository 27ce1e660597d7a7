// Hopper's wgmma behind WaveSums' interface: four waves multiply together, and the tensor cores themselves read LDS.
// The sums land in the same lanes and registers as with mma.sync.
#pragma once

#include "arch/wgmma.h"
#include "matrix.h"

namespace wb {

constexpr int panel_row_bytes = 128;

// A tile of 16-bit values with longer rows than wgmma and tensor copies swizzle, as panels that stand side by side.
template <class T, int kRows, int kColumns>
struct alignas(8 * panel_row_bytes) PanelTile {
    using Panel = LdsTile<T, kRows, panel_row_bytes / sizeof(T), 0, Swizzle<3, 3, 3>>;
    static constexpr int rows = kRows, count = kColumns / Panel::columns;
    Panel panels[count];

    template <int kStep, class V>
    WB_DEVICE void write_below(u32 first, u32 row, u32 column, const V& value) {
        panels[column / Panel::columns].template write_below<kStep>(first, row, column % Panel::columns, value);
    }
};

// The four waves of a warpgroup have the same rows of a. Products return while they are still running.
template <class T, int kIs, int kJs>
struct WarpgroupSums : WaveSums<Mma<T>, kIs, kJs> {
    using Base = WaveSums<Mma<T>, kIs, kJs>;

    // Zeros that the compiler put off until after the first product would make it wait for every one.
    WB_DEVICE WarpgroupSums() { pin(); }

    // After this barrier the latest products may still be running, which keeps the tensor cores busy across it. All
    // earlier ones are done with their tiles.
    static constexpr int tiles_held = 1;
    WB_DEVICE void tile_barrier() {
        wgmma::publish_lds();
        wgmma::await<1>();
        barrier();
    }

    // Both operands in tiles. Each wave has 16 rows of b, and the four waves consecutive ones.
    template <int kDepth, class TileA, class TileB>
    WB_DEVICE void accumulate(const TileA& a, u32 first_a, const TileB& b, u32 first_b, u32 k, bool adds = true) {
        static_assert(kJs == fragment, "the instruction takes 64 rows of b");
        constexpr auto descriptor = wgmma::descriptor<16, 8 * panel_row_bytes, true>;
        const u32 from_a = position(a, first_a, k), from_b = position(b, first_b / 64 * 64, k);
        wgmma::begin();
        WB_UNROLL
        for (int step = 0; step < kDepth * sizeof(T); step += 32) {
            const int panels = step / panel_row_bytes * panel_row_bytes, within = step % panel_row_bytes;
            wgmma::multiply<T, kIs>([&](int f) -> auto& { return this->sums[f][0]; },
                                    descriptor(from_b, panels * TileB::rows + within),
                                    descriptor(from_a, panels * TileA::rows + within), adds || step > 0);
        }
        wgmma::commit();
    }

    template <int kDepth, class TileA, class TileB>
    static WB_DEVICE auto product(const TileA& a, u32 first_a, const TileB& b, u32 first_b) {
        WarpgroupSums fresh(Unset{});
        fresh.template accumulate<kDepth>(a, first_a, b, first_b, 0, false);
        return fresh.values();
    }

    // As WaveSums', but with a's tile transposed: it has a row for each k.
    template <int kDepth, class Tile>
    WB_DEVICE void accumulate_sums(const Tile& a, u32 k, const Vec<f32, kDepth / 2>& earlier) {
        constexpr auto descriptor = wgmma::descriptor<Tile::rows * panel_row_bytes, 8 * panel_row_bytes, true>;
        const u32 from = position(a, k, 0);
        auto pairs = bit_cast<Words<kDepth / 4>>(convert<T>(earlier));
        WB_UNROLL
        for (int i = 0; i < pairs.size; ++i) wgmma::pin(pairs[i]);
        const auto b = bit_cast<Vec<Vec<Words<2>, 2>, kDepth / fragment>>(pairs);
        wgmma::begin();
        WB_UNROLL
        for (int step = 0; step < b.size; ++step) {
            wgmma::multiply<kIs, true>([&](int f) -> auto& { return this->sums[f][0]; }, b[step],
                                       descriptor(from, step * fragment * panel_row_bytes));
        }
        wgmma::commit();
    }

    // Once all products are done, as they are after values() of any sums.
    WB_DEVICE void scale(const Vec<f32, Base::own_js>& factors) {
        pin();
        Base::scale(factors);
        pin();
    }

    // The kSteps fragments along k of `a[panel]`, with b in registers. Only this call's products are left running, so
    // the next b can be worked out in the registers of the one before.
    template <class Panel, int kSteps>
    WB_DEVICE void accumulate(const Panel* a, int panel, const Vec<Words<2>, 2> (&b)[Base::b_fragments][kSteps]) {
        constexpr auto descriptor = wgmma::descriptor<16, 8 * panel_row_bytes, true>;
        const u32 from = position(*a, 0, 0);
        wgmma::begin();
        WB_UNROLL
        for (int each = 0; each < kSteps * Base::b_fragments; ++each) {
            const int step = each / Base::b_fragments, j = each % Base::b_fragments;
            wgmma::multiply<kIs, false>([&](int f) -> auto& { return this->sums[f][j]; }, b[j][step],
                                        descriptor(from, panel * sizeof(Panel) + step * 32));
        }
        wgmma::commit();
        wgmma::await<1>();
    }

    // Until no more than the latest kRunning calls' products are unfinished.
    template <int kRunning = 0>
    WB_DEVICE void await_products() {
        wgmma::await<kRunning>();
    }

    WB_DEVICE auto values() {
        await_products();
        pin();
        return Base::values();
    }

private:
    struct Unset {};
    WB_DEVICE explicit WarpgroupSums(Unset) {
        for_each_sum([](f32& sum) { wgmma::forget(sum); });
    }

    template <class Visit>
    WB_DEVICE void for_each_sum(Visit visit) {
        WB_UNROLL
        for (int e = 0; e < Base::Values::size; ++e)
            visit(this->sums[e / 8 / Base::b_fragments][e / 8 % Base::b_fragments][e % 8]);
    }

    WB_DEVICE void pin() {
        for_each_sum([](f32& sum) { wgmma::pin(sum); });
    }

    template <class Tile>
    static WB_DEVICE u32 position(const Tile& tile, u32 row, u32 k) {
        static_assert(Tile::row_bytes == panel_row_bytes && Tile::offset(1, 0) == 144 && Tile::offset(7, 0) == 1008,
                      "wgmma's swizzle moves runs of 16 bytes within unpadded rows of 128");
        return wgmma::position(lds_address(tile.bytes) + row * panel_row_bytes + k * u32(sizeof(T)));
    }

    template <int kRows, int kColumns>
    static WB_DEVICE u32 position(const PanelTile<T, kRows, kColumns>& tile, u32 row, u32 k) {
        return position(tile.panels[0], row, k);
    }
};

// A wave's kIs x kJs sums, made by the wave alone or together with its warpgroup.
template <bool kByWarpgroup, class T, int kIs, int kJs>
using SumsOf = Conditional<kByWarpgroup, WarpgroupSums<T, kIs, kJs>, WaveSums<Mma<T>, kIs, kJs>>;

}  // namespace wb
