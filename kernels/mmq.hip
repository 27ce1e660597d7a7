// Quantized weights times any number of columns of int8 activations, on int8 matrix instructions or on dot4.
//
// A workgroup owns TILE_M rows by TILE_N columns, and walks along k by TILE_K. At each step it decodes its weights
// into an int8 tile in LDS, once for all the columns, while the next step's loads are in flight. Integer sums cover
// one scale's worth of k, and are then scaled into f32. Where tiles are few, SPLIT_K workgroups share k.
#include "formats.h"
#include "routing.h"
#include "shape.h"
#include "split_k.h"
#include "tiles/integer_sums.h"

using namespace wb;

using Format = formats::FORMAT;
using Product = IntegerProduct<IntegerUnit::UNIT>;
using Tiles = IntegerTiles<Format, Product, TILE_M, TILE_N, TILE_K, 4 * VDR, PAD, Swizzle<SWIZZLE>>;
WB_NEEDS_LDS(Tiles, Format::table_bytes + split_lds_bytes(SPLIT_K));

constexpr int threads = WAVES * wave_size;
using Weights = DecodingStage<Tiles, threads>;
using Activations = GroupStage<Tiles, threads>;
using Sums = IntegerSums<Tiles, WAVES / WAVES_N, WAVES_N>;

// One tile of the output, with `columns` columns. `source_column(column)` says which column of the activations each is,
// and `output_row(column)` where its sums go.
WB_DEVICE void multiply_tile(const u8* weights, const u8* activations, ColumnsTogether layout, const Shape& shape,
                             SplitK split_k, u32 tile, u32 first_row, u32 columns, auto source_column,
                             auto output_row) {
    Tiles& tiles = workgroup_lds<Tiles>();
    const u32 rows = shape.m - first_row, split = workgroup_z() % SPLIT_K;
    const u32 steps = ceil_div<u32>(shape.k, TILE_K);
    const u32 first = split * steps / SPLIT_K, end = (split + 1) * steps / SPLIT_K;

    Weights w(weights + first_row * shape.weights.row, rows, shape);
    Activations x{activations, layout, source_column(minimum(Activations::column(), columns - 1))};
    w.start(first);
    Format::prepare<threads>();
    await_previous_launch();  // which writes the activations, but not the weights
    x.start(first);

    Sums sums;
    WB_NO_UNROLL
    for (u32 step = first; step < end; ++step) {
        w.finish(tiles, step);
        x.finish(tiles);
        if (step + 1 < end) w.start(step + 1), x.start(step + 1);  // in flight during the products
        barrier();
        constexpr int unroll = UNROLL;
#pragma unroll unroll
        for (u32 group = 0; group < Tiles::groups; ++group) {
            sums.add_products(tiles, group);
            if constexpr (Format::has_minimum) sums.add_minima(tiles, group);
        }
        barrier();  // the next step overwrites the tiles
    }
    release_next_launch();

    if (!split_k.add_up<SPLIT_K, threads>(sums.values, tile, split)) return;
    sums.write(rows, columns, [&](u32 column) { return output_row(column) + first_row; });
}

#if !EXPERTS
WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmq(const u8* weights, const u8* activations, f32* output, u8* partials, u32* arrivals, ColumnsTogether layout,
         Shape shape) {
    const OutputTile<TILE_M, TILE_N, SPLIT_K> tile(shape);
    const BatchOffsets at = shape.offsets(tile.batch);
    multiply_tile(
        weights + at.weights, activations + at.activations, layout, shape, {partials, arrivals}, tile.number,
        tile.first_row, tile.columns, [&](u32 column) { return tile.first_column + column; },
        [&](u32 column) { return output + at.output + (tile.first_column + column) * shape.m; });
}
#else
// Through a mixture of experts. route_experts.hip has sorted the pairs of a token and an expert, so that the columns
// of a tile share one expert's weights.
// The grid is (tiles along m, experts' tiles, SPLIT_K). So neighbours share their activations, and together they
// store whole rows of the output.
// `pairs_per_column` is n_used where a token's experts share their activations, and 1 otherwise.
WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmq_ids(const u8* weights, const u8* activations, const u32* pairs, const ExpertTile* tiles, f32* output,
             u8* partials, u32* arrivals, ColumnsTogether layout, Shape shape, Divisor pairs_per_column) {
    await_previous_launch();
    const ExpertTile own = tiles[workgroup_y()];
    const u32 count = uniform(own.count), tile = workgroup_y() * ceil_div<u32>(shape.m, TILE_M) + workgroup_x();
    if (count == 0) return;
    pairs += uniform(own.first);
    multiply_tile(
        weights + uniform(own.expert) * shape.weights.batch2, activations, layout, shape, {partials, arrivals}, tile,
        workgroup_x() * TILE_M, count, [&](u32 column) { return pairs_per_column.quotient(pairs[column]); },
        [&](u32 column) { return output + pairs[column] * shape.m; });
}
#endif
