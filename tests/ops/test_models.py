import os
import pickle
import struct
import tracemalloc

import gguf
import numpy as np
import pytest

from tests.ops.gguf_files import open_gpt2, write_gguf, write_gpt2
from workbench import formats
from workbench.errors import InputError
from workbench.formats.gguf_file import read_gguf
from workbench.ops import MulMat, MulMatId, left_out, model_products, presets


def blocks(type, *shape):
    rows = formats.get(type).random_blocks(np.prod(shape[:-1]), shape[-1], 0)
    return rows.reshape(*shape[:-1], -1), type


TENSORS = {
    "token_embd.weight": blocks("q8_0", 100, 64),
    "blk.0.attn_norm.weight": np.ones(64, np.float32),
    "blk.0.attn_q.weight": blocks("q3_0_rocmfpx", 64, 64),
    "blk.1.attn_q.weight": blocks("q3_0_rocmfpx", 64, 64),
    "blk.0.attn_k_b.weight": blocks("f16", 3, 8, 32),
    "blk.0.ssm_conv1d.weight": np.ones((64, 4), np.float32),
    "blk.0.ffn_up_exps.weight": blocks("mxfp4", 8, 64, 64),
    "blk.0.ffn_up_exps.bias": np.ones((8, 64), np.float32),
    "blk.0.ffn_down_exps.weight": blocks("mxfp4", 8, 64, 64),
}


def with_metadata(writer):
    writer.add_expert_used_count(2)
    writer.add_token_list(["a", "é", ""])
    writer.add_array("nested", [[1, 2], [3]])
    writer.add_custom_alignment(64)


@pytest.fixture
def model(tmp_path):
    return write_gguf(tmp_path / "a modèle.gguf", TENSORS, prepare=with_metadata)


def test_products_are_grouped_and_ranked_by_the_bytes_a_token_reads(model):
    products = model_products(str(model), n=3)
    read = {"token_embd": 6800, "ffn_up_exps": 4352, "ffn_down_exps": 4352, "attn_q": 3584, "attn_k_b": 1536}
    assert [product.name for product in products] == list(read)
    assert [product.share for product in products] == pytest.approx(np.array([*read.values()]) / sum(read.values()))
    assert [product.runs for product in products] == [1, 1, 1, 2, 1]
    assert [product.problem.b for product in products[1:3]] == [True, False]
    flops = np.array([product.runs * product.problem.flops for product in products])
    assert [product.flop_share for product in products] == pytest.approx(flops / flops.sum())


def test_problems_use_the_files_own_weights(model, monkeypatch):
    monkeypatch.setattr("workbench.ops.weights.VALUES_PER_CHUNK", 7 * 64)
    for product in pickle.loads(pickle.dumps(model_products(model, n=3))):
        problem, (stored, type) = product.problem, TENSORS[product.tensors[0]]
        inputs, weights = problem.inputs(), formats.get(type).dequantize(stored).astype(np.float64)
        assert inputs["weights"].tobytes() == stored.tobytes() and not inputs["weights"].flags.writeable
        assert problem.columns()["tensor"] == product.tensors[0]
        if isinstance(problem, MulMatId):
            expected = (weights[inputs["ids"]] @ inputs["activations"][..., None])[..., 0]
        else:
            expected = inputs["activations"].reshape(-1, 3, problem.k) @ weights.swapaxes(-1, -2)
        np.testing.assert_allclose(problem.reference().ravel(), expected.ravel(), atol=1e-12)


def test_the_embedding_counts_only_when_it_is_the_output_too(tmp_path):
    embedding, layer = {"token_embd.weight": blocks("f16", 9, 8)}, {"blk.0.attn_q.weight": blocks("f16", 8, 8)}
    untied = write_gguf(tmp_path / "a.gguf", embedding | {"output.weight": blocks("f16", 9, 8)})
    encoder = write_gguf(tmp_path / "b.gguf", embedding | layer, "bert", lambda w: w.add_causal_attention(False))
    assert [product.tensors for product in model_products(untied)] == [("output.weight",)]
    assert [product.name for product in model_products(encoder)] == ["attn_q"]


def test_a_rewritten_file_is_another_problem(model):
    before = model_products(model)[0].problem
    (link := model.with_name("link")).symlink_to(model)
    assert model_products(link)[0].problem.identity == before.identity
    os.utime(model, ns=(0, 0))
    assert model_products(model)[0].problem.identity != before.identity
    with pytest.raises(InputError, match="has changed"):
        before.inputs()


def test_any_part_of_a_split_model_opens_all(tmp_path, model):
    write_gguf(tmp_path / "split.gguf", TENSORS, prepare=lambda w: w.add_expert_used_count(2), split_max_tensors=4)
    first, second, third = sorted(tmp_path.glob("split-*"))
    assert [(p.tensors, p.share) for p in model_products(second)] == [
        (p.tensors, p.share) for p in model_products(model)
    ]
    third.unlink()
    with pytest.raises(InputError, match=f"{third.name}: No such file"):
        model_products(first)


def test_the_reading_of_id_107_is_stated(tmp_path, capsys):
    path = write_gguf(tmp_path / "fp2.gguf", {"output.weight": blocks("q2_0_rocmfp2", 8, 64)})
    assert model_products(path)[0].problem.type == "q2_0_rocmfp2"
    assert "id 107 is read as lucebox's q2_0_rocmfp2 (levels -1, 0, 1, 2)" in capsys.readouterr().err


def test_a_large_vocabulary_is_stepped_over(tmp_path):
    tokens = [f"token{index}" for index in range(20_000)]
    path = write_gguf(tmp_path / "a.gguf", {"w": blocks("f16", 4, 8)}, prepare=lambda w: w.add_token_list(tokens))
    tracemalloc.start()
    tensors, peak = read_gguf(path).tensors, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(tensors) == ["w"] and peak < 100_000


def test_a_file_cut_anywhere_is_called_truncated(model):
    data = model.read_bytes()
    for size in [*range(4, 1000, 7), len(data) // 2, len(data) - 1]:
        model.write_bytes(data[:size])
        with pytest.raises(InputError, match=r"modèle\.gguf: truncated"):
            model_products(model)


def test_a_damaged_header_never_gives_a_traceback(model):
    data, refused = model.read_bytes(), 0
    for at in range(min(tensor.offset for tensor in read_gguf(model).tensors.values())):
        model.write_bytes(data[:at] + b"\xf1" + data[at + 1 :])
        try:
            model_products(model)
        except InputError as error:
            assert model.name in str(error)
            refused += 1
    assert refused > 300


@pytest.mark.parametrize(
    ("k", "type_id", "message"),
    [
        (64, 77, "left out output.weight, 100% .*: the type id 77 is not supported"),
        (64, 12, "tensor output.weight: k=64 is not a multiple of q4_K's block of 256"),
        (256, 35, "left out output.weight, 100% .*: the type tq2_0 is not supported"),
        (64, 107, "this file means another type"),
    ],
)
def test_tensors_that_cannot_be_read_are_named(tmp_path, k, type_id, message):
    def add(writer):
        writer.add_tensor("output.weight", np.zeros((8, k), np.int8), raw_shape=(8, k), raw_dtype=type_id)

    with pytest.raises(InputError, match=message):
        model_products(write_gguf(tmp_path / "a.gguf", {}, prepare=add))


@pytest.mark.parametrize(("type_id", "type"), [(42, "q2_0"), (43, "id 43"), (35, "tq2_0")])
@pytest.mark.parametrize("last", [False, True])
def test_tensors_of_other_types_are_named_and_the_rest_is_used(tmp_path, capsys, type_id, type, last):
    def add(writer, name):
        writer.add_tensor(name, np.zeros((16, 66), np.int8), raw_shape=(16, 256), raw_dtype=type_id)

    def prepare(writer):
        if not last:
            add(writer, "output.weight")
        writer.add_tensor("token_embd.weight", np.ones((16, 256), np.float32))
        writer.add_tensor("blk.0.attn_q.weight", np.full((3, 88), 2, np.float32))
        if last:
            add(writer, "output.weight")

    path = write_gguf(tmp_path / "a.gguf", {}, prepare=prepare)
    (product,) = model_products(path)
    assert (product.name, product.share) == ("attn_q", 0.5)
    assert (product.problem.inputs()["weights"].view(np.float32) == 2).all()
    sentence = f"left out output.weight, 50% of the weight bytes that a token reads: the type {type} is not supported"
    assert left_out(path) == [sentence]
    assert sentence in capsys.readouterr().err


def test_a_sweep_names_what_it_left_out_and_a_given_type_leaves_out_nothing(tmp_path, cli):
    def prepare(writer):
        for layer in range(4):
            writer.add_tensor(f"blk.{layer}.ffn_up.weight", np.zeros((8, 32), np.int8), raw_shape=(8, 64), raw_dtype=42)

    path = write_gguf(tmp_path / "a.gguf", {"output.weight": blocks("f16", 8, 64)}, prepare=prepare)
    result = cli("sweep", "mmvf", "--model", path, "--target", "rdna4", "--defaults", "--format", "csv")
    assert (result.exit_code, result.stdout.count(",ok,")) == (0, 1)
    assert "left out 4 tensors (ffn_up), 50%" in result.stderr
    assert left_out(path, type="q8_0") == []
    assert [product.runs for product in model_products(path, type="q8_0")] == [5]

    path.write_bytes(path.read_bytes()[:-1500])
    with pytest.raises(InputError, match="truncated"):
        model_products(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs", "not a GGUF file: it starts with b'version https://git-lfs'"),
        (b"GGUF" + struct.pack("<III", 1, 0, 0), "version 1 is not supported"),
        (b"GGUF" + struct.pack(">IQQ", 3, 0, 0), "big-endian"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "truncated or damaged"),
        (b"GGUF" + struct.pack("<IQQ", 3, 0, 0), "no weight matrices"),
    ],
)
def test_foreign_files(tmp_path, content, message):
    (path := tmp_path / "a.gguf").write_bytes(content)
    with pytest.raises(InputError, match=rf"a\.gguf.*{message}"):
        model_products(path)


def test_missing_models(tmp_path):
    for model, message in ("absent.gguf", "No such file"), (tmp_path, "folder"), ("llama3-8b", "nearest: llama-3-8b"):
        with pytest.raises(InputError, match=message):
            model_products(model)


def test_presets_have_their_published_numbers_of_parameters():
    billions = {"llama-3.2-1b": 1.2, "llama-3.2-3b": 3.2, "llama-3-8b": 8.0, "llama-3-70b": 70.6, "qwen3-8b": 8.2}
    billions |= {"mixtral-8x7b": 46.7, "qwen3-30b-a3b": 30.5, "gpt-oss-20b": 20.9}
    for name, preset in presets().items():
        products = model_products(name.upper(), n=512)
        multiplied = sum(p.runs * p.problem.m * p.problem.k * getattr(p.problem, "n_mats", 1) for p in products)
        looked_up = 0 if preset.tied else preset.vocabulary * preset.width
        assert round((multiplied + looked_up) / 1e9, 1) == billions[name]


def test_a_type_replaces_all_but_the_routers(model):
    assert model_products("llama-3-8b", 4, "q8_0")[0].problem == MulMat("q8_0", 14336, 4, 4096)
    types = {product.name: product.problem.type for product in model_products("mixtral-8x7b", type="Q4_0")}
    assert types.pop("ffn_gate_inp") == "f32" and set(types.values()) == {"q4_0"}
    assert all(product.problem.tensor is None for product in model_products(model, type="q4_0"))
    with pytest.raises(InputError, match=r"gpt-oss-20b: tensor output\.weight: k=2880"):
        model_products("gpt-oss-20b", type="q4_K")


def test_a_product_past_the_limit_is_left_out_with_a_warning(capsys):
    assert "output" not in [product.name for product in model_products("llama-3-8b", n=4096)]
    assert "left out output.weight, 7% of the weight bytes that a token reads" in capsys.readouterr().err


def test_gpt2(peer, tmp_path):
    path = write_gpt2(peer("gpt2"), tmp_path / "gpt2.gguf")
    products = model_products(path, n=2)
    assert [(p.name, p.problem.type, p.problem.m, p.problem.k, p.runs) for p in products] == [
        ("token_embd", "q8_0", 50257, 768, 1),
        ("ffn_down", "q6_K", 768, 3072, 12),
        ("ffn_up", "q4_K", 3072, 768, 12),
        ("attn_output", "f16", 768, 768, 11),
        ("attn_qkv", "q4_0", 2304, 768, 12),
        ("attn_output", "q4_0_rocmfp4", 768, 768, 1),
    ]
    tracemalloc.start()
    products[0].problem.reference()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < products[0].problem.weight_bytes

    # Against the unquantized checkpoint, each product errs by about what its type's bits allow.
    sources = ["wte", "h.0.mlp.c_proj", "h.0.mlp.c_fc", "h.1.attn.c_proj", "h.0.attn.c_attn", "h.0.attn.c_proj"]
    for product, source, limit in zip(products, sources, [1e-4, 1e-3, 1e-2, 1e-7, 2e-2, 2e-2], strict=True):
        weights = open_gpt2(peer("gpt2")).get_tensor(f"{source}.weight")
        exact = product.problem.inputs()["activations"] @ (weights.T if source == "wte" else weights)
        assert np.square(product.problem.reference() - exact).sum() / np.square(exact).sum() < limit


def test_the_gguf_package_reads_the_same_tensors(tmp_path):
    known = {name: tensor for name, tensor in TENSORS.items() if "attn_q" not in name}
    path = write_gguf(tmp_path / "a.gguf", known, prepare=with_metadata)
    assert [(t.name, t.shape, t.offset, t.nbytes) for t in read_gguf(path).tensors.values()] == [
        (t.name, tuple(t.shape[::-1]), t.data_offset, t.n_bytes) for t in gguf.GGUFReader(path).tensors
    ]
