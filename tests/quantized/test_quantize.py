"""quantize_q8_1 writes the bytes that ggml's HIP kernel does."""

import numpy as np
import pytest

import workbench as wb

BLOCK = np.dtype([("d", np.float16), ("s", np.float16), ("qs", np.int8, 32)])


def ggml_blocks(x):
    groups = x.reshape(-1, 32)
    d = np.abs(groups).max(axis=1) / np.float32(127)
    ratios = np.divide(groups, d[:, None], out=np.zeros_like(groups), where=d[:, None] != 0).astype(np.float64)
    sums = groups
    for half in (16, 8, 4, 2, 1):
        sums = sums[:, :half] + sums[:, half:]
    blocks = np.empty(len(groups), BLOCK)
    blocks["d"], blocks["s"], blocks["qs"] = d, sums[:, 0], np.trunc(ratios + np.copysign(0.5, ratios))
    return blocks.view(np.uint8).reshape(len(x), -1)


@pytest.mark.parametrize(("target", "threads"), [("gfx1030", 32), ("gfx1100", 96), ("gfx1201", 256)])
def test_bytes_equal_ggmls(target, threads):
    x = np.random.default_rng(0).standard_normal((5, 1120), np.float32)
    x[1] = 0
    x[2] = np.resize([127, 0.5, 1.5, 2.5, -0.5, -2.5, 126.5, -127], 1120)  # ties go away from zero
    x[3] *= 1e-7
    x[4, ::32] = 3000  # outliers, and large terms that cancel only in ggml's order
    x[4, 16::32] = -3000
    np.testing.assert_array_equal(wb.kernel("quantize_q8_1")(x, target=target, threads=threads), ggml_blocks(x))
