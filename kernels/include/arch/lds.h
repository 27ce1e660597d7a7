// A workgroup's LDS: how much there is, and how a kernel gets its share.
#pragma once

#include "../types.h"

namespace wb {

// The launch's own LDS (Launch.lds_bytes). NVIDIA needs it for more than 48 KiB.
WB_DEVICE u8* dynamic_lds() {
    extern __shared__ __attribute__((aligned(WB_NVIDIA ? 1024 : 16))) u8 wb_dynamic_lds[];
    return wb_dynamic_lds;
}

// workgroup_lds<T>() is the workgroup's LDS, laid out as a T. Where `lds_is_launched`, Launch.lds_bytes must hold it.
// A few more `__shared__` words beside it, such as last_to_arrive's, take `flag_lds_bytes`.
#if WB_NVIDIA
constexpr bool lds_is_launched = true;
constexpr u32 lds_kib = WB_SM == 900 || WB_SM == 1000 ? 227 : WB_SM == 800 ? 163 : 99;
constexpr u32 lds_capacity = lds_kib * 1024;
constexpr u32 flag_lds_bytes = 1024;  // the alignment of what follows them

template <class T>
WB_DEVICE T& workgroup_lds() {
    return *reinterpret_cast<T*>(dynamic_lds());
}

WB_DEVICE u32 lds_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }
#else
constexpr bool lds_is_launched = false;
constexpr u32 lds_capacity = 64 * 1024;
constexpr u32 flag_lds_bytes = 4;

template <class T>
WB_DEVICE T& workgroup_lds() {
    __shared__ T lds;
    return lds;
}

WB_DEVICE u32 lds_address(const void* pointer) { return u32(u64(pointer)); }
#endif

// In bytes. workbench/catalog/builtin/lds.py reads it from the compiled code.
struct LdsNeed {
    u32 launched, total, capacity;
};

}  // namespace wb

// WB_NEEDS_LDS(T, more_bytes) states that a file's kernel takes workgroup_lds<T>(), and so much beside it. A build that
// does not fit stops there. The host finds the figures in a build with WB_SIZES_ONLY, and wherever a launch needs them.
#if WB_NVIDIA || defined(WB_SIZES_ONLY)
#define WB_TELL_HOST extern "C" __device__ const
#else
#define WB_TELL_HOST constexpr
#endif
#ifdef WB_SIZES_ONLY
#define WB_LDS_LIMIT ~0u
#else
#define WB_LDS_LIMIT wb::lds_capacity
#endif
#define WB_NEEDS_LDS(T, more_bytes)                                                                    \
    WB_TELL_HOST wb::LdsNeed wb_lds_need = {wb::lds_is_launched * sizeof(T), sizeof(T) + (more_bytes), \
                                            wb::lds_capacity};                                         \
    static_assert(sizeof(T) + (more_bytes) <= WB_LDS_LIMIT, "the tiles do not fit a workgroup's LDS")
