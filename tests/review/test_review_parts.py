"""Following an edit through the sources, telling kernels apart, and choosing cases."""

import re
import shutil

import pytest

from workbench.ggml.trees import Tree
from workbench.ops import MulMat
from workbench.review import cases, shapes, trials
from workbench.review.definitions import definitions
from workbench.review.fingerprints import digests
from workbench.review.reach import reach_of

SOURCE = """
#if defined(A)
#define WIDTH 4  // of a {tile
#else
#define WIDTH 8
#endif
namespace inner {
    template <int I, typename T = pair<int>> struct tile {
        int x;
    };
}
enum table { FIRST = 0, SECOND };
typedef float (*dot_t)(int);
template <bool check = false> __launch_bounds__(f(WIDTH, 2), 1) static __global__ void kernel(int* out) {
#ifdef A
    if (check) {
#else
    if (!check) {
#endif
    }
}
static int warps(ggml_type type) {
    switch (type) {
        case GGML_TYPE_Q4_0:
        case GGML_TYPE_Q4_K:
            return 1;
        case GGML_TYPE_Q5_K:
        default:
            return 2;
    }
    if (type == GGML_TYPE_Q6_K && wide) {
        return 3;
    }
    if (type == GGML_TYPE_Q6_K || wide) {
        return 4;
    }
    return type == GGML_TYPE_Q8_0 ? 5 : 6;
}
"""
IR = """
%struct.block{suffix} = type {{ i32, {field} }}
@table = constant [1 x i32] [i32 {entry}]
define void @helper(ptr %p) #{group} !dbg !{line} {{
  %x = getelementptr %struct.block{suffix}, ptr @table, !dbg !{line}
  call void @_ZL14no_device_codePKci(i32 {line})
  br label %next, !llvm.loop !2
}}
define void @caller() {{
  call void @helper(ptr null)
}}
define void @other() {{
  ret void
}}
attributes #{group} = {{ "amdgpu-flat-work-group-size"="1,{threads}" }}
!2 = distinct !{{!2, !{line}, !3}}
!3 = !{{!"llvm.loop.unroll.count", i32 {unroll}}}
!{line} = !DILocation(line: {line})
"""
USUAL = {"suffix": "", "field": "i8", "entry": 1, "group": 0, "line": 7, "threads": 32, "unroll": 2}


def test_a_file_is_split_into_named_definitions():
    found = list(definitions("a.cuh", SOURCE))
    names = [{"WIDTH"}, {"WIDTH"}, {"tile"}, {"table", "FIRST", "SECOND"}, {"dot_t"}, {"kernel"}, {"warps"}]
    assert [each.names for each in found] == names
    assert found[0].conditions != found[1].conditions
    assert [(each.is_kernel, each.is_host_function) for each in found[-2:]] == [(True, False), (False, True)]


def test_a_line_is_for_some_types_only_where_no_other_can_reach_it():
    *_, warps = definitions("a.cuh", SOURCE)
    returns = [warps.types_at(place) for place, line in enumerate(warps.lines) if "return" in line]
    assert returns == [{"q4_0", "q4_k"}, None, {"q6_k"}, None, None]


@pytest.mark.parametrize(
    ("file", "old", "new", "types", "family", "host"),
    [
        ("vecdotq.cuh", "d8[i] * (dot2 * m[i]);  // multiply c", "0; //", {"q4_k"}, "mul_mat_vec_q", None),
        ("mmq-config-rdna4.cuh", "Q4_0, 128, 2,  64,  32", "Q4_0, 256, 2, 128,  32", {"q4_0"}, "mul_mat_q", "mmq.cuh"),
        ("mmvf.cu", "return ne11 <= 5;", "return ne11 <= 2;", {"f16"}, None, "mmvf.cu"),
        ("mmvq.cu", "__syncthreads();", "", None, "mul_mat_vec_q", None),
    ],
)
def test_an_edit_to_ggml_reaches_its_own_types_and_kernels(peer, tmp_path, file, old, new, types, family, host):
    base = Tree.find(peer("ggml") / "current")
    tree = Tree.find(shutil.copytree(base.root, tmp_path / "ggml"))
    (path := tree.backend / file).write_text(path.read_text().replace(old, new, 1))
    reach = reach_of(base, tree)
    assert (reach.ops, reach.any_op) == ({"MUL_MAT", "MUL_MAT_ID"}, False)
    assert (None if reach.any_type else reach.types) == types
    assert family in reach.families if family else not reach.families
    assert f"src/ggml-cuda/{host}" in reach.hosts if host else not reach.hosts


@pytest.mark.parametrize(
    ("change", "counts"),
    [({"suffix": ".3", "group": 9, "line": 80}, False)]
    + [({name: value}, True) for name, value in {"field": "i16", "entry": 2, "threads": 64, "unroll": 4}.items()],
)
def test_a_kernel_changes_with_what_it_uses_and_not_with_where_it_stands(change, counts):
    old, new = (digests(IR.format(**figures), ["caller", "other"]) for figures in (USUAL, USUAL | change))
    assert (old["caller"] != new["caller"]) == counts and old["other"] == new["other"]


def product(type, m=16, n=1, k=256, op="MUL_MAT"):
    return f"{op}(type_a={type},type_b=f16,m={m},n={n},k={k},bs=[1,1])"


def test_candidates_are_small_and_of_the_ops_and_types():
    wanted = [product("f16"), product("f16", op="MUL_MAT_VEC_FUSION")]
    large, others = product("f16", 4096, 1, 14336), [product("q4_0"), "ADD(type=f16,ne=[1,1])"]
    others.append(product("q4_0", op="MUL_MAT_VEC_FUSION"))
    assert cases.candidates([*wanted, large, *others], ["MUL_MAT"], ["f16"]) == wanted
    assert cases.candidates([*wanted, large, *others], ["MUL_MAT"], ["f16"], every=True) == [*wanted, large]


def test_a_pattern_matches_its_cases_and_no_others():
    every = [product(type, n=n) for type in ("q4_0", "q4_K") for n in (1, 10, 16)] + ["A(x=1.5)", "A(x=105)", "A()"]
    chosen = [every[0], every[2], every[4], "A(x=1.5)", "A()"]
    *_, ops, _, pattern = cases._command("program", chosen)
    assert ops == "MUL_MAT,A"
    assert [case for case in every if re.search(pattern, case.partition("(")[2][:-1])] == chosen


def test_launches_belong_to_the_next_case_even_if_the_last_result_was_not_flushed():
    first, rest = b"Backend 1/2\n  A(n=1): ", b"OK\n[A] ERR = 0.2 > 0.1   A(n=2): FAIL\n"
    events = [trials.Event(at, trials.Launched(name), {}) for at, name in [(0, "a"), (len(first), "b"), (99, "c")]]
    found, after = trials.attribute(first + rest, events)
    assert [(each.status, each.reason, each.symbols) for each in found.values()] == [
        ("ok", "", ("a",)),
        ("wrong", "[A] ERR = 0.2 > 0.1", ("b",)),
    ]
    assert after == events[2:]


@pytest.mark.parametrize(
    ("whole", "half", "rows"),
    [((32, 4, 1), (16, 4, 1), 128), ((4, 64, 1), (4, 32, 1), 64), ((96, 1, 1), (96, 1, 1), None), ((), (), None)],
)
def test_a_tiles_rows_are_read_from_whichever_axis_follows_them(whole, half, rows):
    assert shapes.tile_rows(4096, trials.Launched("k", whole), trials.Launched("k", half)) == rows


def test_a_batch_size_that_stops_the_host_is_run_however_many_others_changed():
    old, new = (trials.Trial("ok", launches=[trials.Launched(name)]) for name in "ab")
    changed = {MulMat("q4_0", 64, n, 32): (old, trials.Trial("fault") if n == 14 else new) for n in range(8, 16)}
    assert [each.n for each in shapes.worth_timing(changed)] == [8, 9, 10, 11, 14]


def test_the_chosen_tests_cover_each_option_and_each_two_together():
    def case(n, bs, bias, gate):
        return f"MUL_MAT_FUSION(type=q8_0,m=16,n={n},bs={bs},with_bias={bias},with_gate={gate})"

    plain, batched, both = case(1, "[1,1]", 0, 0), case(1, "[2,3]", 0, 0), case(2, "[1,1]", 1, 1)
    alone = [case(1, "[1,1]", 1, 0), case(1, "[1,1]", 0, 1)]
    only_larger = case(9, "[1,1]", 0, 0)
    assert cases.covering([plain, *alone, batched, both, only_larger]) == [plain, *alone, batched, both]


@pytest.mark.parametrize("header", ["src/ggml-backend-impl.h", "include/ggml-cuda.h"])
def test_any_header_that_the_back_end_includes_starts_a_review(peer, tmp_path, header):
    base = Tree.find(peer("ggml") / "current")
    tree = Tree.find(shutil.copytree(base.root, tmp_path / "ggml"))
    (path := tree.root / header).write_text(path.read_text() + "syntax error\n")
    assert reach_of(base, tree).edited == [header]
