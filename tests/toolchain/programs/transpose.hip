// A tutorial's transpose: C headers, an error-check macro, events, and a triple-chevron launch.
#include <hip/hip_runtime.h>
#include <stdio.h>
#include <stdlib.h>

#define N 96
#define TILE 32
#ifndef PAD
#define PAD 1
#endif

#define HIP_CHECK(call)                                                                 \
    do {                                                                                \
        hipError_t err = call;                                                          \
        if (err != hipSuccess) {                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, hipGetErrorString(err)); \
            exit(EXIT_FAILURE);                                                         \
        }                                                                               \
    } while (0)

__global__ void transpose(const float* __restrict__ in, float* __restrict__ out, int n) {
    __shared__ float tile[TILE][TILE + PAD];
    int x = blockIdx.x * TILE + threadIdx.x, y = blockIdx.y * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += blockDim.y)
        if (x < n && y + j < n) tile[threadIdx.y + j][threadIdx.x] = in[(y + j) * n + x];
    __syncthreads();
    x = blockIdx.y * TILE + threadIdx.x;
    y = blockIdx.x * TILE + threadIdx.y;
    for (int j = 0; j < TILE; j += blockDim.y)
        if (x < n && y + j < n) out[(y + j) * n + x] = tile[threadIdx.x][threadIdx.y + j];
}

int main(int argc, char** argv) {
    hipDeviceProp_t props;
    HIP_CHECK(hipGetDeviceProperties(&props, 0));
    printf("%s (%s), %d CUs\n", props.name, props.gcnArchName, props.multiProcessorCount);
    size_t bytes = N * N * sizeof(float);
    float *host = (float*)malloc(bytes), *in, *out;
    for (int i = 0; i < N * N; i++) host[i] = rand() / (float)RAND_MAX;
    HIP_CHECK(hipMalloc((void**)&in, bytes));
    HIP_CHECK(hipMalloc(&out, bytes));
    HIP_CHECK(hipMemcpy(in, host, bytes, hipMemcpyHostToDevice));
    hipEvent_t start, stop;
    hipEventCreate(&start);
    hipEventCreate(&stop);
    hipEventRecord(start);
    transpose<<<dim3(N / TILE, N / TILE), dim3(TILE, 8)>>>(in, out, N);
    HIP_CHECK(hipGetLastError());
    hipEventRecord(stop, 0);
    hipEventSynchronize(stop);
    float ms;
    hipEventElapsedTime(&ms, start, stop);
    printf("%.1f GB/s\n", 2 * bytes / ms / 1e6);
    hipFree(in);
    hipFree(out);
    free(host);
}
