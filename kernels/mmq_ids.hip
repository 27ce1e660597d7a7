// mmq for a mixture of experts. route_experts.hip has sorted the pairs of a token and an expert, so that the columns
// of a tile share one expert's weights.
#define MMQ_TILE_ONLY
#include "mmq.hip"
#include "routing.h"

// `pairs_per_column` is n_used where a token's experts share their activations, and 1 otherwise.
WB_KERNEL_RESIDENT(threads, RESIDENT)
void mmq_ids(const u8* weights, const u8* activations, const u32* pairs, const ExpertTile* tiles, f32* output,
             u8* partials, u32* arrivals, ColumnsTogether layout, Shape shape, Divisor pairs_per_column) {
    await_previous_launch();
    const ExpertTile own = tiles[workgroup_x()];
    const u32 count = uniform(own.count), tile = workgroup_x() * ceil_div<u32>(shape.m, TILE_M) + workgroup_y();
    if (count == 0) return;
    pairs += uniform(own.first);
    multiply_tile(
        weights + uniform(own.expert) * shape.weights.batch2, activations, layout, shape, {partials, arrivals}, tile,
        count, [&](u32 column) { return pairs_per_column.quotient(pairs[column]); },
        [&](u32 column) { return output + pairs[column] * shape.m; });
}
