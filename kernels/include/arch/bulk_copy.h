// Copies of contiguous bytes from global memory to LDS, for kernels that fill buffers some steps ahead.
//
// Hopper has an engine for them. Unlike cp.async, which stalls every LDS access behind it once DRAM is saturated, it
// holds up no wave. Elsewhere the workgroup's threads copy through registers, and the barrier that follows is the wait.
#pragma once

#include "../platform.h"
#include "exchange.h"

namespace wb {

#if WB_SM >= 900
constexpr bool has_bulk_copy = true;

// True in one lane of the wave. The compiler then knows that one lane runs, and works in uniform registers.
WB_DEVICE bool is_elected() {
    u32 elected;
    asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.u32 %0, 1, 0, p; }" : "=r"(elected));
    return elected;
}

// An L2 policy for what is streamed: it leaves first, so that activations and prefetched lines stay. Copies that many
// workgroups share must name no policy at all, which would make them slower by half.
WB_DEVICE u64 evict_first() {
    u64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    return policy;
}

// Tracks the copies into one buffer, over any number of fillings. Addresses and sizes are multiples of 16.
template <int kWaves>
struct Delivery {
    u64 state;

    // By one thread, before a barrier.
    WB_DEVICE void reset() {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(lds_address(this)), "n"(kWaves) : "memory");
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    }

    // `piece(i)` gives the `to`, `from` and `bytes` of copy i. The waves share the copies out. Within a wave
    // they start one at a time anyway, and sooner from one lane's unrolled loop than from many lanes.
    template <int kCount, Reuse kReuse = Reuse::cached, class Piece>
    WB_DEVICE void start(Piece piece) {
        constexpr int wave_copies = ceil_div(kCount, kWaves);
        const u32 wave = from_lane(wave_id() % kWaves, 0);
        if (!is_elected()) return;
        u32 total = 0;
#pragma unroll 8
        for (u32 own = 0; own < wave_copies; ++own) {
            const u32 i = own * kWaves + wave;
            if (kCount % kWaves != 0 && i >= kCount) break;
            const auto [to, from, bytes] = piece(i);
#define WB_COPY(hint, policy)                                                             \
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes" hint \
                 " [%0], [%1], %2, [%3]" policy ";" ::"r"(lds_address(to)),               \
                 "l"(from), "r"(bytes), "r"(lds_address(this)), "l"(evict_first())        \
                 : "memory")
            if constexpr (kReuse == Reuse::cached) WB_COPY("", "");
            if constexpr (kReuse == Reuse::streaming) WB_COPY(".L2::cache_hint", ", %4");
#undef WB_COPY
            total += bytes;
        }
        expect(total);
    }

    // By the lane that started so many bytes. They may land first: the filling cannot end until its wave has closed it.
    WB_DEVICE void expect(u32 bytes) {
        asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" ::"r"(lds_address(this)), "r"(bytes) : "memory");
    }

    // After the last start() of a filling.
    WB_DEVICE void close() {
        wave_barrier();
        if (lane_id() == 0) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(lds_address(this)) : "memory");
    }

    // `filling` counts from zero.
    WB_DEVICE void await(u32 filling) {
        asm volatile(
            "{ .reg .pred done; again: mbarrier.try_wait.parity.shared.b64 done, [%0], %1; @!done bra again; }" ::"r"(
                lds_address(this)),
            "r"(filling % 2)
            : "memory");
    }
};
#else
constexpr bool has_bulk_copy = false;

template <int kWaves>
struct Delivery {
    WB_DEVICE void reset() {}
    WB_DEVICE void expect(u32) {}
    WB_DEVICE void close() {}
    WB_DEVICE void await(u32) {}

    template <int kCount, Reuse = Reuse::cached, class Piece>
    WB_DEVICE void start(Piece piece) {
        for (int i = 0; i < kCount; ++i) {
            const auto [to, from, bytes] = piece(i);
            for (u32 at = thread_id() * 16; at < bytes; at += kWaves * wave_size * 16)
                store(to + at, load<Words<4> >(from + at));
        }
    }
};
#endif

// A launch gives every wave the same registers. On an H100, four loaders can hand most of theirs to eight other waves.
template <int kWaves, int kLoaders, bool kIsLoader>
WB_DEVICE void trade_registers() {
#if defined(__CUDA_ARCH_FEAT_SM90_ALL)
    if constexpr (kWaves == 8 && kLoaders == 4 && kIsLoader) asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
    if constexpr (kWaves == 8 && kLoaders == 4 && !kIsLoader) asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
#endif
}

struct Copy {
    u8* to;
    const u8* from;
    u32 bytes;
};

}  // namespace wb
