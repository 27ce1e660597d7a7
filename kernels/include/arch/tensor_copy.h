// Hopper's tensor copies (TMA): one instruction moves a box of an array to LDS, with zeros past the array's
// edges. Other chips have only the declarations, so that the kernels read the same everywhere.
#pragma once

#include "bulk_copy.h"

namespace wb {

// An array of four axes and the size of its boxes, as the driver encodes workbench.launch.TensorMap. A kernel takes it
// as a WB_IN_PLACE parameter.
struct alignas(64) TensorMap {
    u8 bytes[128];
};

// Of a box's first value.
struct Corner {
    u32 column, row, inner, outer;
};

#if WB_SM >= 900
// Closes a filling whose copies, still to be started, take so many bytes. By one thread, as is start_box().
WB_DEVICE void expect_bytes(Delivery<1>& delivery, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(lds_address(&delivery)), "r"(bytes)
                 : "memory");
}

template <Reuse kReuse = Reuse::cached, int kWaves>
WB_DEVICE void start_box(void* to, const TensorMap& map, Corner at, Delivery<kWaves>& delivery) {
#define WB_COPY(hint, policy)                                                                                       \
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes" hint                 \
                 " [%0], [%1, {%2, %3, %4, %5}], [%6]" policy ";" ::"r"(lds_address(to)),                           \
                 "l"(&map), "r"(at.column), "r"(at.row), "r"(at.inner), "r"(at.outer), "r"(lds_address(&delivery)), \
                 "l"(evict_first())                                                                                 \
                 : "memory")
    if constexpr (kReuse == Reuse::cached) WB_COPY("", "");
    if constexpr (kReuse == Reuse::streaming) WB_COPY(".L2::cache_hint", ", %7");
#undef WB_COPY
}

// A barrier that leaves out the loaders.
template <int kWaves>
WB_DEVICE void barrier_of_first() {
    asm volatile("bar.sync 1, %0;" ::"n"(kWaves * wave_size) : "memory");
}
#else
__device__ bool is_elected();
__device__ void expect_bytes(Delivery<1>& delivery, u32 bytes);
template <Reuse kReuse = Reuse::cached, int kWaves>
__device__ void start_box(void* to, const TensorMap& map, Corner at, Delivery<kWaves>& delivery);
template <int kWaves>
__device__ void barrier_of_first();
#endif

}  // namespace wb

// Before a kernel's parameter: its address is that of the argument itself, where the copy engine can read it.
#if WB_NVIDIA && !defined(WB_SIZES_ONLY)
#define WB_IN_PLACE const __grid_constant__
#else
#define WB_IN_PLACE const
#endif
