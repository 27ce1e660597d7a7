// Quantized weights times f16 activations, with the weights decoded straight into the matrix unit's registers.
//
// mmq's integer sums must be scaled every 16 or 32 values of k, which takes longer than the products, and its weights
// pass through LDS once decoded. Here a weight takes its scale with it into f16, so the order of k is free: each lane
// decodes whole slices of its own rows, and reads the activations that go with them.
//
// A workgroup owns TILE_M rows by TILE_N columns, and walks along k by TILE_K, which TEAMS teams of waves share.
#include "formats.h"
#include "formats/halves.h"
#include "routing.h"
#include "shape.h"
#include "split_k.h"
#include "tiles/packed_rows.h"
#include "tiles/pipeline.h"
#include "tiles/run_product.h"
#include "tiles/scaling.h"

using namespace wb;

using Format = BySharedBytes<formats::FORMAT, has_bulk_copy>;
using Unit = Mma<f16>::Unit;

constexpr int team_waves = WAVES / TEAMS, wave_m = TILE_M / team_waves;
constexpr int slice_values = 4 * VDR, slice_runs = slice_values / run_values;
constexpr int turns = TILE_K / slice_values / Unit::k_groups / TEAMS;  // slices that a lane takes of a row at a step
// A column's activations share a scale in blocks. Short ones are converted sooner; each costs a product for every sum.
constexpr int scaled_values = maximum(TILE_N < 64 || EXPERTS ? 2048 : 4096, TILE_K);
constexpr int block_steps = scaled_values / TILE_K, tiling_threads = scaled_values / 8;
constexpr int step_bytes = TILE_K / Format::block_values * Format::block_bytes;
// Blocks that are read from LDS by words would conflict four times over, if a row's lanes all took the same one.
constexpr bool lanes_apart = has_bulk_copy && Format::block_values == 256 && Format::block_bytes % 4 == 2;

using Product = RunProduct<WGMMA, wave_m, TILE_N, TILE_K, slice_values, PAD, lanes_apart>;
using Sums = Product::Sums;
using ActivationTile = Product::Tile;
using WeightRows = PackedRows<TILE_M, step_bytes, alignment_of(Format::block_bytes)>;
using Ring = Pipeline<BUFFERS, WAVES, LOADERS, RESIDENT == 1 && Sums::Values::size >= 32>;
// Alone on an H100's SM, a lane has registers to load several other lanes' sums at once.
constexpr bool is_roomy = has_bulk_copy && RESIDENT == 1 && WAVES <= 8 && Sums::Values::size <= 32;

struct Tiles {
    ActivationTile activations[BUFFERS];
    WeightRows::Buffer weights[BUFFERS];
};

union Lds {
    Tiles tiles;
    TeamSums<TEAMS, team_waves * wave_size, Sums::Values::size> team_sums;
};
WB_NEEDS_LDS(Lds, Format::table_bytes + flag_lds_bytes);

// Adds the products of one slice for each lane. `row_at(row)` is the address of a row of the wave's, at this step.
WB_DEVICE void add_slices(Sums& sums, const ActivationTile& activations, auto row_at, u32 turn, u32 last_slice) {
    const u32 slice = Product::slice_of(turn, Unit::k_group());
    const u32 own = RAGGED_K ? minimum(slice, last_slice) : slice;  // past k, the activations are zero
    Slice<Format, slice_runs> packed[Sums::b_fragments][Unit::b_lines];
    WB_UNROLL
    for (int i = 0; i < Sums::b_fragments * Unit::b_lines; ++i) {
        packed[i / Unit::b_lines][i % Unit::b_lines] = {
            row_at(i / Unit::b_lines * fragment + Unit::b_row(i % Unit::b_lines)), own};
    }

    WB_UNROLL
    for (int run = 0; run < slice_runs; ++run) {
        Product::Weights w;
        WB_UNROLL
        for (int j = 0; j < Sums::b_fragments; ++j)
            Product::cut(w[j], [&](int line) { return to_halves<Format>(packed[j][line].decode(own, run)); });
        Product::add(sums, activations, turn, run, w);
    }
}

WB_DEVICE u32 all_steps(const Shape& shape) { return ceil_div<u32>(shape.k, TILE_K); }
WB_DEVICE u32 all_blocks(const Shape& shape) { return ceil_div<u32>(shape.k, scaled_values); }

// The first of the steps that one of SPLIT_K workgroups takes.
WB_DEVICE u32 first_step(u32 split, const Shape& shape) { return split * all_steps(shape) / SPLIT_K; }

WB_DEVICE WeightRows weight_rows(const u8* weights, u32 first_row, const Shape& shape) {
    return {weights + first_row * shape.weights.row, shape.m - first_row, shape.weights.row,
            shape.k / Format::block_values * Format::block_bytes};
}

// Asks L2 for the first steps of one of the product's workgroups.
WB_DEVICE void prefetch_weights(const u8* weights, u32 workgroup, const Shape& shape) {
    const u32 first_row = workgroup / SPLIT_K * TILE_M, first = first_step(workgroup % SPLIT_K, shape);
    if (first_row >= shape.m) return;
    for (u32 step = first; step < first + PREFETCH; ++step)
        weight_rows(weights, first_row, shape).prefetch<tiling_threads>(step);
}

// One block of a column's f32 activations to scaled f16, as tiles[column / TILE_N][k / TILE_K] that are ready for LDS.
// Values past k are zeros. The inverse of the scale goes to inverses[block][column].
WB_DEVICE void tile_block(const u8* activations, ActivationTile* tiles, f32* inverses, u32 column, const Shape& shape) {
    const u32 block = workgroup_y(), place = block * scaled_values + thread_id() * 8, steps = all_steps(shape);
    const auto values = Product::gather(place, [&]<class Piece>(u32 at, Piece& piece) {
        const u32 k = Format::original(at / run_values) * run_values + at % run_values;
        piece = k < shape.k ? load<Piece>(activations + k * 4) : Piece{};
    });
    const Scale scale = Scale::for_peak(workgroup_peak<tiling_threads>(peak_of(values)));
    if (thread_id() == 0) inverses[block * shape.n + column] = scale.inverse();
    if (place >= steps * TILE_K) return;
    ActivationTile& tile = tiles[u64(column / TILE_N) * steps + place / TILE_K];
    tile.write_below<1>(0, column % TILE_N, place % TILE_K, scale.narrow<f16>(values));
}

// One tile of the output, with `columns` columns, whose sums go to `output_row(column)`. `activations` and `inverses`
// are those of its first column.
WB_DEVICE void multiply_tile(const u8* weights, MappedRows mapped, const ActivationTile* activations,
                             const f32* inverses, const Shape& shape, SplitK split_k, u32 tile, u32 columns,
                             auto output_row) {
    Lds& lds = workgroup_lds<Lds>();
    __shared__ Ring ring;
    const u32 first_row = workgroup_y() * TILE_M, split = workgroup_z() % SPLIT_K;
    const u32 first = first_step(split, shape), steps = first_step(split + 1, shape) - first;
    const u32 wave_row = wave_id() % team_waves * wave_m, team = wave_id() / team_waves;
    const WeightRows w = weight_rows(weights, first_row, shape);

    const auto start_weights = [&](u32 step, u32 buffer, Ring::Filling& filling) {
        w.start(lds.tiles.weights[buffer], filling, first + step, mapped);
    };
    const auto start_activations = [&](u32 step, u32 buffer, Ring::Filling& filling) {
        const Copy copy = {reinterpret_cast<u8*>(&lds.tiles.activations[buffer]),
                           reinterpret_cast<const u8*>(activations + first + step), Product::bytes_of(columns)};
        filling.start<1>([&](u32) { return copy; });
    };

    Sums sums;
    BlockUnits<Sums, TILE_N> units;
    const auto of_block = [&](u32 block) { return inverses + minimum(block, all_blocks(shape) - 1) * shape.n; };
    const auto meanwhile = [&] {
        Format::prepare<Ring::threads>();
        await_previous_launch();
        units.begin(of_block(first / block_steps), columns);
        units.expect(of_block(first / block_steps + 1), columns);
    };
    const auto multiply = [&](u32 step, u32 buffer) {
        if (step + 2 >= steps) release_next_launch();  // so that it is ready, and no sooner than it need be
        if (step > 0 && (first + step) % block_steps == 0) {
            units.advance(sums);
            units.expect(of_block((first + step) / block_steps + 1), columns);
        }
        const auto row_at = [&](u32 row) { return w.row(lds.tiles.weights[buffer], wave_row + row, first + step); };
        const u32 last_slice = (shape.k - (first + step) * TILE_K) / slice_values - 1;
        WB_NO_UNROLL
        for (u32 turn = 0; turn < turns; ++turn)
            add_slices(sums, lds.tiles.activations[buffer], row_at, team * turns + turn, last_slice);
    };
    if (!ring.run(steps, start_weights, start_activations, meanwhile, multiply)) return;
    units.end(sums);

    // Columns past the edge hold leftovers. In a tile of 8 they are half a fragment, whose products the compiler drops.
    auto values = sums.values();
    Sums::for_each([&](int index, u32 column, u32, int) {
        values[index] = column < TILE_N && column < columns ? values[index] / Format::f16_gain : 0;
    });
    if (TEAMS > 1) barrier();  // the teams' sums take the tiles' place
    lds.team_sums.add_up<is_roomy ? 64 : 0>(values);
    if (split_k.add_up<SPLIT_K, team_waves * wave_size, is_roomy ? 128 : 64>(values, tile, split)) {
        Sums::write(values, columns, shape.m - first_row - wave_row,
                    [&](u32 column) { return output_row(column) + first_row + wave_row; });
    }
}

#if !EXPERTS
// The first launch. Workgroups past the last column prefetch, so that DRAM stays busy between two products.
WB_KERNEL(tiling_threads)
void tile_activations(const u8* weights, const u8* activations, ActivationTile* tiles, f32* inverses, Shape shape) {
    release_next_launch();
    const u32 column = workgroup_x(), block = workgroup_y(), batch = workgroup_z(), blocks = all_blocks(shape);
    const BatchOffsets at = shape.offsets(batch);
    if (PREFETCH > 0 && column >= shape.n)
        return prefetch_weights(weights + at.weights, (column - shape.n) * blocks + block, shape);
    activations += at.activations + column * shape.activations.row;
    tiles += u64(batch) * ceil_div<u32>(shape.n, TILE_N) * all_steps(shape);
    if (const u32 k = block * scaled_values + thread_id() * 8; k < shape.k) prefetch_line(activations + k * 4);
    await_previous_launch();
    tile_block(activations, tiles, inverses + u64(batch) * blocks * shape.n, column, shape);
}

WB_DEVICE void multiply(const u8* weights, const TensorMap* map, const ActivationTile* activations, const f32* inverses,
                        f32* output, SplitK split_k, const Shape& shape) {
    const OutputTile<TILE_M, TILE_N, SPLIT_K> tile(shape);
    const BatchOffsets at = shape.offsets(tile.batch);
    const BatchIndex batch = shape.weight_batch(shape.activation_batch(tile.batch));
    activations += u64(tile.batch * ceil_div<u32>(shape.n, TILE_N) + workgroup_x()) * all_steps(shape);
    inverses += u64(tile.batch) * all_blocks(shape) * shape.n + tile.first_column;
    multiply_tile(weights + at.weights, {map, tile.first_row, batch.inner, batch.outer}, activations, inverses, shape,
                  split_k, tile.number, minimum<u32>(tile.columns, TILE_N),
                  [&](u32 column) { return output + at.output + (tile.first_column + column) * shape.m; });
}

WB_KERNEL_RESIDENT(Ring::threads, RESIDENT)
void mmqf(const u8* weights, const ActivationTile* activations, const f32* inverses, f32* output, u8* partials,
          u32* arrivals, Shape shape, u32 is_mapped, WB_IN_PLACE TensorMap map) {
    multiply(weights, is_mapped ? &map : nullptr, activations, inverses, output, {partials, arrivals}, shape);
}
#else
// Through a mixture of experts. route_experts.hip has given each pair of a token and an expert a place, in a tile whose
// columns share one expert's weights. `shape.n` counts the places, and the first launch takes one pair at a time.
// `pairs_per_column` is n_used where a token's experts share their activations, and 1 otherwise.
WB_KERNEL(tiling_threads)
void tile_activations(const u8* activations, const u32* places, ActivationTile* tiles, f32* inverses, Shape shape,
                      Divisor pairs_per_column) {
    release_next_launch();
    await_previous_launch();
    const u32 pair = workgroup_x();
    tile_block(activations + pairs_per_column.quotient(pair) * shape.activations.row, tiles, inverses, places[pair],
               shape);
}

WB_DEVICE void multiply(const u8* weights, const TensorMap* map, const ActivationTile* activations, const f32* inverses,
                        const u32* pairs, const ExpertTile* tiles, f32* output, SplitK split_k, const Shape& shape) {
    await_previous_launch();
    const ExpertTile own = tiles[workgroup_x()];
    const u32 count = uniform(own.count), expert = uniform(own.expert), first = workgroup_x() * TILE_N;
    if (count == 0) return;
    const u32 tile = workgroup_x() * ceil_div<u32>(shape.m, TILE_M) + workgroup_y();
    multiply_tile(weights + expert * shape.weights.batch2, {map, workgroup_y() * TILE_M, expert, 0},
                  activations + u64(workgroup_x()) * all_steps(shape), inverses + first, shape, split_k, tile, count,
                  [&](u32 column) { return output + pairs[first + column] * shape.m; });
}

WB_KERNEL_RESIDENT(Ring::threads, RESIDENT)
void mmqf_ids(const u8* weights, const ActivationTile* activations, const f32* inverses, const u32* pairs,
              const ExpertTile* tiles, f32* output, u8* partials, u32* arrivals, Shape shape, u32 is_mapped,
              WB_IN_PLACE TensorMap map) {
    multiply(weights, is_mapped ? &map : nullptr, activations, inverses, pairs, tiles, output, {partials, arrivals},
             shape);
}
#endif
