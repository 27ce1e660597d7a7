// Declares everything itself, in ways that would clash with any header that was forced in.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))

typedef unsigned long long size_t;
typedef _Float16 half;
struct float4 {
    float x, y, z, w;
};
struct dim3 {
    unsigned x;
};
__device__ inline float expf(float x) { return __builtin_amdgcn_exp2f(x * 1.442695f); }

extern "C" __global__ void exponentials(const half* x, float* y) {
    const dim3 threadIdx{__builtin_amdgcn_workitem_id_x()};
    y[threadIdx.x] = expf(x[threadIdx.x]);
}
