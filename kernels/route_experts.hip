// Sorts a batch's (token, slot) pairs by expert, and cuts each expert's run into tiles. One workgroup does it all.
//
// The order within an expert varies between runs on a GPU. No product depends on it, since columns never mix.
#include "lanes.h"
#include "routing.h"

using namespace wb;

constexpr int threads = routing_threads, most_experts = 4096;

// The sum of `x` over the lanes before this one.
WB_DEVICE u32 sum_before(u32 x) {
    u32 sum = x;
    WB_UNROLL
    for (u32 distance = 1; distance < wave_size; distance *= 2) {
        const u32 earlier = from_lane(sum, (lane_id() - distance) % wave_size);
        if (lane_id() >= distance) sum += earlier;
    }
    return sum - x;
}

WB_DEVICE void route(auto expert_of, u32* pairs, u32* places, ExpertTile* tiles, u32 pair_count, u32 experts,
                     u32 tile_n, u32 tile_count) {
    __shared__ u32 cursors[most_experts];  // first each expert's count, then where its next pair goes
    release_next_launch();
    for (u32 expert = thread_id(); expert < experts; expert += threads) cursors[expert] = 0;
    barrier();
    await_previous_launch();

    for (u32 pair = thread_id(); pair < pair_count; pair += threads) atomic_add(&cursors[expert_of(pair)], 1);
    barrier();

    if (wave_id() == 0) {
        u32 tiles_so_far = 0;
        for (u32 first_expert = 0; first_expert < experts; first_expert += wave_size) {
            const u32 expert = first_expert + lane_id();
            const u32 count = expert < experts ? cursors[expert] : 0, own_tiles = ceil_div(count, tile_n);
            const u32 first_tile = tiles_so_far + sum_before(own_tiles), first = first_tile * tile_n;
            tiles_so_far += lane_sum(own_tiles);
            if (expert < experts) cursors[expert] = first;
            for (u32 i = 0; i < own_tiles; ++i)
                tiles[first_tile + i] = {expert, first + i * tile_n, minimum(tile_n, count - i * tile_n)};
        }
        for (u32 tile = tiles_so_far + lane_id(); tile < tile_count; tile += wave_size) tiles[tile] = {};
    }
    barrier();
    for (u32 pair = thread_id(); pair < pair_count; pair += threads) {
        const u32 place = atomic_add(&cursors[expert_of(pair)], 1);
        pairs[place] = pair, places[pair] = place;
    }
}

WB_KERNEL(threads)
void route_experts(const u32* ids, u32* pairs, u32* places, ExpertTile* tiles, u32 pair_count, u32 experts, u32 tile_n,
                   u32 tile_count) {
    route([&](u32 pair) { return ids[pair]; }, pairs, places, tiles, pair_count, experts, tile_n, tile_count);
}
