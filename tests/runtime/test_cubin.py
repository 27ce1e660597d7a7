import pickle

import pytest

from workbench import toolchain

SOURCE = """
struct Triple { int values[3]; };
__device__ __noinline__ float twice(float x) { return 2 * x; }
extern "C" __global__ __launch_bounds__(128) void mixed(float* out, int n, Triple triple, char c, double d) {
    __shared__ float tile[100];
    float indexed[500];
    for (int i = 0; i < 500; ++i) indexed[i] = out[i];
    tile[threadIdx.x] = indexed[n];
    __syncthreads();
    *out = twice(tile[n]) + triple.values[1] + c + d;
}
struct Large { char bytes[5000]; };
extern "C" __global__ void large(Large value, int* out) { *out = value.bytes[4000]; }
"""


@pytest.mark.parametrize("target", ["sm_80", "sm_90"])
def test_a_cubin_gives_its_kernels_arguments_and_resources(target):
    pytest.importorskip("cuda.bindings")
    code = pickle.loads(pickle.dumps(toolchain.compile_text(SOURCE, target)))
    assert code.target == target
    assert code.compiler.startswith("NVRTC ")
    assert sorted(kernel.name for kernel in code.kernels) == ["large", "mixed"]
    mixed = code.kernel("mixed")
    assert [(each.offset, each.size) for each in mixed.arguments] == [(0, 8), (8, 4), (12, 12), (24, 1), (32, 8)]
    assert (mixed.lds_bytes, mixed.max_workgroup_size, mixed.kernarg_bytes) == (400, 128, 40)
    assert mixed.scratch_bytes >= 2000
    assert 8 <= mixed.vgprs <= 255
    assert [(each.offset, each.size) for each in code.kernel("large").arguments] == [(0, 5000), (5000, 8)]
