"""References are checked against plain loops over the very bytes that a kernel is given."""

import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import pytest
from threadpoolctl import ThreadpoolController

from workbench import formats
from workbench.errors import InputError
from workbench.ops import Dequantize, FlashAttn, MulMat, MulMatId, QuantizeActivations
from workbench.ops.memo import Memo
from workbench.ops.rounding import Q8_1_BLOCK, rounded

SMALL = [
    MulMat("q4_K", 5, 3, 512),
    MulMat("f16", 5, 3, 7, bs=(2, 3), nr=(2, 1), per=(0, 2, 1, 3)),
    MulMatId("q4_0", 6, 5, 64, 8, 2),
    FlashAttn(m=70, n=3, k=64, heads=2, group=2),
    Dequantize("iq2_xs", 3, 256),
    QuantizeActivations(2, 64),
]


def row_at(array, strides, index, size):
    start = np.dot(strides, index)
    return array.reshape(-1).view(np.uint8)[start : start + size]


@pytest.mark.parametrize("type", ["f16", "q8_0"])
@pytest.mark.parametrize("per", [(0, 1, 2, 3), (0, 2, 1, 3), (0, 1, 3, 2), (0, 3, 2, 1), (0, 2, 3, 1)])
@pytest.mark.parametrize("k_v", [0, 96])
def test_mul_mat_follows_its_strides(type, per, k_v):
    problem = MulMat(type, 5, 4, 64, bs=(3, 2), nr=(2, 3), per=per, k_v=k_v)
    inputs, expected = problem.inputs(), problem.new_output().astype(np.float64)
    assert expected.shape == (6, 6, 4, 5)
    for b3, b2, column, row in np.ndindex(expected.shape):
        w = row_at(inputs["weights"], problem.weight_strides, (row, b2 // 2, b3 // 3), problem.format.row_bytes(64))
        x = row_at(inputs["activations"], problem.activation_strides, (column, b2, b3), 4 * 64)
        expected[b3, b2, column, row] = problem.format.dequantize(w).astype(np.float64) @ x.view(np.float32)
    np.testing.assert_allclose(problem.reference(), expected, atol=1e-12, equal_nan=False)


def test_strides_and_counts_are_those_of_test_backend_ops():
    permuted = MulMat("f16", 16416, 1, 128, bs=(8, 1), nr=(4, 1), per=(0, 2, 1, 3))
    assert permuted.weight_strides[:2] == (8 * 256, 256)
    assert round(permuted.flops / 1e6, 2) == 134.48
    assert MulMat("q4_0", 4096, 1, 14336).bytes == 4096 * 8064 + 4 * (14336 + 4096)
    assert round(FlashAttn("f16", 10240, 2048, 256, heads=4, group=8).flops / 1e9, 2) == 687.19


@pytest.mark.parametrize("type", ["f32", "f16", "bf16", "q4_0"])
def test_the_gaps_between_strided_rows_are_nan(type):
    problem = MulMat(type, 3, 2, 32, k_v=96)
    for values in problem.format.dequantize(problem.inputs()["weights"]), problem.inputs()["activations"]:
        assert np.isfinite(values[:, :32]).all() and np.isnan(values[:, 32:]).all()


def test_large_matrices_repeat_rows_without_a_period():
    problem = MulMat("q4_0", 700, 2, 14336)
    weights, x = problem.inputs().values()
    expected = x.astype(np.float64) @ problem.format.dequantize(weights).T
    np.testing.assert_allclose(problem.reference(), expected, atol=1e-10)
    outputs = problem.reference()[0]
    assert 200 < len(np.unique(outputs)) < 700
    assert all(np.mean(outputs == np.roll(outputs, shift)) < 0.03 for shift in range(1, 700))


@pytest.mark.parametrize("b", [False, True])
def test_mul_mat_id(b):
    problem = MulMatId("q4_K", 6, 200, 256, 16, 4, b)
    weights, x, ids = problem.inputs().values()
    assert x.shape == (200, 1 if b else 4, 256) and ids.dtype == np.int32
    expected = np.einsum("tumk,tuk->tum", problem.format.dequantize(weights)[ids], x, dtype=np.float64)
    np.testing.assert_allclose(problem.reference(), expected, atol=1e-11)
    load = np.bincount(ids.ravel(), minlength=16)
    assert all(len(set(chosen)) == 4 for chosen in ids)
    assert load.min() == 0 and load.max() > 2 * load[load > 0].min()
    assert problem.weight_bytes == np.count_nonzero(load) * weights[0].nbytes


@pytest.mark.parametrize("mask", ["none", "causal", "random"])
@pytest.mark.parametrize(("keys", "queries"), [(300, 40), (3, 5)])
def test_flash_attn(mask, keys, queries, monkeypatch):
    monkeypatch.setattr("workbench.ops.flash_attn.SCORES_PER_CHUNK", 10_000)
    problem = FlashAttn("f16", keys, queries, 16, heads=2, group=3, mask=mask)
    inputs = {name: array.astype(np.float64) for name, array in problem.inputs().items()}
    bias = inputs.get("mask", np.zeros((queries, keys)))
    for query, head in np.ndindex(queries, 6):
        odds = np.exp(inputs["k"][head // 3] @ inputs["q"][head, query] / 4 + bias[query])
        expected = odds @ inputs["v"][head // 3] / odds.sum()
        np.testing.assert_allclose(problem.reference()[query, head], expected, atol=1e-13, equal_nan=False)
    if keys == 300:
        assert np.isinf(bias).any() == (mask != "none")
        assert mask != "causal" or np.isfinite(bias).sum(1).tolist() == list(range(261, 301))


def test_q8_1_rounds_ties_away_from_zero_and_survives_a_zero_block():
    x = np.zeros(70, np.float32)
    x[:5] = 127, 0.5, -2.5, 0.49999997, 1.4
    assert rounded(x, "q8_1").tolist() == [127, 1, -3, 0, 1] + [0] * 65
    assert rounded(np.ones(1, np.float32), "q8_1") == 127 * float(np.float16(1 / 127))
    assert rounded(np.ones(1, np.float32), "q8_f32") == 127 * float(np.float32(1 / 127))


def test_a_reference_mirrors_the_rounding_it_is_given():
    problem = MulMat("bf16", 4, 2, 64)
    weights, x = problem.inputs().values()
    expected = x.astype(ml_dtypes.bfloat16).astype(np.float64) @ problem.format.dequantize(weights).T
    np.testing.assert_allclose(problem.reference("bf16"), expected, atol=1e-13)
    assert np.abs(problem.reference() - expected).max() > 1e-4


def test_conversions():
    problem = Dequantize("q5_K", 3, 512)
    np.testing.assert_array_equal(problem.reference(), problem.format.dequantize(problem.inputs()["weights"]))
    problem = QuantizeActivations(3, 96)
    x, output = problem.inputs()["activations"].reshape(3, 3, 32), problem.new_output()
    blocks, d = output.view(Q8_1_BLOCK), np.abs(x).max(-1) / 127
    blocks["d"], blocks["s"], blocks["qs"] = d, x.sum(-1), np.rint(x / d[..., None])
    np.testing.assert_array_equal(problem.decode(output), problem.reference())


@pytest.mark.parametrize("problem", SMALL, ids=str)
def test_problems_are_values_with_shared_read_only_arrays(problem):
    twin = pickle.loads(pickle.dumps(problem))
    assert twin == problem and hash(twin) == hash(problem) and twin.identity == problem.identity
    assert all(array is twin.inputs()[name] and not array.flags.writeable for name, array in problem.inputs().items())
    assert problem.reference() is twin.reference() and problem.reference().dtype == np.float64
    blank = problem.decode(problem.new_output())
    assert blank.shape == problem.reference().shape and np.isnan(blank).all()
    assert all(isinstance(value, int | str) for value in problem.columns().values())


def test_spellings_of_a_problem_are_equal_and_batch_sizes_share_weights():
    problem = MulMat("Q4_k", np.int64(8), 1, 256, bs=[2, 1])
    assert problem.identity == MulMat("q4_K", 8, 1, 256, bs=(2, 1)).identity
    assert str(problem) == "mul_mat type=q4_K m=8 n=1 k=256 bs=[2,1]"
    assert problem.inputs()["weights"] is MulMat("q4_K", 8, 7, 256, bs=(2, 1)).inputs()["weights"]


def test_another_process_gets_the_same_numbers():
    code = "from workbench.ops import MulMatId; print(MulMatId('q4_0', 6, 5, 64, 8, 2).reference().sum())"
    assert float(subprocess.check_output([sys.executable, "-c", code])) == pytest.approx(SMALL[2].reference().sum())


def test_the_memo_keeps_its_budget_and_makes_a_value_once():
    memo, made = Memo(100, len), []

    def get(key, size=40):
        return memo.get(key, lambda: made.append(key) or bytes(size), size)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(get, "aaaa"))
    for key in "bacab":
        get(key)
    assert made == list("abcb") and memo.nbytes == 80
    assert get("large", 500) is get("large", 500) and memo.nbytes == 500


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: MulMat("q4_K", 8, 1, 300), "k=300 .* q4_K's block of 256"),
        (lambda: MulMat("f16", 0, 1, 8), "m must be from 1"),
        (lambda: MulMat("f16", 8, 1.5, 8), "n must be a whole number"),
        (lambda: MulMat("f16", 8, 1, 8, bs=4), "bs must be 2 whole numbers"),
        (lambda: MulMat("f16", 8, 1, 8, per=(1, 0, 2, 3)), "keeps k"),
        (lambda: MulMat("f16", 8, 1, 8, k_v=4), "at least k=8"),
        (lambda: MulMat("f32", 10**6, 1, 10**6), "3,725.3 GiB .* limit is 4 GiB"),
        (lambda: MulMat("f32", 8, 1, 8, k_v=2**30), "limit is 4 GiB"),
        (lambda: MulMatId("f16", 8, 1, 8, 4, 5), "n_used=5 of only n_mats=4"),
        (lambda: MulMatId("f16", 1, 10**6, 1, 10**5, 1), "limit is 4 GiB"),
        (lambda: FlashAttn("q4_0"), "f16 keys and values"),
        (lambda: FlashAttn(mask="casual"), "nearest: causal"),
        (lambda: QuantizeActivations(1, 40), "k=40"),
    ],
)
def test_impossible_shapes_are_refused_before_anything_is_allocated(make, message):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            make()
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("dtype", "type"), [(np.float16, "f16"), (ml_dtypes.bfloat16, "bf16"), (np.float32, "f32")])
def test_a_users_weights_in_every_form(dtype, type):
    weights, x = np.arange(24).reshape(6, 4).astype(dtype).T, np.arange(12.0)[::2]
    raw = np.ascontiguousarray(weights).view(np.uint8)
    for given, named in (weights, None), (weights.astype(np.float64), type), (raw, type.upper()):
        problem, inputs = MulMat.of(given, x, type=named)
        assert problem == MulMat(type, 4, 1, 6)
        np.testing.assert_array_equal(inputs["weights"], raw, strict=True)
        np.testing.assert_array_equal(inputs["activations"], np.float32([x]), strict=True)
        assert all(array.flags.c_contiguous and not array.flags.writeable for array in inputs.values())
        assert given.flags.writeable and x.flags.writeable


@pytest.mark.parametrize("problem", [SMALL[0], SMALL[2], MulMatId("f16", 6, 5, 8, 8, 2, True), *SMALL[4:]], ids=str)
def test_a_problem_is_recognised_from_its_arrays(problem):
    assert type(problem).of(*problem.inputs().values(), type=problem.type)[0] == problem


def test_batches_and_heads_are_read_from_the_arrays():
    assert MulMat.of(np.ones((2, 5, 8)), np.ones((3, 6, 4, 8)))[0] == MulMat("f32", 5, 4, 8, bs=(2, 1), nr=(3, 3))
    assert MulMatId.of(np.ones((4, 5, 8)), np.ones(8), [3, 0])[0] == MulMatId("f32", 5, 1, 8, 4, 2, True)
    q, k, v, mask = SMALL[3].inputs().values()
    assert FlashAttn.of(q, k, v)[0] == FlashAttn("f16", 70, 3, 64, 2, 2, "none")
    assert FlashAttn.of(q, k, v, mask + 1)[0].mask == "random"
    for problem, inputs in FlashAttn.of(q, k, v, mask=mask), FlashAttn.of(q, k, v, mask="causal"):
        assert problem == SMALL[3]
        np.testing.assert_array_equal(inputs["mask"], mask)


@pytest.mark.parametrize(
    ("op", "arrays", "more", "message"),
    [
        (MulMat, [np.ones((2, 32)), np.ones(32)], {"type": "q4_0"}, r"quantize\(weights\)"),
        (MulMat, [formats.get("q4_0").random_blocks(2, 32), np.ones(32)], {}, "do not tell their format"),
        (MulMat, [np.ones((2, 32)), np.ones((32, 2))], {}, "hold 32 f32 values, but .* hold 2"),
        (MulMat, [np.ones((2, 32))], {}, r"\(weights, activations\), but got 1"),
        (MulMat, [np.ones((2, 2, 8)), np.ones((3, 1, 8))], {}, "do not divide"),
        (MulMat, [np.ones((2, 8)), np.ones(8)], {"m": 3}, "m=3 does not fit"),
        (MulMatId, [np.ones((4, 5, 8)), np.ones(8), [4, 0]], {}, "from 0 to 3"),
        (MulMatId, [np.ones((4, 5, 8)), np.ones(8), [1, 1]], {}, "twice"),
        (FlashAttn, [np.ones((2, 1, 8)), np.ones((1, 4, 8)), np.ones((1, 5, 8))], {}, "must both be"),
        (FlashAttn, [*np.ones((3, 1, 4, 8)), np.ones((4, 4), bool)], {}, "-inf for a hidden key"),
    ],
)
def test_arrays_that_do_not_fit(op, arrays, more, message):
    with pytest.raises(InputError, match=message):
        op.of(*arrays, **more)


def test_a_reference_takes_one_core_and_leaves_blas_as_it_was(monkeypatch):
    blas, seen = ThreadpoolController().select(user_api="blas"), []

    def compute(problem, rounding):
        seen.extend(pool["num_threads"] for pool in blas.info())
        return np.zeros(problem.output_shape)

    monkeypatch.setattr(MulMat, "_compute", compute)
    with blas.limit(limits=2):
        MulMat("f32", 1, 1, 9973).reference()
        assert 1 in seen
        assert {pool["num_threads"] for pool in blas.info()} == {2}
