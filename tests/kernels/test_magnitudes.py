"""Activations far outside f16's range give results as good as those around 1, row by row."""

import numpy as np
import pytest

import workbench as wb
from workbench import formats
from workbench.ops.rounding import rounded

MAGNITUDES = np.array([1, 1e-8, 1e6, 1e-30, 1e25, 0, 3e-5, 7e4, 1e-3], np.float32)[:, None]
M, K, EXPERTS = 70, 1280, 3
F16_NMSE, BF16_NMSE, Q8_NMSE = 1e-6, 1e-5, 1e-4  # a few times what each gives around 1

# Kernel, type, settings, limit and the target to emulate.
THROUGH_F16 = [
    ("mmf", "f16", {}, F16_NMSE, "gfx1030"),
    ("mmf", "f16", {}, F16_NMSE, "gfx1100"),
    ("mmf", "f16", {"tile_m": 32, "tile_k": 256, "split_k": 2}, F16_NMSE, "gfx1201"),
    ("mmf", "f16", {"sums": "f16"}, 1e-4, "gfx1201"),
    ("mmf_ids", "f16", {}, F16_NMSE, "gfx1151"),
    ("gemm", "f16", {"preconvert": False}, F16_NMSE, "gfx1201"),
    ("gemm", "f16", {"preconvert": True}, F16_NMSE, "gfx1100"),
    ("mmqf", "q4_K", {}, F16_NMSE, "gfx1201"),
    ("mmqf", "iq2_xs", {}, F16_NMSE, "gfx1030"),
    ("mmqf_ids", "q4_0", {}, F16_NMSE, "gfx1151"),
    ("dequantize_gemm", "q8_0", {}, F16_NMSE, "gfx1201"),
]
OTHERS = [
    ("mmvf", "f16", {}, 1e-12, "gfx1030"),
    ("mmf", "bf16", {}, BF16_NMSE, "gfx1151"),
    ("mmvq", "q4_1", {}, Q8_NMSE, "gfx1030"),
    ("mmq", "q4_K", {}, Q8_NMSE, "gfx1100"),
    ("mmvq_ids", "q8_0", {}, Q8_NMSE, "gfx1201"),
    ("mmq_ids", "q5_1", {}, Q8_NMSE, "gfx1201"),
]


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def assert_each_row_within(limit, got, exact):
    errors, powers = (np.square(each).sum(-1) for each in (got - exact, exact))
    assert (errors <= limit * powers).all(), errors / np.where(powers, powers, 1)


def check_product(name, type, x, limit, **keywords):
    format, experts = formats.get(type), EXPERTS if name.endswith("_ids") else 1
    blocks = format.random_blocks(experts * M, x.shape[1], np.random.default_rng(0))
    exact = x.astype(np.float64) @ format.dequantize(blocks).astype(np.float64).T
    operands = blocks, x
    if experts > 1:
        ids = (np.arange(len(x))[:, None] + np.arange(2)) % experts
        operands = blocks.reshape(experts, M, -1), x, ids
        exact = np.take_along_axis(exact.reshape(len(x), experts, M), ids[..., None], 1)
    assert_each_row_within(limit, wb.kernel(name)(*operands, type=type, **keywords), exact)


@pytest.mark.parametrize(("name", "type", "settings", "limit", "target"), THROUGH_F16 + OTHERS)
def test_rows_of_any_magnitude_in_one_batch(on, name, type, settings, limit, target):
    check_product(name, type, normal(len(MAGNITUDES), K) * MAGNITUDES, limit, **settings, **on(target))


@pytest.mark.parametrize(("name", "type", "settings", "limit", "target"), THROUGH_F16)
def test_rows_whose_start_says_nothing_of_the_rest(on, name, type, settings, limit, target):
    x = normal(len(MAGNITUDES), K)
    x[0, -1] = 3e7
    x[1, :1024], x[2, :1024] = 0, 0
    x[2] *= 1e-12
    x[3] *= np.geomspace(1e-20, 1e20, K)
    x[4] *= np.geomspace(1e20, 1e-20, K)
    check_product(name, type, x, 4 * limit, **settings, **on(target))  # few values carry such a row


@pytest.mark.parametrize(
    ("name", "type", "settings", "n"),
    [
        ("mmqf", "q4_K", {"split_k": 1}, 6),
        ("mmqf", "q8_0", {"split_k": 3, "tile_n": 48, "tile_k": 256, "wgmma": False}, 54),
        ("mmqf", "q4_0", {}, 132),
        ("gemm", "f16", {"preconvert": True, "tile_n": 16}, 6),
    ],
)
def test_long_rows_whose_magnitude_changes_along_k(on, name, type, settings, n):
    """Past what a converting workgroup holds in registers, and over many of mmqf's blocks."""
    x = normal(n, 16896)
    x[0::6, -300:] *= 1e7
    x[1::6, 2048:] = 0
    x[2::6, :4096], x[2::6, 8192:] = 0, 0
    x[3::6] *= np.geomspace(1e30, 1e-30, x.shape[1])
    x[4::6] *= np.exp2(np.random.default_rng(0).integers(-3, 3, x[4::6, ::512].shape)).repeat(512, 1)
    x[5::6] *= 1e-9
    check_product(name, type, x, F16_NMSE, **settings, **on("gfx1201"))


@pytest.mark.parametrize(("name", "settings"), [("mmf", {}), ("gemm", {"preconvert": True})])
def test_an_infinity_or_a_nan_stays_in_its_row(on, name, settings):
    x = np.full((len(MAGNITUDES), K), 2.0**-40, np.float32)
    x[1, 700], x[2, 0] = -np.inf, np.nan
    y = wb.kernel(name)(np.ones((M, K), np.float16), x, **settings, **on("gfx1100"))
    np.testing.assert_array_equal(y, np.broadcast_to(x.sum(1, keepdims=True), y.shape))


@pytest.mark.parametrize(
    ("form", "size", "target"), [("wmma", 256, "gfx1201"), ("tile", 64, "gfx1030"), ("vector", 128, "gfx1100")]
)
def test_queries_of_any_magnitude(on, form, size, target):
    """Large queries meet small keys, and small ones large keys, where the softmax depends on both."""
    q = normal(2, len(MAGNITUDES), size) * MAGNITUDES
    k = (normal(2, 50, size) * np.array([1e-5, 1e4])[:, None, None]).astype(np.float16)
    v = normal(2, 50, size)[::-1].astype(np.float16)
    scores = (
        rounded(q, "f32" if form == "vector" else "scaled_f16") @ k.astype(np.float64).swapaxes(1, 2) / np.sqrt(size)
    )
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    got = wb.kernel("flash_attn")(q, k, v, form=form, **on(target))
    assert_each_row_within(F16_NMSE, got.swapaxes(0, 1), weights @ v / weights.sum(-1, keepdims=True))


def test_the_references_rounding_keeps_11_bits_at_any_magnitude():
    x = np.array([1 + 2**-11, 1 + 3 * 2**-11, -(2 - 2**-12), 0])
    for scale in (1, 2.0**-100, 2.0**100):
        got = rounded((x * scale).astype(np.float32), "scaled_f16")
        np.testing.assert_array_equal(got, np.array([1, 1 + 2**-9, -2, 0]) * scale)
