// A block quantizer in llama.cpp's manner: a packed struct, std:: maths in device code, and memcpy for type punning.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdint>

struct block_q8 {
    half d;
    int8_t qs[32];
};
static_assert(sizeof(block_q8) == 34, "wrong block size");

__global__ void quantize(const float* x, block_q8* y) {
    const int i = blockDim.x * blockIdx.x + threadIdx.x;
    float amax = std::abs(x[i]);
    for (int mask = 16; mask; mask >>= 1) amax = std::fmax(amax, __shfl_xor(amax, mask, 32));
    const float d = amax / 127;
    const int8_t q = amax == 0.0f || std::isnan(d) ? 0 : std::clamp<int>(std::round(x[i] / d), -127, 127);
    memcpy(&y[i / 32].qs[i % 32], &q, sizeof q);
    if (i % 32 == 0) y[i / 32].d = d;
}
