"""`workbench export`: the patch on a stand-in tree, and then in a real llama.cpp on the virtual card."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.ggml.test_baselines import BATCHED, GENERATIONS, assert_right, run
from workbench import devices, registry
from workbench.ggml.build import build
from workbench.ggml.checkout import Checkout
from workbench.ggml.export import export

BACKEND = Path("ggml/src/ggml-cuda")
OPERANDS = "context & ctx, const tensor * src0, const tensor * src1, const tensor * ids, tensor * dst"
FUSION = """struct ggml_cuda_mm_fusion_args_host {
    const tensor * x_bias = nullptr;
    const tensor * gate = nullptr; // or none; see above
    const tensor * gate_bias = nullptr;
    ggml_glu_op glu_op;
};
"""
FILES = {
    "../../include/ggml.h": "enum { GGML_TYPE_F16  = 1, GGML_TYPE_Q4_0 = 2, GGML_TYPE_Q8_0 = 8 };\n",
    "../ggml-hip/CMakeLists.txt": "project(hip)",
    "CMakeLists.txt": "project(cuda)\n",
    "common.cuh": FUSION,
    "mmvq.cu": f'#include "mmvq.cuh"\nvoid ggml_cuda_mul_mat_vec_q(\n{OPERANDS}, args * fusion) {{\n    go();\n}}\n',
    "mmq.cu": f'#include "mmq.cuh"\n\nvoid ggml_cuda_mul_mat_q({OPERANDS}) {{\n    go();\n}}\n',
}
SMALL = ("--model", "llama-3.2-1b", "-t", "rdna4")


def stand_in(folder, changes=None, end="\n"):
    for name, text in (FILES | (changes or {})).items():
        (path := (folder / BACKEND / name).resolve()).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.replace("\n", end).encode())
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def apply(folder, patch, *options):
    subprocess.run(["git", "apply", "--whitespace=nowarn", *options], cwd=folder, input=patch.encode(), check=True)


def applied(folder, **options):
    apply(folder, export(folder, **{"targets": ["rdna4"], "models": ["llama-3.2-1b"]} | options).patch)
    return folder / BACKEND


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_the_patch_applies_and_comes_off_again(cli, tmp_path, end):
    tree = stand_in(tmp_path / "llama.cpp", end=end)
    before, result = contents(tree), cli("export", tree, *SMALL, "--out", out := tmp_path / "kernels.patch")
    assert result.exit_code == 0 and contents(tree) == before
    assert re.search(r"RDNA4 .* mmvq +1 to 8\n.* mmq +9 up", result.stdout) and str(out) in result.stderr

    apply(tree, patch := out.read_bytes().decode())
    for file, last in (("mmvq.cu", "fusion"), ("mmq.cu", "nullptr")):
        text = (tree / BACKEND / file).read_bytes().decode()
        assert f"{{{end}    if (ggml_workbench_mul_mat(ctx, src0, src1, ids, dst, {last})) {{{end}" in text
    assert {path.name for path in (tree / BACKEND / "workbench/hip").iterdir()} == {
        *(f"{kernel}_{type}.cu" for kernel in ("mmvq", "mmq") for type in ("q4_0", "q8_0")),
        "table.cu",
    }
    apply(tree, patch, "--reverse")
    assert contents(tree) == before


def test_a_second_export_replaces_the_first(cli, tmp_path):
    once, twice = stand_in(tmp_path / "once"), stand_in(tmp_path / "twice")
    applied(twice, types=["q8_0"], targets=["h100", "rdna2"])
    for tree in (once, twice):
        applied(tree, types=["q4_0"])
    assert contents(twice) == contents(once)
    assert "this very export already" in cli("export", once, *SMALL, "--type", "q4_0").stderr


@pytest.mark.parametrize(
    ("member", "expected"),
    [
        ("", "return false;"),
        ("const tensor * x_scale = nullptr;", "return fusion.x_scale;"),
        ("float epsilon = 0;", "WB_GGML_FUSES 0"),
        ("tensor * first, * second;", "WB_GGML_FUSES 0"),
    ],
)
def test_a_fusion_that_the_kernels_do_not_know_stays_with_ggml(tmp_path, member, expected):
    backend = applied(stand_in(tmp_path, {"common.cuh": FUSION.replace("};", f"{member}\n}};")}), types=["q4_0"])
    assert expected in (backend / "workbench/fusion.h").read_text()


def test_winners_take_the_place_of_defaults_where_they_hold(cli, tmp_path):
    row = {"generation": "RDNA4", "type": "q4_0", "max_n": 1, "settings": {"rows": 1, "waves": 16}}
    (winners := tmp_path / "best.json").write_text(json.dumps({"format": 1, "rows": [row]}))
    tree, out = stand_in(tmp_path / "llama.cpp"), tmp_path / "kernels.patch"
    assert cli("export", tree, *SMALL, "--winners", f"mmvq={winners}", "--out", out).exit_code == 0
    apply(tree, out.read_text())
    own, other = ((tree / BACKEND / f"workbench/hip/mmvq_{type}.cu").read_text() for type in ("q4_0", "q8_0"))
    assert set(re.findall(r"WAVES=16, ROWS=1, .*COLUMNS=(\d)", own)) == {"1"} and "WAVES=16" not in other
    elsewhere = cli("export", tree, *SMALL, "--type", "q8_0", "--winners", f"mmvq={winners}")
    assert elsewhere.exit_code == 2 and "none of mmvq's winners is for" in elsewhere.stderr


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"mmq.cu": "void ggml_cuda_mul_mat_q(context & ctx) {\n}\n"}, (), "mmq.cu has no ggml_cuda_mul_mat_q(ctx, "),
        ({}, ("--type", "q4_K"), "quantized type of this checkout"),
        ({}, ("--type", "f16"), "quantized type of this checkout"),
        ({}, ("-t", "gfx1200"), "RDNA4 gets one set of settings"),
        ({}, ("--model", "llama-9"), "llama-9"),
        ({}, ("--winners", "mmvq"), "as in mmq=best.json"),
        ({}, ("--winners", f"gemm={__file__}"), "exported kernel"),
        ({}, ("--winners", f"mmq={__file__}"), "is not a table of mmq's settings"),
        ({}, ("--out", __file__), "is left as it is"),
    ],
)
def test_bad_input_is_one_message(cli, tmp_path, changes, options, cause):
    result = cli("export", stand_in(tmp_path, changes), *SMALL, *options)
    assert result.exit_code == 2 and cause in result.stderr


def test_nvcc_compiles_what_the_h100_gets(peer, tmp_path):
    own = applied(stand_in(tmp_path), targets=["h100"], types=["q8_0"], models=["qwen3-30b-a3b"]) / "workbench"
    nvcc = peer("nvcc") / "nvidia/cu13/bin/nvcc"
    options = re.search(r"ggml-workbench PRIVATE (-D.*)\)", (own / "build.cmake").read_text())[1].split()
    options += ["-std=c++20", "-gencode=arch=compute_90a,code=sm_90a", "-I.", "-Ikernels", "-Ikernels/include"]
    head, dense, *others = (own / "cuda/mmqf_q8_0.cu").read_text().split("\n// For ")
    first_instances = head, dense, next(each for each in others if "#define EXPERTS 1" in each)
    (own / "all.cu").write_text("\n// For ".join(first_instances) + '\n#include "launch.cu"\n#include "choice.cu"\n')
    for file in ("all.cu", "cuda/mmvq_q8_0.cu"):
        done = subprocess.run([nvcc, *options, "-c", file], cwd=own, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.fixture(scope="module")
def built(peer, tmp_path_factory):
    peer("hip-headers")
    Checkout.open(peer("ggml") / "llama.cpp").copy(tree := tmp_path_factory.mktemp("llama.cpp"))
    applied(tree, targets=GENERATIONS, types=["q4_0"], models=["qwen3-30b-a3b"])
    return build(tree, ops=["MUL_MAT", "MUL_MAT_ID"], types=["q4_0"])


def ggmls_tests(built, cases):
    program = (built.program("test-backend-ops"), "-o", "MUL_MAT,MUL_MAT_ID,MUL_MAT_FUSION", "-p", cases)
    command = [sys.executable, "-m", "workbench", "run", "--target", "gfx1201", "--", *program]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_ggmls_own_tests_pass_on_our_kernels(built):
    products = r"type_a=q4_0,type_b=f32,(m=16,n=[19],k=256,bs=.[13],|n_mats=4,n_used=2,b=.,m=512,n=(1|17),)"
    done = ggmls_tests(built, rf"{products}|^type=q4_0,glu_op=[12],m=1,n=32,.*batch_dims=.1,1")
    assert set(re.findall(r"(\w+)\(type.*OK", done.stdout)) == {"MUL_MAT", "MUL_MAT_ID", "MUL_MAT_FUSION"}
    assert all(name in done.stderr for name in ("wb::mmvq_q4_0", "wb::mmq_q4_0", "wb::experts::route"))


@pytest.mark.parametrize("target", GENERATIONS)
@pytest.mark.parametrize(("kernel", "n"), [("mmvq", 3), ("mmq", 16)])
def test_llama_cpp_launches_what_the_declarations_do(built, target, kernel, n):
    shape, declaration = {"m": 512, "n": n, "k": 2048}, registry.get(kernel)
    evaluation = run("mul_mat", built.folder, target, "q4_0", **shape)
    assert_right(evaluation)
    own = declaration.point(declaration.problem("q4_0", **shape), devices.get(target)).prepare()
    launches = (
        [(each.grid, each.block, each.total_lds_bytes) for each in side.launches]
        for side in (evaluation.operation, own)
    )
    assert next(launches) == next(launches)


def test_ragged_batches_with_fewer_steps_than_splits_are_right(built):
    evaluation = run("mul_mat", built.folder, "gfx1030", "q4_0", m=70, n=13, k=256, **BATCHED)
    assert_right(evaluation)
    assert evaluation.operation.main.kernel.name.startswith("wb::mmq_q4_0")


def test_a_variable_gives_everything_back_to_ggml(built, monkeypatch):
    monkeypatch.setenv("GGML_WORKBENCH", "0")
    kernels = ggmls_tests(built, r"type_a=q4_0,type_b=f32,m=16,n=1,k=256,bs=\[1,1\]").stderr
    assert "mul_mat_vec_q<q4_0" in kernels and "wb::" not in kernels
