// A thread's place in the launch, and how threads, workgroups and launches wait for one another.
#pragma once

#include "../types.h"

namespace wb {

// Workgroups are one-dimensional; grids have three axes.
#if WB_NVIDIA
WB_DEVICE u32 thread_id() { return threadIdx.x; }
WB_DEVICE u32 workgroup_x() { return blockIdx.x; }
WB_DEVICE u32 workgroup_y() { return blockIdx.y; }
WB_DEVICE u32 workgroup_z() { return blockIdx.z; }
WB_DEVICE u32 uniform(u32 x) { return x; }
WB_DEVICE void barrier() { __syncthreads(); }
WB_DEVICE void wave_barrier() { __syncwarp(); }
WB_DEVICE void schedule_fence() {}
#else
WB_DEVICE u32 thread_id() { return __builtin_amdgcn_workitem_id_x(); }
WB_DEVICE u32 workgroup_x() { return __builtin_amdgcn_workgroup_id_x(); }
WB_DEVICE u32 workgroup_y() { return __builtin_amdgcn_workgroup_id_y(); }
WB_DEVICE u32 workgroup_z() { return __builtin_amdgcn_workgroup_id_z(); }

// Declares that every lane holds the same value, which moves it and what follows from it to the scalar unit.
WB_DEVICE u32 uniform(u32 x) { return __builtin_amdgcn_readfirstlane(x); }

// Orders LDS accesses across the workgroup. Global loads stay in flight, unlike with __syncthreads.
WB_DEVICE void barrier() {
#if __clang_major__ >= 19
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup", "local");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup", "local");
#else
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#endif
}

// Orders LDS accesses across one wave. Its lanes run in step, so this only restrains the compiler.
WB_DEVICE void wave_barrier() {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// The compiler moves no instruction across this point: it keeps early loads early.
WB_DEVICE void schedule_fence() { __builtin_amdgcn_sched_barrier(0); }
#endif

WB_DEVICE u32 lane_id() { return thread_id() % wave_size; }
WB_DEVICE u32 wave_id() { return uniform(thread_id() / wave_size); }

// Programmatic dependent launch (Launch.overlaps_previous). A launch may start once every workgroup of the one before
// has called release_next_launch(), and must call await_previous_launch() before it touches what that one reads or
// writes. Radeons run launches one after another, so there both do nothing.
#if WB_SM >= 900
WB_DEVICE void release_next_launch() { asm volatile("griddepcontrol.launch_dependents;"); }
WB_DEVICE void await_previous_launch() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
WB_DEVICE void release_next_launch() {}
WB_DEVICE void await_previous_launch() {}
#endif

// Atomics are relaxed, span the device and return the old value. device_fence() orders this thread's global accesses
// for the whole device: call it after writing results and before signalling, and again before reading others' results.
#if WB_NVIDIA
WB_DEVICE u32 atomic_add(u32* at, u32 x) { return atomicAdd(at, x); }
WB_DEVICE void device_fence() { asm volatile("fence.acq_rel.gpu;" ::: "memory"); }
#else
WB_DEVICE u32 atomic_add(u32* at, u32 x) {
    return __hip_atomic_fetch_add(at, x, __ATOMIC_RELAXED, /* agent scope */ 4);
}
WB_DEVICE void device_fence() { __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent"); }
#endif

// True in the last of `workgroups` workgroups to get here, which then sees all that the others wrote. The counter
// starts at zero and is left at zero, so a launch can be repeated. Every thread of the workgroup must call this.
WB_DEVICE bool last_to_arrive(u32* counter, u32 workgroups) {
    __shared__ u32 arrived_before;
#if WB_NVIDIA
    // NVIDIA's barrier orders global accesses too, so one thread's atomic releases and acquires for the whole
    // workgroup.
    barrier();
    if (thread_id() == 0) {
        u32 before;
        asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                     : "=r"(before)
                     : "l"(counter), "r"(workgroups - 1)
                     : "memory");
        arrived_before = before;
    }
    barrier();
    return arrived_before == workgroups - 1;
#else
    device_fence();
    barrier();
    if (thread_id() == 0) {
        arrived_before = atomic_add(counter, 1);
        if (arrived_before == workgroups - 1) *counter = 0;
    }
    barrier();
    if (uniform(arrived_before) != workgroups - 1) return false;
    device_fence();
    return true;
#endif
}

}  // namespace wb
