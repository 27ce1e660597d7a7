// Rounds f32 activations to a 16-bit type, and packs their rows and batches densely: gemm's first launch.
#include "shape.h"

using namespace wb;

constexpr int threads = 256, values = 8;

// A workgroup takes 2048 values of one row. `shape.m` is not used.
WB_KERNEL(threads)
void convert_rows(const u8* activations, TYPE* __restrict__ converted, Shape shape) {
    release_next_launch();
    await_previous_launch();
    const u32 row = workgroup_x(), k = (workgroup_y() * threads + thread_id()) * values, batch = workgroup_z();
    if (k >= shape.k) return;

    const u8* from = activations + shape.offsets(batch).activations;
    const auto wide = load_clipped<Vec<f32, values>, minimum(16, ALIGNED * 4)>(
        from, row * shape.activations.row + k * 4, (shape.k - k) * 4);
    const auto pieces = bit_cast<Vec<Vec<TYPE, ALIGNED>, values / ALIGNED>>(convert<TYPE>(wide));
    TYPE* to = converted + (u64(batch) * shape.n + row) * shape.k + k;
    WB_UNROLL
    for (int i = 0; i < pieces.size; ++i) {
        if (k + i * ALIGNED < shape.k) store(to + i * ALIGNED, pieces[i]);
    }
}
