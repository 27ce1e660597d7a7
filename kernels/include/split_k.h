// Adding up partial sums over k: between the waves of a workgroup, and between workgroups. The order is fixed, so that
// a result has the same bits in every run.
#pragma once

#include "arch/cluster.h"
#include "platform.h"

namespace wb {

template <int kCount>
WB_DEVICE void add_to(Vec<f32, kCount>& sums, const Vec<f32, kCount>& more) {
    WB_UNROLL
    for (int i = 0; i < kCount; ++i) sums[i] += more[i];
}

// The kCount values of each of kThreads threads, interleaved so that a wave's accesses are contiguous.
template <int kThreads, int kCount>
struct Partial {
    using Quads = Vec<Vec<f32, 4>, kCount / 4>;
    Vec<f32, 4> quads[kCount / 4][kThreads];

    WB_DEVICE void write(u32 thread, const Vec<f32, kCount>& values) {
        WB_UNROLL
        for (int i = 0; i < Quads::size; ++i) store(&quads[i][thread], bit_cast<Quads>(values)[i]);
    }

    WB_DEVICE Vec<f32, kCount> read(u32 thread) const {
        Quads values;
        WB_UNROLL
        for (int i = 0; i < Quads::size; ++i) values[i] = load<Vec<f32, 4>>(&quads[i][thread]);
        return bit_cast<Vec<f32, kCount>>(values);
    }
};

// LDS for kTeams teams of kThreads consecutive threads, each with a share of k. The first team gets the totals.
template <int kTeams, int kThreads, int kCount>
struct TeamSums {
    Partial<kThreads, kCount> others[kTeams - 1];

    template <int kInFlight = 0>
    WB_DEVICE void add_up(Vec<f32, kCount>& values) {
        const u32 team = uniform(thread_id() / kThreads), thread = thread_id() % kThreads;
        if (team > 0) others[team - 1].write(thread, values);
        barrier();
        if (team > 0) return;
        constexpr int unrolled = maximum(kInFlight / kCount, 1);
#pragma unroll unrolled
        for (int other = 0; other < kTeams - 1; ++other) add_to(values, others[other].read(thread));
    }
};

template <int kThreads, int kCount>
struct TeamSums<1, kThreads, kCount> {
    template <int kInFlight = 0>
    WB_DEVICE void add_up(Vec<f32, kCount>&) {}
};

// LDS for the two workgroups of a cluster, each with a share of k. Number 0 gets the totals of the first half of its
// first kThreads threads' values, and number 1 those of the second. Other threads must end.
template <bool kPaired, int kThreads, int kCount>
struct PairSums {
    using Half = Vec<f32, kCount / 2>;
    Partial<kThreads, Half::size> from_other;

    WB_DEVICE Half add_up(const Vec<f32, kCount>& values, u32 number) {
        Half kept, given;
        WB_UNROLL
        for (int i = 0; i < Half::size; ++i) {
            const f32 first = values[i], second = values[Half::size + i];
            kept[i] = number ? second : first, given[i] = number ? first : second;
        }
        if (thread_id() >= kThreads) return kept;
        cluster_barrier();  // the other is done with whatever shares this LDS
        in_workgroup(1 - number, from_other).write(thread_id(), given);
        cluster_barrier();
        add_to(kept, from_other.read(thread_id()));
        return kept;
    }
};

template <int kThreads, int kCount>
struct PairSums<false, kThreads, kCount> {
    WB_DEVICE Vec<f32, kCount> add_up(const Vec<f32, kCount>& values, u32) { return values; }
};

// The LDS that so many workgroups take to find the last of them.
WB_CONSTEXPR u32 split_lds_bytes(int splits) { return splits > 1 ? flag_lds_bytes : 0; }

// Global memory for workgroups that share an output tile. Both pointers are null if k is not split.
struct SplitK {
    u8* partials;   // [tile][split], a Partial each
    u32* arrivals;  // [tile], zero before and after a launch

    // Every workgroup leaves the values of its first kThreads threads, and the last to do so adds them all up. True in
    // the threads that then hold the totals. Each has room for kInFlight values that are being loaded.
    template <int kSplits, int kThreads, int kInFlight = 64, int kCount>
    WB_DEVICE bool add_up(Vec<f32, kCount>& values, u32 tile, u32 split) const {
        const bool holds_values = uniform(thread_id()) < kThreads;
        if constexpr (kSplits > 1) {
            auto* shares = reinterpret_cast<Partial<kThreads, kCount>*>(partials) + u64(tile) * kSplits;
            if (holds_values) shares[split].write(thread_id(), values);
            if (!last_to_arrive(arrivals + tile, kSplits) || !holds_values) return false;
            if constexpr (kSplits == 2) {
                add_to(values, shares[1 - split].read(thread_id()));  // two terms give the same bits in either order
            } else {
                values = {};
                constexpr int unrolled = maximum(kInFlight / kCount, 1);
#pragma unroll unrolled
                for (int share = 0; share < kSplits; ++share) add_to(values, shares[share].read(thread_id()));
            }
        }
        return holds_values;
    }
};

}  // namespace wb
