// LDS atomics, byte vectors, a constant table, managed memory and streams.
#include <hip/hip_runtime.h>

#include <array>
#include <cstdio>
#include <cstring>

constexpr int kBins = 64;
__constant__ int luma[3] = {77, 150, 29};

__global__ void histogram(const uchar4* pixels, unsigned count, unsigned long long* bins) {
    __shared__ unsigned int local[kBins];
    if (threadIdx.x < kBins) local[threadIdx.x] = 0;
    __syncthreads();
    for (uint i = threadIdx.x + blockIdx.x * blockDim.x; i < count; i += blockDim.x * gridDim.x) {
        uchar4 p = pixels[i];
        atomicAdd(&local[min((__mul24(p.x, luma[0]) + p.y * luma[1] + p.z * luma[2]) >> 10, kBins - 1)], 1);
    }
    __syncthreads();
    if (threadIdx.x < kBins) atomicAdd(bins + threadIdx.x, local[threadIdx.x]);
}

int main() {
    uchar4* pixels;
    unsigned long long* bins;
    hipMallocManaged(&pixels, 4096 * sizeof *pixels);
    hipHostMalloc(&bins, kBins * sizeof *bins, hipHostMallocDefault);
    std::memset(bins, 0, kBins * sizeof *bins);
    std::array<int, 3> weights{54, 183, 19};
    hipMemcpyToSymbol(HIP_SYMBOL(luma), weights.data(), sizeof weights);
    hipStream_t stream;
    hipStreamCreateWithFlags(&stream, hipStreamNonBlocking);
    int blocks, threads;
    hipOccupancyMaxPotentialBlockSize(&blocks, &threads, histogram, 0, 0);
    hipLaunchKernelGGL(histogram, blocks, threads, 0, stream, pixels, 4096, bins);
    hipStreamSynchronize(stream);
    std::printf("%llu\n", bins[0]);
}
