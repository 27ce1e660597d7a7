// Mixture of experts: what route_experts.hip leaves for the products that follow it.
//
// A pair is one token with one of its experts, numbered `token * n_used + slot`: the row of the output that it fills.
#pragma once

#include "platform.h"

namespace wb {

constexpr int routing_threads = 1024;

// Up to tile_n pairs of one expert: pairs[first] to pairs[first + count - 1]. Tiles that are not needed have no pairs.
// Tile t's `first` is t * tile_n, and places[pair] is where a pair stands in `pairs`.
struct alignas(16) ExpertTile {
    u32 expert, first, count;
};

}  // namespace wb
