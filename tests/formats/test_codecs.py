import numpy as np
import pytest

from workbench import formats
from workbench.errors import InputError

DETERMINISTIC = ("q4_0", "q4_1", "q5_0", "q5_1", "q8_0", "mxfp4", *formats.ROCMFPX)
K_TYPES = ("q2_K", "q3_K", "q4_K", "q5_K", "q6_K")
IQ_TYPES = [name for name in formats.STANDARD if name.startswith("iq")]


@pytest.fixture
def golden(shared):
    return lambda name: np.load(shared("golden") / f"{name.lower()}.npz")


def round_trip(name, weights):
    return formats.get(name).dequantize(formats.get(name).quantize(weights))


def squared_error(values, source):
    return np.square(values.astype(np.float64) - source).sum(-1)


@pytest.mark.parametrize("name", formats.QUANTIZED)
def test_decodes_the_golden_blocks_bit_for_bit(name, golden):
    decoded = formats.get(name).dequantize(golden(name)["blocks"])
    np.testing.assert_array_equal(decoded.view(np.uint32), golden(name)["dequantized"].view(np.uint32))


@pytest.mark.parametrize("name", DETERMINISTIC)
def test_quantizes_to_the_golden_bytes(name, golden):
    np.testing.assert_array_equal(formats.get(name).quantize(golden(name)["source"]), golden(name)["blocks"])


@pytest.mark.parametrize("name", K_TYPES)
def test_k_quantizers_come_near_the_reference_search(name, golden):
    source = golden(name)["source"]
    ours, theirs = squared_error(round_trip(name, source), source), squared_error(golden(name)["dequantized"], source)
    assert (ours[:3] <= 1.5 * theirs[:3]).all()  # Gaussian, heavy-tailed and uniform weights
    assert (ours <= 4 * theirs).all()


@pytest.mark.parametrize("name", K_TYPES)
@pytest.mark.parametrize("sigma", [1e-3, 0.02, 30])
def test_k_quantizers_err_as_their_bits_allow(name, sigma):
    source = np.random.default_rng(0).normal(0, sigma, (4, 1024)).astype(np.float32)
    step = 4.5 * sigma / (2 ** int(name[1]) - 1)  # a group spans about 4.5 sigma
    assert squared_error(round_trip(name, source), source).sum() / source.size < 1.3 * step**2 / 12


@pytest.mark.parametrize("name", K_TYPES)
@pytest.mark.parametrize("value", [0, 0.75, -0.75])
def test_k_quantizers_keep_a_constant_block(name, value):
    np.testing.assert_allclose(round_trip(name, np.full(256, value)), value, rtol=2e-3)


@pytest.mark.parametrize(
    ("name", "weights", "block"),
    [
        ("q4_0", [-4, 1, *[0] * 14, 3.5], "0038 f08a" + "88" * 14),
        ("q4_0", [-0.0] * 32, "0080" + "88" * 16),
        ("q4_1", [-1, 14, *[0] * 14, 2], "003c 00bc 301f" + "11" * 14),
        ("q5_0", [-16, 15], "003c feffffff 000f" + "00" * 14),
        ("q5_1", [0, 31, 17], "003c 0000 06000000 000f01" + "00" * 13),
        ("q8_0", [127, -3, 1], "003c 7ffd01" + "00" * 29),
        ("mxfp4", [6, -0.5, 1.5], "7f 070903" + "00" * 13),
        ("q2_0_rocmfp2", [2, -1, 1, 0], "63" + "55" * 7 + "4000"),
        ("q3_0_rocmfpx", [0.5, -1, 2, 0, -0.5, 1, -2, 0.5], "f1503d" + "00" * 9 + "3800"),
        ("q4_0_rocmfp4", [10, -3, *[0] * 14, -5, 0.5], "f71b" + "00" * 14 + "4038"),
        ("q4_0_rocmfp4_fast", [10, -3, *[0] * 14, -6], "d70b" + "00" * 14 + "40"),
        ("q6_0_rocmfpx", [-32, 31, -1, 2], "e0170a" + "00" * 21 + "4000"),
        ("q8_0_rocmfpx", [127, -2], "7ffe" + "00" * 30 + "40"),
        ("f16", [1, -2], "003c 00c0" + "00" * 60),
        ("bf16", [1, -2], "803f 00c0" + "00" * 60),
        ("f32", [1], "0000803f" + "00" * 124),
    ],
)
def test_blocks_worked_out_from_the_layouts(name, weights, block):
    weights = np.pad(np.array(weights, np.float32), (0, 32 - len(weights)))
    assert formats.get(name).quantize(weights).tobytes() == bytes.fromhex(block)
    np.testing.assert_array_equal(round_trip(name, weights), weights)


@pytest.mark.parametrize("name", formats.ALL)
def test_random_blocks_are_finite_of_order_one_and_use_every_bit(name):
    format = formats.get(name)
    blocks = format.random_blocks(64, 2048, np.random.default_rng(1))
    weights = format.dequantize(blocks)
    assert weights.shape == (64, 2048) and weights.dtype == np.float32
    assert 0.5 < weights.std() < 1.5 and np.abs(weights).max() < 20
    if name in formats.QUANTIZED:
        # Only the bytes that hold a scale's exponent are kept from taking every value.
        seen = [len(np.unique(column)) for column in format.random_blocks(8192, format.block_values, 2).T]
        assert sum(count < 256 for count in seen) <= 2
        assert min(seen) > 1


def test_names_ids_and_sizes_agree_with_the_gguf_package():
    import gguf

    assert [len(each) for each in (formats.ALL, formats.STANDARD, formats.ROCMFPX)] == [29, 20, 6]
    for kind in gguf.GGMLQuantizationType:
        assert formats.TYPE_NAMES[kind].upper() == kind.name
    for format in map(formats.get, formats.FLOATS + formats.STANDARD):
        assert gguf.GGML_QUANT_SIZES[format.ggml_id] == (format.block_values, format.block_bytes)


def test_lookup_tables():
    assert formats.tables.get("iq2_xs").shape == (512, 8)
    assert formats.tables.get("IQ3_S").shape == (512, 4)
    assert np.unique(formats.tables.get("iq1_m")).tolist() == [-1, 0, 1]
    assert formats.tables.get("mxfp4")[:8].tolist() == [0, 1, 2, 3, 4, 6, 8, 12]
    assert formats.tables.get("iq4_xs")[[0, -1]].tolist() == [-127, 113]
    assert formats.tables.get("ksigns").tolist() == [v | v.bit_count() % 2 << 7 for v in range(128)]


def test_any_shape_order_and_real_dtype_gives_the_same_bytes():
    q4_k = formats.get(" Q4_k")
    weights = np.random.default_rng(0).normal(size=(2, 300, 512)).astype(np.float16)
    blocks = q4_k.quantize(weights.astype(np.float32))
    assert blocks.shape == (2, 300, 288)
    np.testing.assert_array_equal(q4_k.quantize(np.asfortranarray(weights)), blocks)
    np.testing.assert_array_equal(q4_k.quantize(weights[1, -1].tolist()), blocks[1, -1])
    np.testing.assert_array_equal(q4_k.dequantize(blocks[:, ::2].view(np.int8)), q4_k.dequantize(blocks)[:, ::2])
    assert q4_k.dequantize(q4_k.quantize(weights[0, :0])).shape == (0, 512)


@pytest.mark.parametrize("name", IQ_TYPES)
def test_iq_types_name_the_tool_that_quantizes_them(name):
    with pytest.raises(InputError, match=f"{name}.*llama-quantize"):
        formats.get(name).quantize(np.ones((1, 256), np.float32))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: formats.get("q4k"), "nearest: q4_K"),
        (lambda: formats.get("q4_K").quantize(np.ones((2, 288))), "k=288 .* q4_K's block of 256"),
        (lambda: formats.get("q8_0").quantize(np.full(32, np.nan)), "NaN"),
        (lambda: formats.get("q8_0").quantize(np.ones(32, complex)), "complex128"),
        (lambda: formats.get("q8_0").dequantize(np.ones(35, np.uint8)), "35 bytes"),
        (lambda: formats.get("q8_0").dequantize(np.ones(34)), "float64"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
