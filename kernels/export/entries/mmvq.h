// The entry point of one instance of mmvq.hip. Included in its namespace, once for each.
#if WB_IS_COMPILED
#include "mmvq.hip"
#endif

WB_GLOBAL_RESIDENT(WAVES* wave_size, RESIDENT) void mul_mat(Arguments a) {
#if WB_IS_COMPILED
    const auto write = [&](f32* at, f32 sum) { *at = a.ending(sum, at - a.output); };
#if EXPERTS
    multiply(a.weights, a.converted, a.ids, a.output, a.shape, a.pairs_per_column, write);
#else
    multiply(a.weights, a.converted, a.output, a.shape, write);
#endif
#else
    __builtin_trap();
#endif
}

#ifndef __HIP_DEVICE_COMPILE__
extern const Instance instance = {
    .family = Family::mmvq,
    .product = {mul_mat, WAVES * wave_size},
    .tile_m = ROWS * WAVES / SPLIT_K,
    .tile_n = COLUMNS,
    .tile_k = wave_size * maximum(4 * VDR, 16),
    .split_k = 1,
    .lane_values = 4 * VDR,
};
#endif
