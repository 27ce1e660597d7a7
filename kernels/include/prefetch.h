// Bringing weights into L2 some steps before they are loaded. That keeps DRAM busy while a kernel waits, for a barrier
// or for the launch before it, and costs no registers. RDNA has no prefetch for vector data, so there this does
// nothing.
#pragma once

#include "platform.h"

#ifndef PF
#define PF 64
#endif

namespace wb {

// kThreads threads share kRows rows, which a kernel reads kStepBytes at a time.
template <int kRows, int kStepBytes, int kThreads>
struct Prefetcher {
    static constexpr int row_threads = maximum(kThreads / kRows, 1);
    static constexpr int reach = PF ? PF : 64;  // bytes that one request brings
    const u8* row;
    u32 first, end;

    // `row_at(i)` is the address of row i, of which `row_bytes` may be read.
    template <class RowAt>
    WB_DEVICE Prefetcher(RowAt row_at, u32 row_bytes, u32 thread)
        : row(row_at(thread / row_threads % kRows)), first(thread % row_threads * reach), end(row_bytes) {}

    WB_DEVICE void operator()([[maybe_unused]] u32 step) const {
#if WB_NVIDIA
#if PF == 0
        if (first == 0 && step * kStepBytes < end)
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(u64(row + step * kStepBytes) & ~15ull),
                         "r"(minimum<u32>(kStepBytes + 15, end - step * kStepBytes) & ~15u));
#else
        WB_UNROLL
        for (int i = 0; i < kStepBytes; i += row_threads * reach) {
            const u32 at = step * kStepBytes + first + i;
            if (first + i < kStepBytes && at < end) asm volatile("prefetch.global.L2 [%0];" ::"l"(row + at));
        }
#endif
#endif
    }
};

}  // namespace wb
