// Barriers, fences, votes and shuffles.
#pragma once

#include "atomics.h"
#include "indices.h"

__HIP_DEVICE void __threadfence_block() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "workgroup"); }
__HIP_DEVICE void __threadfence() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent"); }
__HIP_DEVICE void __threadfence_system() { __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, ""); }

__HIP_DEVICE void __syncthreads() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

// A wave's lanes run in step, so masks of lanes say nothing here, in this or any _sync function.
__HIP_DEVICE void __syncwarp(unsigned long long = ~0ull) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

__HIP_DEVICE unsigned __lane_id() {
    const unsigned low = __builtin_amdgcn_mbcnt_lo(~0u, 0);
    return warpSize == 32 ? low : __builtin_amdgcn_mbcnt_hi(~0u, low);
}

__HIP_DEVICE unsigned long long __ballot(int predicate) { return __builtin_amdgcn_ballot_w64(predicate != 0); }
__HIP_DEVICE unsigned long long __activemask() { return __ballot(1); }
__HIP_DEVICE int __any(int predicate) { return __ballot(predicate) != 0; }
__HIP_DEVICE int __all(int predicate) { return __ballot(!predicate) == 0; }
__HIP_DEVICE unsigned long long __ballot_sync(unsigned long long lanes, int predicate) {
    return __ballot(predicate) & lanes;
}
__HIP_DEVICE int __any_sync(unsigned long long lanes, int predicate) { return __ballot_sync(lanes, predicate) != 0; }
__HIP_DEVICE int __all_sync(unsigned long long lanes, int predicate) { return __ballot_sync(lanes, !predicate) == 0; }

__HIP_DEVICE int __syncthreads_count(int predicate) {
    __shared__ int total;
    if ((threadIdx.x | threadIdx.y | threadIdx.z) == 0) total = 0;
    __syncthreads();
    if (predicate) atomicAdd_block(&total, 1);
    __syncthreads();
    const int count = total;
    __syncthreads();  // the next call clears the total
    return count;
}
__HIP_DEVICE int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
__HIP_DEVICE int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

namespace __hip {

template <class Value>
__HIP_DEVICE Value from_lane(Value value, int lane) {
    int words[(sizeof(Value) + 3) / 4] = {};
    __builtin_memcpy(words, &value, sizeof(Value));
#pragma unroll
    for (int& word : words) word = __builtin_amdgcn_ds_bpermute(lane * 4, word);
    __builtin_memcpy(&value, words, sizeof(Value));
    return value;
}

}  // namespace __hip

// `width` splits the wave into groups. A lane whose source lies outside its group keeps its own value.
template <class Value>
__HIP_DEVICE Value __shfl(Value value, int source, int width = warpSize) {
    return __hip::from_lane(value, (__lane_id() & ~(width - 1)) + (source & (width - 1)));
}
template <class Value>
__HIP_DEVICE Value __shfl_up(Value value, unsigned distance, int width = warpSize) {
    const unsigned lane = __lane_id();
    return __hip::from_lane(value, (lane & (width - 1)) < distance ? lane : lane - distance);
}
template <class Value>
__HIP_DEVICE Value __shfl_down(Value value, unsigned distance, int width = warpSize) {
    const unsigned lane = __lane_id();
    return __hip::from_lane(value, (lane & (width - 1)) + distance >= unsigned(width) ? lane : lane + distance);
}
template <class Value>
__HIP_DEVICE Value __shfl_xor(Value value, int mask, int width = warpSize) {
    const unsigned lane = __lane_id(), source = lane ^ mask;
    return __hip::from_lane(value, source > (lane | (width - 1)) ? lane : source);  // earlier groups may be read
}

#define __HIP_SYNC_SHUFFLE(name)                                                                       \
    template <class Value>                                                                             \
    __HIP_DEVICE Value name##_sync(unsigned long long, Value value, int which, int width = warpSize) { \
        return name(value, which, width);                                                              \
    }
__HIP_SYNC_SHUFFLE(__shfl)
__HIP_SYNC_SHUFFLE(__shfl_up)
__HIP_SYNC_SHUFFLE(__shfl_down)
__HIP_SYNC_SHUFFLE(__shfl_xor)
#undef __HIP_SYNC_SHUFFLE
