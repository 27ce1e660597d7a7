// Float weights times a small batch of activations, on matrix instructions where the chip has them for the type.
//
// A workgroup owns TILE_M rows by TILE_N columns, and walks along k by TILE_K. The activations are rounded to the
// weights' type on their way into LDS. The weights go through LDS too, or straight to registers. A small batch has few
// tiles, so k is shared out twice: between teams of waves within a tile, and between SPLIT_K workgroups.
#include "shape.h"
#include "split_k.h"
#include "stage.h"

using namespace wb;

using Product = Mma<TYPE, SUMS, K_STEP, LDS_LOAD_BYTES>;

// A wave takes 32 rows, so that each fragment of activations serves two of weights. The remaining waves form teams.
constexpr int threads = WAVES * wave_size;
constexpr int teams = TEAMS, team_waves = WAVES / teams;
constexpr int wave_m = TILE_M / team_waves, team_k = TILE_K / teams;
static_assert(wave_m % fragment == 0 && team_k % K_STEP == 0, "every wave needs whole fragments");

using Sums = WaveSums<Product, TILE_N, wave_m>;
using WeightRows = Rows<TYPE, ALIGNED, RAGGED_K, Reuse::streaming>;
using ActivationRows = Rows<f32, ALIGNED, RAGGED_K>;
using WeightTile = LdsTile<TYPE, TILE_M, TILE_K, PAD, Swizzle<SWIZZLE>>;
using ActivationTile = LdsTile<TYPE, TILE_N, TILE_K, PAD, Swizzle<SWIZZLE>>;

union Lds {
    struct {
        ActivationTile activations;
#if STAGE_WEIGHTS
        WeightTile weights;
#endif
    } tiles;
    TeamSums<teams, team_waves * wave_size, Sums::Values::size> team_sums;
};

// One tile of the output. `activation_offset(column)` says where a column's activations are, in bytes, and
// `output_row(column)` where its sums go.
template <class ActivationOffset, class OutputRow>
WB_DEVICE void multiply_tile(const u8* weights, const u8* activations, const Shape& shape, SplitK split_k, u32 tile,
                             u32 columns, ActivationOffset activation_offset, OutputRow output_row) {
    Lds& lds = workgroup_lds<Lds>();
    const u32 first_row = workgroup_y() * TILE_M, rows = shape.m - first_row, split = workgroup_z() % SPLIT_K;
    const u32 wave_row = wave_id() % team_waves * wave_m, wave_k = wave_id() / team_waves * team_k;
    const auto weight_offset = [&](u32 row) { return (first_row + row) * shape.weights.row; };

    Stage<ActivationTile, ActivationRows, threads, LOAD_BYTES> x({activations, shape.k}, columns, activation_offset);
#if STAGE_WEIGHTS
    Stage<WeightTile, WeightRows, threads, LOAD_BYTES> w({weights, shape.k}, rows, weight_offset);
    const auto start_weights = [&](u32 k) { w.start(lds.tiles.weights, k); };
#else
    FragmentStage<Product, WeightRows, wave_m, team_k> w({weights, shape.k}, rows, wave_row, weight_offset);
    const auto start_weights = [&](u32 k) { w.start(k + wave_k); };
#endif

    constexpr u32 stride = SPLIT_K * TILE_K;
    const u32 first_k = split * TILE_K;
    if (first_k < shape.k) start_weights(first_k);
    await_previous_launch();  // which may write the activations, but not the weights
    if (first_k < shape.k) x.start(lds.tiles.activations, first_k);

    Sums sums;
    for (u32 k = first_k; k < shape.k; k += stride) {
#if STAGE_WEIGHTS
        w.finish(lds.tiles.weights);
#else
        const auto fragments = w.finish();
#endif
        x.finish(lds.tiles.activations);
        if (k + stride < shape.k) {  // in flight during the products
            start_weights(k + stride);
            x.start(lds.tiles.activations, k + stride);
        }
        barrier();
#if STAGE_WEIGHTS
        sums.accumulate<team_k>(lds.tiles.activations, 0, lds.tiles.weights, wave_row, wave_k);
#else
        WB_UNROLL
        for (int step = 0; step < fragments.size; ++step)
            sums.accumulate(lds.tiles.activations, 0, wave_k + step * Product::depth, fragments[step]);
#endif
        barrier();  // the next step overwrites the tiles
    }

    release_next_launch();
    auto values = sums.values();
    lds.team_sums.add_up(values);
    if (split_k.add_up<SPLIT_K, team_waves * wave_size>(values, tile, split)) {
        Sums::write(values, columns, rows - wave_row,
                    [&](u32 column) { return output_row(column) + first_row + wave_row; });
    }
}

#ifndef MMF_TILE_ONLY  // mmf_ids.hip has its own way to find a tile's columns
WB_KERNEL(threads)
void mmf(const u8* __restrict__ weights, const u8* activations, f32* __restrict__ output, u8* partials, u32* arrivals,
         Shape shape) {
    const u32 batch = workgroup_z() / SPLIT_K, first_column = workgroup_x() * TILE_N;
    const BatchOffsets at = shape.offsets(batch);
    const u32 tile =
        (batch * ceil_div<u32>(shape.n, TILE_N) + workgroup_x()) * ceil_div<u32>(shape.m, TILE_M) + workgroup_y();
    multiply_tile(
        weights + at.weights, activations + at.activations, shape, {partials, arrivals}, tile, shape.n - first_column,
        [&](u32 column) { return (first_column + column) * shape.activations.row; },
        [&](u32 column) { return output + at.output + (first_column + column) * shape.m; });
}
#endif
