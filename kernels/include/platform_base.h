// Capabilities, qualifiers, integer and vector types, and a thread's place in the launch.
#pragma once

// Capabilities follow the generation, never one chip, so that gfx1031 gets what gfx1030 gets.
#if defined(__CUDACC_RTC__) || defined(__NVCC__)
#define WB_NVIDIA 1
#define WB_RDNA 0
#elif defined(__GFX12__)
#define WB_NVIDIA 0
#define WB_RDNA 4
#elif defined(__GFX11__)
#define WB_NVIDIA 0
#define WB_RDNA 3  // and 3.5
#else
#define WB_NVIDIA 0
#define WB_RDNA 2
#endif

#if WB_NVIDIA
#define WB_DEVICE __device__ __forceinline__
#define WB_CONSTEXPR __host__ __device__ constexpr
#define WB_KERNEL(threads) extern "C" __global__ __launch_bounds__(threads)
// Caps the registers so that this many workgroups fit a compute unit (an SM, or a CU of two SIMDs).
#define WB_KERNEL_RESIDENT(threads, workgroups) extern "C" __global__ __launch_bounds__(threads, workgroups)
#else
#ifndef __shared__
#define __shared__ __attribute__((shared))
#endif
#ifndef __device__
#define __device__ __attribute__((device))
#endif
#define WB_DEVICE __attribute__((device, always_inline)) inline
#define WB_CONSTEXPR __attribute__((host, device, always_inline)) constexpr
#define WB_KERNEL(threads) extern "C" __attribute__((global, amdgpu_flat_work_group_size(threads, threads)))
#define WB_KERNEL_RESIDENT(threads, workgroups) \
    WB_KERNEL(threads) __attribute__((amdgpu_waves_per_eu(((threads) * (workgroups) + 63) / 64)))
#endif

#define WB_UNROLL _Pragma("unroll")
#define WB_NO_UNROLL _Pragma("unroll 1")

namespace wb {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;

constexpr int wave_size = 32;

template <class A, class B>
constexpr bool is_same = false;
template <class A>
constexpr bool is_same<A, A> = true;

template <bool condition, class Then, class Else>
struct Select {
    using type = Then;
};
template <class Then, class Else>
struct Select<false, Then, Else> {
    using type = Else;
};
template <bool condition, class Then, class Else>
using Conditional = typename Select<condition, Then, Else>::type;

template <class T>
WB_CONSTEXPR T minimum(T a, T b) {
    return b < a ? b : a;
}
template <class T>
WB_CONSTEXPR T maximum(T a, T b) {
    return a < b ? b : a;
}
template <class T>
WB_CONSTEXPR T ceil_div(T a, T b) {
    return (a + b - 1) / b;
}
WB_CONSTEXPR bool is_power_of_two(int x) { return x > 0 && (x & (x - 1)) == 0; }
// The widest access, up to 16 bytes, that every multiple of `bytes` is aligned for.
WB_CONSTEXPR int alignment_of(int bytes) { return bytes % 16 == 0 ? 16 : bytes & -bytes; }

template <class To, class From>
WB_DEVICE To bit_cast(const From& from) {
    return __builtin_bit_cast(To, from);
}

// kCount values in registers. Index it with constants only (unrolled loops): anything else moves it to scratch memory.
template <class T, int kCount>
struct alignas(alignment_of(kCount * sizeof(T))) Vec {
    static constexpr int size = kCount;
    T values[kCount];
    WB_CONSTEXPR T& operator[](int i) { return values[i]; }
    WB_CONSTEXPR const T& operator[](int i) const { return values[i]; }
};

// Raw bits, as wide loads deliver them.
template <int kCount>
using Words = Vec<u32, kCount>;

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
// The compiler's own vectors, which builtins take.
template <class T, int kCount>
using Native = T __attribute__((ext_vector_type(kCount)));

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
#if WB_NVIDIA && __CUDA_ARCH__ >= 900
WB_DEVICE void release_next_launch() { asm volatile("griddepcontrol.launch_dependents;"); }
WB_DEVICE void await_previous_launch() { asm volatile("griddepcontrol.wait;" ::: "memory"); }
#else
WB_DEVICE void release_next_launch() {}
WB_DEVICE void await_previous_launch() {}
#endif

}  // namespace wb
