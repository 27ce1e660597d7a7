#pragma once

#define HIP_INF_F __builtin_bit_cast(float, 0x7f800000)
#define HIP_NAN_F __builtin_bit_cast(float, 0x7fffffff)
#define HIP_MAX_NORMAL_F 0x1.fffffep127f
#define HIP_PI_F 3.141592654f
#define HIP_L2E_F 1.442695041f
#define HIP_LN2_F 0.693147181f
#define HIP_SQRT_HALF_F 0.707106781f
#define HIP_SQRT_TWO_F 1.414213562f
#define HIP_SQRT_2OPI_F 0.797884561f
