// Changes of kinds that have slowed llama.cpp down, in miniature. -DREGRESSED makes them:
//
//     workbench diff kernels/examples/regressions.hip --new-flags=-DREGRESSED --target all

#include <hip/hip_runtime.h>

#ifdef REGRESSED
constexpr bool regressed = true;
#else
constexpr bool regressed = false;
#endif

// The guard that names one chip, where it means all of RDNA2.
#if defined(__gfx1030__) || (defined(__GFX10__) && !defined(REGRESSED))
#define HAS_SDOT4
#endif

__device__ inline int dot4(int a, int b, int sum) {
#if defined(HAS_SDOT4)
    return __builtin_amdgcn_sdot4(a, b, sum, false);
#elif defined(__GFX11__) || defined(__GFX12__)
    return __builtin_amdgcn_sudot4(true, a, true, b, sum, false);
#else
    const char4 x = __builtin_bit_cast(char4, a), y = __builtin_bit_cast(char4, b);
    return sum + x.x * y.x + x.y * y.y + x.z * y.z + x.w * y.w;
#endif
}

__global__ __launch_bounds__(64) void dot_rows(const int* weights, const int* x, int* y, int words) {
    int sum = 0;
    for (int i = threadIdx.x; i < words; i += 64) {
        sum = dot4(weights[blockIdx.x * words + i] & 0x0f0f0f0f, x[i], sum);
    }
    y[blockIdx.x * 64 + threadIdx.x] = sum;
}

// The tile of sums outgrows the 256 registers that a wave can address.
__global__ __launch_bounds__(128) void outer_products(const float* a, const float* b, float* c, int depth) {
    constexpr int ROWS = regressed ? 32 : 8, COLUMNS = 8;
    float sums[ROWS][COLUMNS] = {};
    for (int k = threadIdx.x; k < depth; k += 128) {
#pragma unroll
        for (int i = 0; i < ROWS * COLUMNS; ++i) {
            sums[i / COLUMNS][i % COLUMNS] += a[k * ROWS + i / COLUMNS] * b[k * COLUMNS + i % COLUMNS];
        }
    }
#pragma unroll
    for (int i = 0; i < ROWS * COLUMNS; ++i) c[i * 128 + threadIdx.x] = sums[i / COLUMNS][i % COLUMNS];
}

// A lane's four values are no longer neighbours, so one 16-byte load becomes four.
__global__ __launch_bounds__(256) void sum_rows(const float* x, float* y, int length) {
    constexpr int APART = regressed ? 256 : 1;
    float sum = 0;
    for (int i = threadIdx.x * (regressed ? 1 : 4); i < length; i += 1024) {
        const float* mine = x + blockIdx.x * length + i;
        sum += mine[0] + mine[APART] + mine[2 * APART] + mine[3 * APART];
    }
    y[blockIdx.x * 256 + threadIdx.x] = sum;
}

// Untouched, though the code before it grows and moves it away from its table.
__constant__ float levels[4] = {-1.0f, -0.25f, 0.25f, 1.0f};

__global__ __launch_bounds__(256) void look_up(const int* codes, float* y) {
    y[threadIdx.x] = levels[codes[threadIdx.x] & 3];
}
