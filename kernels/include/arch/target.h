// Which generation this is, and how its compiler spells a kernel.
//
// Only the headers in this folder test these macros, name a builtin or hold assembly. All others ask for a capability,
// such as has_async_copy, or call a function that every chip has.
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

// NVIDIA's compute capability, as in 900. nvcc's pass over the host code has none, and is told WB_HOST_SM.
#if defined(__CUDA_ARCH__)
#define WB_SM __CUDA_ARCH__
#elif defined(WB_HOST_SM)
#define WB_SM WB_HOST_SM
#else
#define WB_SM 0
#endif

#if WB_NVIDIA
#define WB_DEVICE __device__ __forceinline__
#define WB_CONSTEXPR __host__ __device__ constexpr
#define WB_GLOBAL(threads) __global__ __launch_bounds__(threads)
#define WB_GLOBAL_RESIDENT(threads, workgroups) __global__ __launch_bounds__(threads, workgroups)
#else
#ifndef __shared__
#define __shared__ __attribute__((shared))
#endif
#ifndef __device__
#define __device__ __attribute__((device))
#endif
#define WB_DEVICE __attribute__((device, always_inline)) inline
#define WB_CONSTEXPR __attribute__((host, device, always_inline)) constexpr
#define WB_GLOBAL(threads) __attribute__((global, amdgpu_flat_work_group_size(threads, threads)))
#define WB_GLOBAL_RESIDENT(threads, workgroups) \
    WB_GLOBAL(threads) __attribute__((amdgpu_waves_per_eu(((threads) * (workgroups) + 63) / 64)))
#endif

#define WB_KERNEL(threads) extern "C" WB_GLOBAL(threads)
// Caps the registers so that this many workgroups fit a compute unit (an SM, or a CU of two SIMDs).
#define WB_KERNEL_RESIDENT(threads, workgroups) extern "C" WB_GLOBAL_RESIDENT(threads, workgroups)

#define WB_UNROLL _Pragma("unroll")
#define WB_NO_UNROLL _Pragma("unroll 1")

// A build that is only asked for its sizes (lds.h) makes each kernel a template that nothing uses, and so has no code.
#ifdef WB_SIZES_ONLY
#undef WB_KERNEL
#undef WB_KERNEL_RESIDENT
#define WB_KERNEL(threads) \
    template <int = 0>     \
    WB_DEVICE
#define WB_KERNEL_RESIDENT(threads, workgroups) WB_KERNEL(threads)
#endif
