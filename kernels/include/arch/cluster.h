// Hopper's clusters: two workgroups that run at once, and reach each other's LDS. Other chips have the declarations.
#pragma once

#include "../types.h"

// After WB_KERNEL, with a macro that is 0 or 1: neighbours along the grid's z are such a pair.
#define WB_PAIRED_IF(condition) WB_PAIRED_AS(condition)
#define WB_PAIRED_AS(condition) WB_PAIRED_##condition
#define WB_PAIRED_0
#ifdef WB_SIZES_ONLY
#define WB_PAIRED_1
#else
#define WB_PAIRED_1 __cluster_dims__(1, 1, 2)
#endif

namespace wb {

#if WB_SM >= 900
// For all threads of both that have not ended.
WB_DEVICE void cluster_barrier() { asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory"); }

// The same place in the LDS of workgroup 0 or 1.
template <class T>
WB_DEVICE T& in_workgroup(u32 rank, T& own) {
    T* theirs;
    asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(&own), "r"(rank));
    return *theirs;
}
#else
__device__ void cluster_barrier();
template <class T>
__device__ T& in_workgroup(u32 rank, T& own);
#endif

}  // namespace wb
