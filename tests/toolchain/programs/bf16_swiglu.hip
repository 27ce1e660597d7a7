// bfloat16 pairs beside HIP's older type, with conversions on the host too.
#include <hip/hip_bf16.h>
#include <hip/hip_bfloat16.h>
#include <hip/hip_runtime.h>

#include <vector>

using bf16 = __hip_bfloat16;
using bf162 = __hip_bfloat162;

__global__ void swiglu(const bf162* gate, const bf162* up, hip_bfloat16* out, int pairs) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= pairs) return;
    float2 g = __bfloat1622float2(gate[i]);
    g = g / (1.0f + float2(expf(-g.x), expf(-g.y)));
    bf162 product = __hmul2(__float22bfloat162_rn(g), up[i]);
    out[2 * i] = hip_bfloat16(__low2float(product));
    out[2 * i + 1] = float(product.y);
}

int main() {
    std::vector<bf16> gate(64, __float2bfloat16(1.5f));
    bf162* device;
    hipMalloc(reinterpret_cast<void**>(&device), gate.size() * sizeof(bf16));
    swiglu<<<1, 32>>>(device, device, nullptr, 32);
    return __bfloat162float(gate[0]) != 1.5f;
}
