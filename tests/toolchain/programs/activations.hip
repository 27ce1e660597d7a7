// Kernels alone, with the stray double constants that real sources have.
#include <hip/hip_runtime.h>
#include <math.h>

__device__ float gelu_tanh(float x) { return 0.5 * x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)))); }
__device__ float gelu_erf(float x) { return 0.5f * x * (1.0f + erff(x * (float)M_SQRT1_2)); }
__device__ float silu(float x) { return __fdividef(x, 1.0f + __expf(-x)); }
__device__ float softplus(float x) { return x > 20 ? x : log1pf(expf(x)); }

extern "C" __global__ void activations(const float* x, float4* y, size_t n) {
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        y[i] = make_float4(gelu_tanh(x[i]), gelu_erf(x[i]), silu(x[i]), softplus(x[i]));
}
