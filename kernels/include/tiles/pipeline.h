// A ring of LDS buffers that are filled some steps before they are used.
#pragma once

#include "../arch/bulk_copy.h"

namespace wb {

// kWaves waves use the buffers. With bulk copies, kLoaders further waves may do nothing but start them: then no barrier
// holds the waves in step, and each waits only for its data. Without loaders, all waves fill and then use in turn.
// With kTrades, the loaders give up their registers. The workgroup then fills an SM, where no next launch can begin.
template <int kBuffers, int kWaves, int kLoaders, bool kTrades>
struct Pipeline {
    static_assert(has_bulk_copy || kLoaders == 0, "loaders need bulk copies");
    static constexpr int threads = (kWaves + kLoaders) * wave_size;
    using Filling = Delivery<kLoaders ? kLoaders : kWaves>;

    Filling filled[kBuffers];
    Delivery<kWaves> freed[kBuffers];

    // Steps 0 to steps - 1. `start_constant(step, buffer, filling)` and `start_dependent(...)` start a step's copies:
    // what no earlier launch writes, and the rest. `meanwhile()` runs in all waves while the first copies are under
    // way, and must await the previous launch. False in the loaders, which have nothing left to do.
    template <class Constant, class Dependent, class Meanwhile, class Use>
    WB_DEVICE bool run(u32 steps, Constant start_constant, Dependent start_dependent, Meanwhile meanwhile, Use use) {
        const auto fill = [&](u32 step) {
            const u32 buffer = step % kBuffers;
            start_dependent(step, buffer, filled[buffer]);  // one large copy, which runs while the others start
            if (step > 0) start_constant(step, buffer, filled[buffer]);
            filled[buffer].close();
        };
        const bool is_loader = kLoaders > 0 && from_lane(wave_id(), 0) >= kWaves;  // known to be the same in a wave
        if (thread_id() < kBuffers) filled[thread_id()].reset(), freed[thread_id()].reset();
        barrier();
        // One step only: copies land in order, so more would hold up the first step's other half.
        if (steps > 0 && (kLoaders == 0 || is_loader)) start_constant(0, 0, filled[0]);
        meanwhile();

        if (is_loader) {
            if constexpr (kTrades) trade_registers<kWaves, kLoaders, true>();
            WB_NO_UNROLL
            for (u32 step = 0; step < steps; ++step) {
                if (step >= kBuffers) freed[step % kBuffers].await(step / kBuffers - 1);
                fill(step);
            }
            return false;
        }

        if constexpr (kTrades) trade_registers<kWaves, kLoaders, false>();
        WB_NO_UNROLL
        for (u32 step = 0; kLoaders == 0 && step < minimum<u32>(kBuffers - 1, steps); ++step) fill(step);
        WB_NO_UNROLL
        for (u32 step = 0; step < steps; ++step) {
            if constexpr (kLoaders == 0) {
                barrier();  // the last step's buffer is free, and copies through registers have landed
                if (step + kBuffers - 1 < steps) fill(step + kBuffers - 1);
            }
            filled[step % kBuffers].await(step / kBuffers);
            use(step, step % kBuffers);
            if constexpr (kLoaders > 0) freed[step % kBuffers].close();
        }
        return true;
    }
};

}  // namespace wb
