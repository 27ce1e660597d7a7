// Stream compaction and a scan: votes, bit counts, and shuffles of 64-bit values.
#include <hip/hip_runtime.h>
#include <stdint.h>

__global__ void compact(const int* x, int* kept, int64_t* running, int* count) {
    __shared__ int per_wave[4];
    const int lane = __lane_id(), wave = threadIdx.x / warpSize, value = x[threadIdx.x];
    const uint64_t votes = __ballot(value > 0);
    if (lane == 0) per_wave[wave] = __popcll(votes);
    const int total = __syncthreads_count(value > 0);
    int place = __popcll(votes & ((1ull << lane) - 1));
    for (int i = 0; i < wave; i++) place += per_wave[i];
    if (value > 0) kept[place] = value;
    if (threadIdx.x == 0) *count = total;

    int64_t sum = value;
    for (int step = 1; step < warpSize; step *= 2) {
        const int64_t below = __shfl_up(sum, step);
        if (lane >= step) sum += below;
    }
    running[threadIdx.x] = sum;
}
