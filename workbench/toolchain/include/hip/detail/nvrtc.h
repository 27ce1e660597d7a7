// HIP's spellings of what NVRTC has built in, so that one source can be measured on an NVIDIA GPU too.
#pragma once

#include "qualifiers.h"
#include "rtc_standard.h"

#define __shfl(...) __shfl_sync(~0u, __VA_ARGS__)
#define __shfl_up(...) __shfl_up_sync(~0u, __VA_ARGS__)
#define __shfl_down(...) __shfl_down_sync(~0u, __VA_ARGS__)
#define __shfl_xor(...) __shfl_xor_sync(~0u, __VA_ARGS__)
#define __ballot(predicate) __ballot_sync(__activemask(), predicate)
#define __any(predicate) __any_sync(__activemask(), predicate)
#define __all(predicate) __all_sync(__activemask(), predicate)
#define unsafeAtomicAdd atomicAdd

__HIP_DEVICE unsigned __lane_id() {
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

namespace __hip {

// Stand-ins for clang's _Float16 and __bf16. Arithmetic goes through float, which rounds + - * / the same.
template <bool brain>
struct Float16 {
    unsigned short bits;
    Float16() = default;
    __HIP_DEVICE Float16(float value) {
        if constexpr (brain) {
            asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        } else {
            asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
        }
    }
    __HIP_DEVICE operator float() const {
        float value = __uint_as_float(unsigned(bits) << 16);
        if constexpr (!brain) asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
        return value;
    }
};

}  // namespace __hip

using _Float16 = __hip::Float16<false>;
using __bf16 = __hip::Float16<true>;
