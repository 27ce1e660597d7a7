// One template over three element types, with dynamic LDS and hipLaunchKernelGGL.
#include <hip/hip_bf16.h>
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdint>
#include <type_traits>

template <typename T>
__device__ inline float to_float(T x) {
    if constexpr (std::is_same_v<T, __half>)
        return __half2float(x);
    else if constexpr (std::is_same_v<T, __hip_bfloat16>)
        return __bfloat162float(x);
    else
        return x;
}

template <typename T, int kThreads>
static __global__ void rms_norm(const T* x, const T* weight, T* y, int64_t cols, float eps) {
    extern __shared__ float sums[];
    assert(blockDim.x == kThreads);
    const uint32_t tid = hipThreadIdx_x;
    float sum = 0.f;
    for (int64_t i = tid; i < cols; i += kThreads) sum += powf(to_float(x[hipBlockIdx_x * cols + i]), 2.f);
    sums[tid] = sum;
    __syncthreads();
    for (int stride = kThreads / 2; stride; stride /= 2) {
        if (tid < stride) sums[tid] += sums[tid + stride];
        __syncthreads();
    }
    const float scale = rsqrtf(sums[0] / cols + eps);
    for (int64_t i = tid; i < cols; i += kThreads)
        y[blockIdx.x * cols + i] = static_cast<T>((float)x[blockIdx.x * cols + i] * scale) * weight[i];
}

template <typename T>
void launch(const T* x, const T* weight, T* y, int rows, int cols, hipStream_t stream) {
    hipLaunchKernelGGL(HIP_KERNEL_NAME(rms_norm<T, 64>), dim3(rows), dim3(64), 64 * sizeof(float), stream, x, weight, y,
                       cols, 1e-5f);
}

template void launch(const float*, const float*, float*, int, int, hipStream_t);
template void launch(const half*, const half*, half*, int, int, hipStream_t);
template void launch(const __hip_bfloat16*, const __hip_bfloat16*, __hip_bfloat16*, int, int, hipStream_t);
