// The entry point of one instance of mmq.hip. Included in its namespace, once for each.
#if WB_IS_COMPILED
#include "mmq.hip"
#endif

WB_GLOBAL_RESIDENT(WAVES* wave_size, RESIDENT) void mul_mat(Arguments a) {
#if !WB_IS_COMPILED
    __builtin_trap();
#elif EXPERTS
    mmq_ids(a.weights, a.converted, a.pairs, a.tiles, a.output, a.partials, a.arrivals, {a.layout}, a.shape,
            a.pairs_per_column);
#else
    mmq(a.weights, a.converted, a.output, a.partials, a.arrivals, {a.layout}, a.shape);
#endif
}

#ifndef __HIP_DEVICE_COMPILE__
extern const Instance instance = {
    .family = Family::mmq,
#if WB_NVIDIA
    .product = {mul_mat, WAVES * wave_size, wb_lds_need.launched},
#else
    .product = {mul_mat, WAVES * wave_size},
#endif
    .tile_m = TILE_M,
    .tile_n = TILE_N,
    .tile_k = TILE_K,
    .split_k = SPLIT_K,
    .lane_values = 4 * VDR,
};
#endif
