// mmf for a mixture of experts. A tile's columns are (token, slot) pairs that route_experts.hip has gathered for one
// expert, so an expert's weights are read once for every TILE_N tokens that chose it, and never if none did.
#define MMF_TILE_ONLY
#include "mmf.hip"
#include "routing.h"

// `shape.weights.batch2` leads from one expert to the next. `sharing` consecutive pairs use one row of activations.
WB_KERNEL(threads)
void mmf_ids(const u8* __restrict__ weights, const u8* activations, f32* __restrict__ output, u8* partials,
             u32* arrivals, const u32* pairs, const ExpertTile* tiles, Shape shape, Divisor sharing) {
    await_previous_launch();
    const ExpertTile own = tiles[workgroup_x()];
    if (own.count == 0) return;
    Place place(shape);
    place.columns = own.count;
    multiply_tile(
        weights + own.expert * shape.weights.batch2, activations, shape, place, {partials, arrivals},
        [&](u32 column) { return sharing.quotient(pairs[own.first + column]) * shape.activations.row; },
        [&](u32 column) { return output + pairs[own.first + column] * shape.m; });
}
