"""The vectorised codecs against a weight-by-weight reading of the layout, and a search of every scale."""

import ml_dtypes
import numpy as np
import pytest

from workbench import formats

FP4 = [0, 1, 2, 3, 4, 6, 8, 10]
LEVELS = {
    "q2_0_rocmfp2": [-1, 0, 1, 2],
    "q3_0_rocmfpx": [0, 1, 2, 4, 0, -1, -2, -4],
    "q4_0_rocmfp4": FP4 + [-level for level in FP4],
    "q4_0_rocmfp4_fast": FP4 + [-level for level in FP4],
    "q6_0_rocmfpx": [code if code < 32 else 32 - code or -32 for code in range(64)],
    "q8_0_rocmfpx": [*range(128), *range(-128, 0)],
}


def scale(byte):
    return np.float32(np.uint8(byte).view(ml_dtypes.float8_e4m3fn)) / 2 if byte < 0x7F else np.float32(0)


def decode_block(name, block):
    bits = len(LEVELS[name]).bit_length() - 1
    stream, scales = int.from_bytes(block[: 4 * bits], "little"), block[4 * bits :]
    for i in range(32):
        place = 2 * (i % 16) + i // 16 if bits == 4 else i
        yield np.float32(LEVELS[name][stream >> place * bits & (1 << bits) - 1]) * scale(scales[i * len(scales) // 32])


@pytest.mark.parametrize("name", formats.ROCMFPX)
def test_any_bytes_decode_bit_for_bit(name):
    format = formats.get(name)
    blocks = np.random.default_rng(0).integers(0, 256, (256, format.block_bytes), np.uint8)
    blocks[:, -1] = np.arange(256)
    expected = np.array([list(decode_block(name, block.tobytes())) for block in blocks])
    np.testing.assert_array_equal(format.dequantize(blocks).view(np.uint32), expected.view(np.uint32))


@pytest.mark.parametrize("name", formats.ROCMFPX)
def test_random_blocks_have_valid_scales_down_to_the_subnormal_ones(name):
    scale_bytes = formats.get(name).random_blocks(8192, 32, 0)[:, -1]
    assert scale_bytes.max() <= 0x7E and set(range(8)) <= set(scale_bytes.tolist())


@pytest.mark.parametrize("name", ["q2_0_rocmfp2", "q3_0_rocmfpx", "q4_0_rocmfp4", "q4_0_rocmfp4_fast"])
def test_the_pruned_search_finds_the_best_of_all_scales(name):
    format, rng = formats.get(name), np.random.default_rng(0)
    weights = (rng.standard_t(3, (400, 32)) * 10 ** rng.uniform(-4, 3, (400, 1))).astype(np.float32)
    groups = weights.reshape(400 * format.scales_per_block, -1).astype(np.float64)
    grids = [np.array(LEVELS[name]) * float(scale(byte)) for byte in range(1, 127)]
    least = np.min([np.square(groups[..., None] - grid).min(-1).sum(-1) for grid in grids], axis=0)
    found = np.square(format.dequantize(format.quantize(weights)).reshape(groups.shape) - groups).sum(-1)
    np.testing.assert_allclose(found, least, rtol=1e-5)


@pytest.mark.parametrize("name", formats.ROCMFPX)
def test_non_finite_weights_count_as_zero(name):
    clean = np.linspace(-1, 1, 32, dtype=np.float32)
    spoiled = clean.copy()
    clean[[0, 5, 20]], spoiled[[0, 5, 20]] = 0, [np.nan, np.inf, -np.inf]
    np.testing.assert_array_equal(formats.get(name).quantize(spoiled), formats.get(name).quantize(clean))
