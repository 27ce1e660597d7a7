// Quantized weights times a few columns of int8 activations, with dot4.
//
// A wave owns ROWS rows and COLUMNS columns, and its lanes stride along k together, 4 * VDR weights each at a step.
// A weight is decoded once for all the columns, and an activation is loaded once for all the rows. Where there are too
// few rows to fill the chip, SPLIT_K waves share them and take steps in turn.
#include "formats.h"
#include "formats/q8.h"
#include "lanes.h"
#include "shape.h"
#include "split_k.h"
#include "tiles/prefetcher.h"

using namespace wb;

using Format = formats::FORMAT;

constexpr int threads = WAVES * wave_size, teams = WAVES / SPLIT_K;
constexpr int lane_runs = maximum(VDR / 4, 1), run_lanes = maximum(4 / VDR, 1);  // at VDR = 2, two lanes share a run
constexpr int step_values = wave_size * 4 * VDR, step_bytes = step_values / Format::block_values * Format::block_bytes;
constexpr int scale_words = minimum(VDR, Format::scale_values / 4);            // dot4s that one scale covers
constexpr int outputs = ROWS * (COLUMNS > 4 ? 8 : COLUMNS > 2 ? 4 : COLUMNS);  // a power of two, for scatter_sums

using Weights = Slice<Format, lane_runs>;
using Layout = LanesTogether<lane_runs>;

// Word i of the lane's VDR words.
WB_DEVICE u32 own_word(const Words<4>& run, int i) { return word_of<VDR>(run, lane_id() % run_lanes, i); }

// What a lane takes of one column at a step.
struct Activations {
    Words<4> runs[lane_runs];
    Vec<Summary, maximum(VDR / 8, 1)> summaries;

    WB_DEVICE Activations(const u8* column, u32 first_run) {
        constexpr Layout layout = {};
        WB_UNROLL
        for (int i = 0; i < lane_runs; ++i)
            runs[i] = load<Words<4>>(column + layout.codes(0, first_run) + layout.codes(0, i));
        summaries = load<decltype(summaries)>(column + layout.summary(0, first_run / 2));
    }

    WB_DEVICE u32 word(int i) const { return own_word(runs[i / 4], i); }

    // Of the scale_words words from `first`.
    WB_DEVICE i32 code_sum(int first) const {
        if constexpr (VDR == 2) return dot4(word(0), each_byte(1), dot4(word(1), each_byte(1), 0));
        return summaries[first / 8].code_sum<4 * scale_words>(VDR == 4 ? lane_id() % 2 : first / 4 % 2);
    }
};

// The sum of a lane's products with one row and one column, added to `total`.
WB_DEVICE f32 add_products(f32 total, const Run (&w)[lane_runs], const Activations& x) {
    WB_UNROLL
    for (int first = 0; first < VDR; first += scale_words) {
        i32 chains[CHAINS] = {float_origin - Format::zero * x.code_sum(first)};
        WB_UNROLL
        for (int i = first; i < first + scale_words; ++i) {
            chains[i % CHAINS] =
                dot4<Dot::DOT, Format::zero == 128>(own_word(w[i / 4].codes, i), x.word(i), chains[i % CHAINS]);
        }
        WB_UNROLL
        for (int i = 1; i < CHAINS; ++i) chains[0] += chains[i];

        const Summary& summary = x.summaries[first / 8];
        total = multiply_add(scaled(chains[0], summary.d), w[first / 4].scale, total);
        if (Format::has_minimum) total = multiply_add(summary.d * x.code_sum(first), -w[first / 4].minimum, total);
    }
    return total;
}

// The workgroup's rows times the first `columns` of `activations`. `write(at, sum)` gets each &output[column][row].
WB_DEVICE void multiply_rows(const u8* weights, const u8* activations, u32 column_bytes, u32 columns, f32* output,
                             const Shape& shape, auto write) {
    const u32 team = wave_id() / SPLIT_K, share = wave_id() % SPLIT_K;
    const u32 first_row = (workgroup_x() * teams + team) * ROWS, slice = lane_id() / run_lanes;
    // Rows and columns past the edge repeat the last one, and are not stored.
    const auto row_at = [&](u32 row) { return weights + minimum(first_row + row, shape.m - 1) * shape.weights.row; };
    const auto column_at = [&](u32 column) { return activations + minimum(column, columns - 1) * column_bytes; };

    const Prefetcher<ROWS, step_bytes> prefetch(row_at, shape.k / Format::block_values * Format::block_bytes);
    WB_UNROLL
    for (int ahead = 0; ahead < PREFETCH; ++ahead) prefetch(share + ahead * SPLIT_K);
    Format::prepare<threads>();
    await_previous_launch();

    Address rows[ROWS];
    const u8* inputs[COLUMNS];
    WB_UNROLL
    for (int row = 0; row < ROWS; ++row) rows[row] = address_of(row_at(row));
    WB_UNROLL
    for (int column = 0; column < COLUMNS; ++column) inputs[column] = address_of(column_at(column)).base;

    Vec<f32, outputs> sums = {};
    WB_NO_UNROLL
    for (u32 step = share; step * step_values + lane_id() * 4 * VDR < shape.k; step += SPLIT_K) {
        Weights packed[ROWS];
        WB_UNROLL
        for (int row = 0; row < ROWS; ++row) packed[row] = Weights(rows[row] + step * step_bytes, slice);
        if (PREFETCH) prefetch(step + PREFETCH * SPLIT_K);

        Run w[ROWS][lane_runs];
        WB_UNROLL
        for (int i = 0; i < ROWS * lane_runs; ++i)
            w[i / lane_runs][i % lane_runs] = packed[i / lane_runs].decode(slice, i % lane_runs);
        WB_UNROLL
        for (int column = 0; column < COLUMNS; ++column) {
            const Activations x(inputs[column], step * (wave_size / run_lanes * lane_runs) | slice * lane_runs);
            WB_UNROLL
            for (int row = 0; row < ROWS; ++row)
                sums[column * ROWS + row] = add_products(sums[column * ROWS + row], w[row], x);
        }
    }
    release_next_launch();  // no sooner, or its workgroups crowd onto whichever units have room

    auto totals = scatter_sums<Exchange::REDUCTION, Butterfly::BUTTERFLY>(sums);
    if constexpr (SPLIT_K > 1) {
        __shared__ decltype(totals.values) shares[WAVES][wave_size];
        shares[wave_id()][lane_id()] = totals.values;
        barrier();
        if (share > 0) return;
        WB_UNROLL
        for (int other = 1; other < SPLIT_K; ++other) add_to(totals.values, shares[wave_id() + other][lane_id()]);
    }
    WB_UNROLL
    for (int i = 0; i < totals.values.size; ++i) {
        const u32 row = first_row + (totals.first + i) % ROWS, column = (totals.first + i) / ROWS;
        if (totals.owner && row < shape.m && column < minimum<u32>(columns, COLUMNS))
            write(output + (column * shape.m + row), totals.values[i]);
    }
}

#if !EXPERTS
WB_DEVICE void multiply(const u8* weights, const u8* activations, f32* output, const Shape& shape, auto write) {
    const u32 first_column = workgroup_y() * COLUMNS;
    const BatchOffsets batch = shape.offsets(workgroup_z());
    multiply_rows(weights + batch.weights, activations + batch.activations + first_column * shape.activations.row,
                  shape.activations.row, shape.n - first_column, output + batch.output + first_column * shape.m, shape,
                  write);
}

WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmvq(const u8* weights, const u8* activations, f32* output, Shape shape) {
    multiply(weights, activations, output, shape, [](f32* at, f32 sum) { *at = sum; });
}
#else
// Through a mixture of experts. With few tokens, hardly any two share an expert, so nothing is sorted: each pair of a
// token and one of its experts is a product of its own, with one column.
// `pairs_per_column` is n_used where a token's experts share their activations, and 1 otherwise.
WB_DEVICE void multiply(const u8* weights, const u8* activations, const u32* ids, f32* output, const Shape& shape,
                        Divisor pairs_per_column, auto write) {
    const u32 pair = workgroup_y();
    await_previous_launch();
    multiply_rows(weights + uniform(ids[pair]) * shape.weights.batch2,
                  activations + pairs_per_column.quotient(pair) * shape.activations.row, 0, 1, output + pair * shape.m,
                  shape, write);
}

WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmvq_ids(const u8* weights, const u8* activations, const u32* ids, f32* output, Shape shape,
              Divisor pairs_per_column) {
    multiply(weights, activations, ids, output, shape, pairs_per_column, [](f32* at, f32 sum) { *at = sum; });
}
#endif
