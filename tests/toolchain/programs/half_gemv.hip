// half2 arithmetic, a union for a wide load, and a shuffle of a packed pair.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

union Pack {
    uint4 raw;
    half2 pairs[4];
};

__global__ void gemv(const half* __restrict__ w, const half* __restrict__ x, half* y, int k, half bias) {
    half2 sum = __float2half2_rn(0.0f);
    for (int i = threadIdx.x * 8; i < k; i += 32 * 8) {
        Pack a, b;
        a.raw = *reinterpret_cast<const uint4*>(w + blockIdx.x * k + i);
        b.raw = *reinterpret_cast<const uint4*>(x + i);
#pragma unroll
        for (int j = 0; j < 4; ++j) sum = __hfma2(a.pairs[j], b.pairs[j], sum);
    }
    for (int mask = 16; mask > 0; mask >>= 1) sum += __shfl_xor(sum, mask, 32);
    half result = __hadd(__low2half(sum), sum.y) + bias;
    if (threadIdx.x == 0) y[blockIdx.x] = result > __float2half(0.f) ? result : (half)0;
}
