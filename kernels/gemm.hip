// Float weights times a large batch of activations: the product that ggml leaves to rocBLAS.
//
// A workgroup owns TILE_M rows by TILE_N columns, shared out between its waves along both, and walks along k by
// TILE_K. While the waves multiply one pair of tiles, the loads of a later pair are in flight. With two BUFFERS or
// more, those land in other LDS, and a step needs one barrier instead of two. With TMA, it needs none.
#include "shape.h"
#include "split_k.h"
#include "tiles/box_ring.h"
#include "tiles/scaling_stage.h"
#include "warpgroup.h"

using namespace wb;

constexpr int threads = WAVES * wave_size;
constexpr int wave_m = TILE_M / WAVES_M, wave_n = TILE_N / (WAVES / WAVES_M);

// With PRECONVERT, convert_rows.hip has rounded the activations once, and left the `inverses` of their scales. Without,
// every workgroup rounds its own.
using WeightRows = Rows<TYPE, ALIGNED, RAGGED_K>;
using ActivationRows = Rows<Conditional<PRECONVERT, TYPE, f32>, ALIGNED, RAGGED_K>;
using WeightTile = LdsTile<TYPE, TILE_M, TILE_K, PAD, Swizzle<SWIZZLE>>;
using ActivationTile = LdsTile<TYPE, TILE_N, TILE_K, PAD, Swizzle<SWIZZLE>>;
using WeightStage = Stage<WeightTile, WeightRows, threads, 16, (BUFFERS > 1)>;
using ActivationStage = ScalingStage<ActivationTile, ActivationRows, threads, 16, (BUFFERS > 1)>;
using Sums = SumsOf<WGMMA, TYPE, wave_n, wave_m>;
// Two PAIRED workgroups share a tile's k, and each ends with half of its columns.
constexpr int own_n = PAIRED ? wave_n / 2 : wave_n;
using OwnSums = WaveSums<Mma<TYPE>, own_n, wave_m>;

constexpr int ahead = maximum(BUFFERS - 1 - Sums::tiles_held, 1);  // steps between a tile's loads and its products

struct Tiles {
    WeightTile weights;
    ActivationTile activations;
};

union Lds {
    Tiles buffers[BUFFERS];
    ActivationStage::Exchange scales;
    PairSums<PAIRED, threads, Sums::Values::size> pair_sums;
};
WB_NEEDS_LDS(Lds, TMA ? flag_lds_bytes : split_lds_bytes(SPLIT_K));

constexpr u32 stride = SPLIT_K * TILE_K;
constexpr int band_columns = 1024;

// A workgroup's tile of the output, and one wave's corner in it.
struct Place : OutputTile<TILE_M, TILE_N, SPLIT_K, band_columns / TILE_N> {
    u32 wave_row = wave_id() % WAVES_M * wave_m, wave_column = wave_id() / WAVES_M * wave_n;
    WB_DEVICE explicit Place(const Shape& shape) : OutputTile(shape) {}
};

// All waves load and multiply in turn.
WB_DEVICE Sums::Values multiply(const u8* weights, const u8* activations, const Place& place, const Shape& shape) {
    Lds& lds = workgroup_lds<Lds>();
    auto& buffers = lds.buffers;
    const BatchOffsets at = shape.offsets(place.batch);
    const auto weight_offset = [&](u32 row) { return (place.first_row + row) * shape.weights.row; };
    const auto activation_offset = [&](u32 column) { return (place.first_column + column) * shape.activations.row; };
    WeightStage w({weights + at.weights, shape.k}, place.rows, weight_offset);
    ActivationStage x({activations + at.activations, shape.k}, place.columns, activation_offset);
    const auto start = [&](Tiles& tiles, u32 k) {
        if (k < shape.k) w.start(tiles.weights, k), x.start(tiles.activations, k);
        commit_copies();
    };
    const auto finish = [&](Tiles& tiles, u32 k) {
        if (k < shape.k) w.finish(tiles.weights), x.finish(tiles.activations);
    };

    await_previous_launch();
    const u32 first_k = place.split * TILE_K;
    Sums::Values values;
    do {  // once, unless the activations outgrow their scale
        if (x.is_scaled) x.start_first(buffers[0].activations, lds.scales, first_k, stride);
        WB_NO_UNROLL
        for (u32 step = 0; step < ahead; ++step) {
            start(buffers[step], first_k + step * stride);
            finish(buffers[step], first_k + step * stride);
        }

        Sums sums;
        WB_NO_UNROLL
        for (u32 step = 0, k = first_k; k < shape.k; ++step, k += stride) {
            Tiles &now = buffers[step % BUFFERS], &later = buffers[(step + ahead) % BUFFERS];
            await_copies<ahead - 1>();
            sums.tile_barrier();
            start(later, k + ahead * stride);
            sums.accumulate<TILE_K>(now.activations, place.wave_column, now.weights, place.wave_row, 0);
            if (BUFFERS == 1) barrier();
            finish(later, k + ahead * stride);
        }
        release_next_launch();
        values = sums.values();
        if (x.is_scaled) barrier();  // the scales take the tiles' place
    } while (!x.unscale<Sums>(values, lds.scales, place.wave_column));
    return values;
}

// One more wave has the copy engine load, and returns no sums. A template, since only WarpgroupSums can do this.
template <class Warpgroup = Sums>
WB_DEVICE Sums::Values multiply(const TensorMap& weights, const TensorMap& activations, const Place& place,
                                const Shape& shape) {
    auto& buffers = workgroup_lds<Lds>().buffers;
    __shared__ BoxRing<BUFFERS, WAVES> ring;
    ring.reset();
    await_previous_launch();

    const u32 first_k = place.split * TILE_K;
    if (from_lane(wave_id(), 0) == WAVES) {
        const BatchIndex x = shape.activation_batch(place.batch), w = shape.weight_batch(x);
        WB_NO_UNROLL
        for (u32 step = 0, k = first_k; k < shape.k; ++step, k += stride) {
            ring.fill(step, sizeof(Tiles), [&](Delivery<1>& delivery) {
                Tiles& tiles = buffers[step % BUFFERS];
                start_box(&tiles.weights, weights, {k, place.first_row, w.inner, w.outer}, delivery);
                start_box(&tiles.activations, activations, {k, place.first_column, x.inner, x.outer}, delivery);
            });
        }
        return {};
    }

    Warpgroup sums;
    WB_NO_UNROLL
    for (u32 step = 0, k = first_k; k < shape.k; ++step, k += stride) {
        const Tiles& now = buffers[step % BUFFERS];
        ring.await(step);
        sums.template accumulate<TILE_K>(now.activations, place.wave_column, now.weights, place.wave_row, 0);
        sums.template await_products<1>();
        if (step > 0) ring.free(step - 1);
    }
    release_next_launch();
    return sums.values();
}

using Operand = Conditional<TMA, TensorMap, const u8*>;

WB_KERNEL(threads + TMA * wave_size)
WB_PAIRED_IF(PAIRED)
void gemm(WB_IN_PLACE Operand weights, WB_IN_PLACE Operand activations, const f32* inverses, f32* __restrict__ output,
          u8* partials, u32* arrivals, Shape shape) {
    const Place place(shape);
    OwnSums::Values values =
        workgroup_lds<Lds>().pair_sums.add_up(multiply(weights, activations, place, shape), place.split);
    if (!SplitK{partials, arrivals}.add_up<(PAIRED ? 1 : SPLIT_K), threads>(values, place.number, place.split)) return;
    const u32 row = place.first_row + place.wave_row;
    const u32 column = place.first_column + place.wave_column + (PAIRED ? place.split * own_n : 0);
    if constexpr (PRECONVERT && needs_scale<TYPE>) {
        inverses += u64(place.batch) * shape.n;
        OwnSums::scale_is(values, [&](u32 i) { return inverses[minimum(column + i, shape.n - 1)]; });
    }
    f32* corner = output + shape.offsets(place.batch).output + (column * shape.m + row);
    OwnSums::write(values, shape.n - column, shape.m - row, [&](u32 i) { return corner + i * shape.m; });
}
