// Float weights times a few columns of activations, with no matrix instructions and no rounding of either.
//
// A workgroup owns ROWS rows of weights and up to COLUMNS columns. Its threads stride along k together, so every load
// is contiguous, and each weight is read once, for all the columns.
#include "lanes.h"
#include "shape.h"
#include "stage.h"

using namespace wb;

constexpr int waves = THREADS / wave_size;
constexpr int values = LOAD_BYTES / sizeof(TYPE);  // of k, per thread and step
constexpr int step = THREADS * values;
constexpr int outputs = COLUMNS * ROWS;

using Weights = Rows<TYPE, ALIGNED, RAGGED_K, Reuse::streaming>;
using Activations = Rows<f32, ALIGNED, RAGGED_K>;

struct Thread {
    Weights weights;
    Activations activations;
    u32 weight_offsets[ROWS], activation_offsets[COLUMNS];
    Vec<Vec<f32, ROWS>, COLUMNS> sums;

    template <bool kWhole>
    WB_DEVICE void accumulate(u32 k) {
        const u32 own_k = thread_id() * values;
        Vec<TYPE, values> w[ROWS];
        WB_UNROLL
        for (int row = 0; row < ROWS; ++row)
            w[row] = weights.read<kWhole, Vec<TYPE, values>>(weight_offsets[row], own_k, k);
        WB_UNROLL
        for (int column = 0; column < COLUMNS; ++column) {
            const auto x = activations.read<kWhole, Vec<f32, values>>(activation_offsets[column], own_k, k);
            WB_UNROLL
            for (int row = 0; row < ROWS; ++row) {
                const auto wide = to_f32(w[row]);
                WB_UNROLL
                for (int i = 0; i < values; ++i) sums[column][row] = multiply_add(wide[i], x[i], sums[column][row]);
            }
        }
    }
};

WB_KERNEL(THREADS)
void mmvf(const u8* __restrict__ weights, const u8* activations, f32* __restrict__ output, Shape shape) {
    const u32 first_row = workgroup_x() * ROWS, first_column = workgroup_y() * COLUMNS;
    const BatchOffsets batch = shape.offsets(workgroup_z());

    // Rows and columns past the edge repeat the last one, and are not stored.
    Thread thread{{weights + batch.weights, shape.k}, {activations + batch.activations, shape.k}};
    WB_UNROLL
    for (int row = 0; row < ROWS; ++row) {
        thread.weight_offsets[row] =
            minimum(first_row + row, shape.m - 1) * shape.weights.row + thread_id() * LOAD_BYTES;
    }
    WB_UNROLL
    for (int column = 0; column < COLUMNS; ++column) {
        thread.activation_offsets[column] =
            minimum(first_column + column, shape.n - 1) * shape.activations.row + thread_id() * values * 4;
    }

    release_next_launch();
    await_previous_launch();
    u32 k = 0;
    WB_NO_UNROLL
    for (; k + step <= shape.k; k += step) thread.accumulate<true>(k);
    if (RAGGED_K && k + wave_id() * wave_size * values < shape.k) thread.accumulate<false>(k);

    __shared__ f32 wave_sums[waves][outputs];
    WB_UNROLL
    for (int i = 0; i < outputs; ++i)
        thread.sums[i / ROWS][i % ROWS] = lane_sum<wave_size, Exchange::REDUCTION>(thread.sums[i / ROWS][i % ROWS]);
    if (lane_id() == 0) store<4>(wave_sums[wave_id()], thread.sums);
    barrier();

    for (u32 i = thread_id(); i < outputs; i += THREADS) {
        f32 sum = wave_sums[0][i];
        WB_UNROLL
        for (int wave = 1; wave < waves; ++wave) sum += wave_sums[wave][i];
        const u32 row = first_row + i % ROWS, column = first_column + i / ROWS;
        if (row < shape.m && column < shape.n) output[batch.output + (column * shape.m + row)] = sum;
    }
}
