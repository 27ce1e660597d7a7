// __hip_bfloat16 and __hip_bfloat162.
#pragma once

#include "hip_runtime.h"

#ifndef __HIPCC_RTC__
#define __HIP_HALF __hip_bfloat16
#define __HIP_PAIR __hip_bfloat162
#define __HIP_RAW __hip_bfloat16_raw
#define __HIP_PAIR_RAW __hip_bfloat162_raw
#define __HIP_NATIVE __bf16
#define __HIP_NAME(before, after) before##bfloat16##after
#include "detail/sixteen_bits.h"

__HIP_ANYWHERE __hip_bfloat162 __bfloat162bfloat162(__hip_bfloat16 x) { return {x, x}; }
#endif
