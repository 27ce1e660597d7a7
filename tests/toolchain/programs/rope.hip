// A struct by value, a 2-D grid, and angles far beyond the range of the hardware's sine.
#include "hip/hip_runtime.h"

struct RopeParams {
    int head_dim;
    float theta;
};

namespace {

__global__ void rope(float2* x, const int* positions, RopeParams p) {
    const int pair = threadIdx.x, token = blockIdx.y, head = blockIdx.x;
    const float frequency = powf(p.theta, -2.0f * pair / p.head_dim);
    float s, c;
    sincosf(positions[token] * frequency, &s, &c);
    float2& v = x[(token * gridDim.x + head) * blockDim.x + pair];
    v = make_float2(v.x * c - v.y * s, v.x * s + v.y * c);
}

}  // namespace

void apply_rope(float* x, const int* positions, int heads, int tokens) {
    rope<<<dim3(heads, tokens), 32>>>(reinterpret_cast<float2*>(x), positions, {64, 10000.f});
}
