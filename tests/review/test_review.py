"""Whole reviews, of a tree that builds in a second. benchmarks/review_history.py has those of llama.cpp."""

import json
import shutil

import pytest

from tests.review.scale_tree import ScaleTree
from workbench.review import review

WRONG_ON_RDNA3 = """#ifdef __GFX11__
    return value == 40 ? 0 : 2 * value;
#else
    return 2 * value;
#endif"""


@pytest.fixture
def tree(tmp_path, peer, monkeypatch):
    peer("hip-headers")
    monkeypatch.chdir(tmp_path)
    return ScaleTree(tmp_path / "a tree")


def summary(rows):
    return {(row["target"], row["kernel"], row["status"], row["verdict"]) for row in rows if row["status"] != "ok"}


def test_a_kernel_that_is_wrong_on_one_generation_is_a_break_there_until_it_is_the_bases(tree, cli, tmp_path):
    tree.edit("scale.cuh", "    return 2 * value;", WRONG_ON_RDNA3)
    before, base = tree.state(), tree.git("rev-parse", "--short=12", "HEAD")
    result = cli("review", tree.folder, "-t", "gfx1100,gfx1201", "--format", "json")
    rows = json.loads(result.stdout)
    assert result.exit_code == 1 and tree.state() == before
    assert summary(rows) == {
        ("gfx1100", "scale<128>", "wrong", "broken"),
        ("gfx1100", "scale<256>", "unchecked", "not run"),
    }
    assert [row["verdict"] for row in rows if row["target"] == "gfx1201"] == ["unchanged"]
    for name in ("review.md", "review.html"):
        text = (tmp_path / "workbench-review" / name).read_text()
        facts = ("Broken on gfx1100.", "3 kernels changed, of which 1 did not run", "1 values differ", f"{base}+edits")
        assert all(each in text for each in (*facts, rows[0]["compiler"], "test-backend-ops test -o SCALE"))

    tree.commit()
    tree.edit("scale.cuh", "? 0 :", "? 1 :")
    again = review(tree.folder, targets="gfx1100")
    assert again.breaks.empty and "fails in the base too" in set(again.rows["verdict"])


def test_a_moved_threshold_is_a_change_of_kernel(tree):
    tree.edit("scale.cu", "n <= 32", "n <= 64")
    result = review(tree.folder, targets="gfx1100")
    moved = result.rows.query("kernel != base_kernel")
    assert moved[["case", "base_kernel", "kernel", "base_threads", "threads"]].to_numpy().tolist() == [
        ["SCALE(type=i32,ne=[50,1])", "scale<128>", "scale<32>", 128, 32]
    ]
    assert result.changed == {"RX 7900 XTX": []}
    assert set(result.rows["status"]) == {"ok"} and result.rows["speedup"].notna().all()


def test_host_code_that_passes_a_wrong_size_or_stops_is_a_break(tree):
    tree.edit("scale.cu", "128>>>(values, n)", "128>>>(values, n + 1)")
    tree.edit("scale.cu", "    int* values;", "    int* values;\n    if (n == 7) __builtin_abort();")
    reasons = review(tree.folder, targets="gfx1100").breaks.set_index("case")["reason"]
    assert "stopped with status -6" in reasons["SCALE(type=i32,ne=[7,1])"]
    assert "out_of_bounds in scale<128>" in reasons["SCALE(type=i32,ne=[1000,1])"]


@pytest.mark.parametrize(("condition", "broken"), [("1", ["gfx1100", "gfx1201"]), ("__GFX12__", ["gfx1201"])])
def test_an_edit_that_does_not_compile_is_named(tree, cli, condition, broken):
    tree.edit("scale.cuh", "    return", f"#if {condition}\n    misspelt;\n#endif\n    return")
    result = cli("review", tree.folder, "-t", "gfx1100,gfx1201")
    assert result.exit_code == 1 and f"Broken on {', '.join(broken)}." in result.stdout
    assert "scale.cuh:4" in result.stdout and result.stdout.count("undeclared identifier 'misspelt'") == 1


def test_kernels_of_types_that_were_left_out_are_not_counted_and_a_new_type_has_its_name(tree):
    tree.edit("ggml/include/ggml.h", "GGML_TYPE_COUNT = 15", "GGML_TYPE_Q9_Z = 77, GGML_TYPE_COUNT = 78")
    launches = "".join(f"decode<GGML_TYPE_{type}><<<1, 1>>>(x);" for type in ("Q4_K", "Q6_K", "Q9_Z"))
    kernel = "template <ggml_type type> static __global__ void decode(int* x) { *x = twice(type); }"
    tree.edit("scale.cu", "void ggml_cuda_op", f"{kernel}\nvoid unused(int* x) {{ {launches} }}\nvoid ggml_cuda_op")
    tree.commit()
    tree.edit("scale.cuh", "2 * value", "value + value")
    result = review(tree.folder, targets="gfx1100", types=["q4_K", "q9_Z"])
    unreached = ["decode<q9_z>", "decode<q4_K>", "scale<256>"]
    assert sorted(result.rows.query("source == 'kernel'")["kernel"]) == sorted(unreached)
    assert sorted(result.changed["RX 7900 XTX"]) == sorted([*unreached, "scale<32>", "scale<128>"])


def test_the_base_is_where_the_branch_began_and_comments_need_no_build(tree, cli, monkeypatch):
    tree.git("branch", "-M", "master")
    start = tree.git("rev-parse", "--short=12", "HEAD")
    tree.git("switch", "--create", "mine")
    tree.edit("scale.cuh", "2 * value;", "2 * value;  // a remark")
    head, before = tree.commit(), tree.state()
    monkeypatch.chdir(tree.folder)
    result = cli("review", ".")
    assert result.exit_code == 0 and "Nothing differs" in result.stdout and "Building" not in result.stderr
    assert f"Base: {start}\nEdit: {head}\n" in result.stdout and tree.state() == before


def test_bad_input_is_named(tree, cli, tmp_path):
    (tmp_path / "empty").mkdir()
    shutil.copytree(tree.folder, tmp_path / "unpacked", ignore=shutil.ignore_patterns(".git"))
    for words, cause in [
        (["empty"], "is no ggml or llama.cpp source tree"),
        (["unpacked"], "is not a git checkout"),
        ([tree.folder, "--base", "mastre"], "has no commit 'mastre'"),
        ([tree.folder, "--type", "q4_L"], "unknown type 'q4_L'"),
        ([tree.folder, "--model", "lama-3-8b"], "nearest: llama-3-8b"),
        ([tree.folder, "--out", "unpacked/CMakeLists.txt/here"], "is a file"),
    ]:
        result = cli("review", *words)
        assert result.exit_code == 2 and cause in result.stderr, result.stderr
