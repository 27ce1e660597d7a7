// mmvq for a mixture of experts. With few tokens, hardly any two share an expert, so nothing is sorted: each pair of a
// token and one of its experts is a product of its own, with one column.
#define MMVQ_ROWS_ONLY
#include "mmvq.hip"

// `pairs_per_column` is n_used where a token's experts share their activations, and 1 otherwise.
WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmvq_ids(const u8* weights, const u8* activations, const u32* ids, f32* output, Shape shape,
              Divisor pairs_per_column) {
    const u32 pair = workgroup_y();
    await_previous_launch();
    multiply_rows(weights + uniform(ids[pair]) * shape.weights.batch2,
                  activations + pairs_per_column.quotient(pair) * shape.activations.row, 0, 1, output + pair * shape.m,
                  shape);
}
