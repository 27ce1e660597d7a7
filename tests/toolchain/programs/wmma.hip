// One 16 x 16 x 16 product with each generation's WMMA builtin, and without one on RDNA2.
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>

typedef _Float16 half16 __attribute__((ext_vector_type(16)));
typedef _Float16 half8 __attribute__((ext_vector_type(8)));
typedef float float8 __attribute__((ext_vector_type(8)));

__global__ void wmma_matmul(const __half* a, const __half* b, __half* c) {
    const int lane = threadIdx.x % 16, upper = threadIdx.x / 16;
    float8 sums = {};
#if defined(__GFX12__)
    half8 a_frag, b_frag;
    for (int i = 0; i < 8; ++i) {
        a_frag[i] = a[16 * lane + 8 * upper + i];
        b_frag[i] = b[16 * (8 * upper + i) + lane];
    }
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12(a_frag, b_frag, sums);
    for (int i = 0; i < 8; ++i) c[16 * (8 * upper + i) + lane] = sums[i];
#else
    half16 a_frag, b_frag;
    for (int i = 0; i < 16; ++i) {
        a_frag[i] = a[16 * lane + i];
        b_frag[i] = b[16 * i + lane];
    }
#if defined(__GFX11__)
    sums = __builtin_amdgcn_wmma_f32_16x16x16_f16_w32(a_frag, b_frag, sums);
#else
    for (int i = 0; i < 8; ++i)
        for (int k = 0; k < 16; ++k) sums[i] += __half2float(a[16 * (2 * i + upper) + k]) * b_frag[k];
#endif
    for (int i = 0; i < 8; ++i) c[16 * (2 * i + upper) + lane] = sums[i];
#endif
}

int main() {
    __half a[256] = {}, *device;
    for (int i = 0; i < 256; ++i) a[i] = (__half)1.f;
    hipMalloc(&device, 3 * sizeof a);
    hipMemcpy(device, a, sizeof a, hipMemcpyHostToDevice);
    wmma_matmul<<<dim3(1), dim3(32, 1, 1), 0, 0>>>(device, device + 256, device + 512);
    printf("%f\n", (float)a[0]);
}
