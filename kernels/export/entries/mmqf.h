// The entry points of one instance of mmqf.hip, which only NVIDIA's table uses. Included in its namespace, once for
// each.
#include "mmqf.hip"

WB_GLOBAL(tiling_threads) void convert(Arguments a) {
    tile_activations(a.weights, a.activations, reinterpret_cast<ActivationTile*>(a.converted), a.inverses, a.shape);
    prepare_workspace<tiling_threads>(a);
}

WB_GLOBAL_RESIDENT(Ring::threads, 1) void mul_mat(Arguments a) {
    mmqf(a.weights, reinterpret_cast<const ActivationTile*>(a.converted), a.inverses, a.output, a.partials, a.arrivals,
         a.shape);
}

extern const Instance instance = {
    .family = Family::mmqf,
    .product = {mul_mat, Ring::threads, wb_lds_need.launched},
    .tile_m = TILE_M,
    .tile_n = TILE_N,
    .tile_k = TILE_K,
    .split_k = SPLIT_K,
    .lane_values = slice_values,
    .tiling = {convert, tiling_threads},
    .activation_tile_bytes = sizeof(ActivationTile),
    .scaled_values = scaled_values,
    .prefetches = PREFETCH > 0,
};
