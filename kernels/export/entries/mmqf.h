// The entry points of one instance of mmqf.hip, which only NVIDIA's table uses. Included in its namespace, once for
// each.
#include "mmqf.hip"

WB_GLOBAL(tiling_threads) void convert(Arguments a) {
    auto* tiles = reinterpret_cast<ActivationTile*>(a.converted);
#if EXPERTS
    tile_activations(a.activations, a.places, tiles, a.inverses, a.shape, a.pairs_per_column);
#else
    tile_activations(a.weights, a.activations, tiles, a.inverses, a.shape);
#endif
    prepare_workspace<tiling_threads>(a);
}

WB_GLOBAL_RESIDENT(Ring::threads, RESIDENT) void mul_mat(const __grid_constant__ Arguments a) {
    const auto* tiles = reinterpret_cast<const ActivationTile*>(a.converted);
    const TensorMap* map = a.is_mapped ? &a.map : nullptr;
#if EXPERTS
    multiply(a.weights, map, tiles, a.inverses, a.pairs, a.tiles, a.output, {a.partials, a.arrivals}, a.shape);
#else
    multiply(a.weights, map, tiles, a.inverses, a.output, {a.partials, a.arrivals}, a.shape);
#endif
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
    .weight_pitch = WeightRows::pitch,
    .block_values = Format::block_values,
    .block_bytes = Format::block_bytes,
    .prefetches = PREFETCH > 0,
};
