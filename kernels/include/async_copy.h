// Copies from global memory to LDS that pass through no register. NVIDIA has them (cp.async); RDNA does not, and there
// a copy is a load and a store that has finished on return, so test has_async_copy before building a pipeline on them.
#pragma once

#include "platform.h"

namespace wb {

#if WB_NVIDIA
constexpr bool has_async_copy = true;

WB_DEVICE u32 lds_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }

// Copies 4, 8 or 16 aligned bytes. If `wanted` is false, it reads nothing and writes zeros.
template <int kBytes>
WB_DEVICE void copy_async(void* lds, const void* from, bool wanted = true) {
    const u32 to = lds_address(lds), count = wanted ? kBytes : 0;
    if constexpr (kBytes == 16) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(count)
                     : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;" ::"r"(to), "l"(from), "n"(kBytes),
                     "r"(count)
                     : "memory");
    }
}

// Closes a group of this thread's copies.
WB_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Waits until at most the last kPending groups are in flight. Other threads see the data after a barrier.
template <int kPending = 0>
WB_DEVICE void await_copies() {
    asm volatile("cp.async.wait_group %0;" ::"n"(kPending) : "memory");
}
#else
constexpr bool has_async_copy = false;

template <int kBytes>
WB_DEVICE void copy_async(void* lds, const void* from, bool wanted = true) {
    store(lds, wanted ? load<Words<kBytes / 4> >(from) : Words<kBytes / 4>{});
}
WB_DEVICE void commit_copies() {}
template <int kPending = 0>
WB_DEVICE void await_copies() {}
#endif

}  // namespace wb
