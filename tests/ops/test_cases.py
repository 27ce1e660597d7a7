import re

import pytest

from workbench.errors import InputError
from workbench.ops import FlashAttn, MulMat, MulMatId, parse_case
from workbench.ops.cases import split_parameters

CASE = "type_a=f16,type_b=f32,m=64,n=2,k=96,bs=[4,1],nr=[2,1],per=[0,1,2,3],k_v=192,o=1"
ATTENTION = "kv=512,nb=3,mask=1,max_bias=0.000000,logit_softcap=0.000000"
NEW_ATTENTION = f"FLASH_ATTN_EXT(hsk=64,hsv=64,nh=4,nr23=[2,3],{ATTENTION},sinks=0,prec=f32,type_K=f16,type_V=f16)"


@pytest.mark.parametrize(
    "text",
    [
        CASE,
        f"mul_mat({CASE})",
        f"  MUL_MAT({CASE}):   852 runs -  3.10 us/run - 196.61 kFLOP/run - \x1b[1;34m 63.42 GFLOPS\x1b[0m\r\n",
        f"  MUL_MAT({CASE}): [MUL_MAT] NMSE = 0.25 > 0.0005 \x1b[1;31mFAIL\x1b[0m",
        f"ROCm0 MUL_MAT {CASE} 1.38 1.39 1.01",
        f"| ROCm0 | MUL_MAT | `{CASE}` | 1.38 |",
        f"| ROCm0 | MUL_MAT | {CASE}|1.38 |".replace("_", "\\_"),
        f'"ROCm0","MUL_MAT","{CASE}","support","1","yes","ROCm"',
        f"VALUES ('ROCm0', 'MUL_MAT', '{CASE},src_overlap=0,m_v=0,pad=0', 'perf');",
        f"MUL_MAT({CASE})".replace(",", ", "),
        f"MUL_MAT({CASE})".replace("k_v=192,o=1", "v=1"),
    ],
)
def test_one_case_in_every_dress(text):
    assert parse_case(text) == MulMat("f16", 64, 2, 96, (4, 1), (2, 1), k_v=192)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("MUL_MAT(type_a=q4_K,type_b=f32,m=16,n=1,k=256,bs=[1,1],nr=[1,1])", MulMat("q4_K", 16, 1, 256)),
        ("type_a=q4_0,type_b=f32,n_mats=8,n_used=2,b=1,m=64,n=5,k=32,o=1", MulMatId("q4_0", 64, 5, 32, 8, 2, True)),
        (f"FLASH_ATTN_EXT(hs=64,nh=4,{ATTENTION},type_KV=f16)", FlashAttn("f16", 512, 3, 64, 4, 1, "random")),
        ("FLASH_ATTN_EXT(hsk=64,hsv=64,nh=4,nr=2,kv=512,nb=3,mask=0)", FlashAttn("f16", 512, 3, 64, 4, 2, "none")),
        (NEW_ATTENTION, FlashAttn("f16", 512, 3, 64, 12, 2, "random")),
    ],
)
def test_other_operations_and_older_builds(text, problem, capsys):
    assert parse_case(text) == problem
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Backend 1/2: ROCm0", "no test-backend-ops case"),
        (f"MUL_MAT({CASE})\nMUL_MAT({CASE})", "found 2"),
        (f"{CASE}\n{CASE}", "found 2"),
        ("ADD(type=f32,ne=[1,1,8,1],nr=[1,1,1,1])", "unknown operation 'ADD'"),
        ("MUL_MAT(type_a=f16,m=4,n=1)", "has no k"),
        ("MUL_MAT(type_a=f16,m=4,n=1,k=8,bs=[4,", r"bs=\[4 is not a list of 2"),
        (CASE.replace("m=64", "m=6.4"), "m=6.4 is not a whole number"),
        (CASE.replace("type_b=f32", "type_b=f16"), "type_b=f16 is not supported"),
        (CASE + ",m_v=128", "m_v=128 is not supported"),
        (CASE + ",n=8", "n twice"),
        (NEW_ATTENTION.replace("hsv=64", "hsv=32"), "hsv=32"),
        (NEW_ATTENTION.replace("sinks=0", "sinks=1"), "sinks=1"),
        (NEW_ATTENTION.replace("type_V=f16", "type_V=q8_0"), "type_V=q8_0"),
    ],
)
def test_what_cannot_be_run_is_named(text, message):
    with pytest.raises(InputError, match=message):
        parse_case(text)


def test_a_layout_that_is_not_reproduced_is_pointed_out(capsys):
    parse_case(NEW_ATTENTION.replace(")", ",permute=[0,2,1,3],kv_view=1)"))
    assert "permute=[0,2,1,3] is not reproduced" in capsys.readouterr().err


def test_the_splitter_takes_any_operation():
    assert split_parameters("type=f32,ne=[1, 2,3],eps=1e-05") == {"type": "f32", "ne": "[1,2,3]", "eps": "1e-05"}


def test_published_cases_have_the_flops_printed_beside_them(shared):
    checked = 0
    for path in shared("results").glob("tbo-console*"):
        for line in path.read_text().splitlines():
            if printed := re.search(r"(?:MUL_MAT|FLASH_ATTN_EXT)\(.* ([\d.]+) ([MG])FLOP/run", line):
                unit = {"M": 1e6, "G": 1e9}[printed[2]]
                assert parse_case(line).flops / unit == pytest.approx(float(printed[1]), abs=0.006)
                checked += 1
    assert checked > 100


def test_published_strided_cases(shared):
    lines = (shared("results") / "pr17437_rx9070xt_per-op.txt").read_text().splitlines()
    assert {problem for line in lines if "MUL_MAT" in line and (problem := parse_case(line)).batches > 1} == {
        MulMat("f16", 128, 1, 16416, (8, 1), (4, 1), k_v=32832),
        MulMat("f16", 16416, 1, 128, (8, 1), (4, 1), per=(0, 2, 1, 3)),
    }
