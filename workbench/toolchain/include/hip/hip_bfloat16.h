// HIP's older bfloat16 type.
#pragma once

#include "hip_bf16.h"

#ifndef __HIPCC_RTC__
struct hip_bfloat16 {
    unsigned short data;

    hip_bfloat16() = default;
    __HIP_ANYWHERE explicit hip_bfloat16(float value) : data(__bfloat16_as_ushort(value)) {}
    __HIP_ANYWHERE hip_bfloat16& operator=(float value) { return *this = hip_bfloat16(value); }
    __HIP_ANYWHERE operator float() const { return __ushort_as_bfloat16(data); }
    __HIP_ANYWHERE static hip_bfloat16 round_to_bfloat16(float value) { return hip_bfloat16(value); }
};

#define __HIP_OPERATOR(op)                                                                                       \
    __HIP_ANYWHERE hip_bfloat16 operator op(hip_bfloat16 a, hip_bfloat16 b) { return a = float(a) op float(b); } \
    __HIP_ANYWHERE hip_bfloat16& operator op## = (hip_bfloat16 & a, hip_bfloat16 b) { return a = a op b; }
__HIP_OPERATOR(+)
__HIP_OPERATOR(-)
__HIP_OPERATOR(*)
__HIP_OPERATOR(/)
#undef __HIP_OPERATOR
#endif
