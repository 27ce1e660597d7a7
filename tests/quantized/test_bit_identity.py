"""Which of mmvq's variants keep every bit of the output: the answers known from lucebox-ggml's pull request 20."""

from functools import cache

import numpy as np
import pytest

import workbench as wb
from workbench import devices, sweeps

FP2, FP3 = "q2_0_rocmfp2", "q3_0_rocmfpx"


@cache
def evaluated(type, **settings):
    kernel = wb.kernel("mmvq")
    one_wave_a_row = {"waves": 1, "rows": 1, "split_k": 1}
    point = kernel.point(kernel.problem(type, m=256, n=1, k=4096), devices.get("gfx1151"), one_wave_a_row | settings)
    evaluation = sweeps.evaluate(point, whole=True)
    assert evaluation.ok, evaluation.row["reason"]
    return evaluation


def share_changed(before, after):
    return np.mean(before.operation.output.view(np.uint32) != after.operation.output.view(np.uint32))


def mnemonics(evaluation):
    return " ".join(instruction.mnemonic for instruction in evaluation.operation.launches[-1].kernel.instructions())


@pytest.mark.parametrize("change", [{"chains": 2}, {"chains": 4}, {"dot": "scalar"}, {"rows": 4}, {"waves": 4}])
def test_integer_order_and_tiling_keep_the_bits(change):
    assert share_changed(evaluated(FP2, vdr=4), evaluated(FP2, vdr=4, **change)) == 0


def test_the_scalar_stand_in_has_no_dot4():
    assert "v_dot4" in mnemonics(evaluated(FP2, vdr=4))
    assert "v_dot4" not in mnemonics(evaluated(FP2, vdr=4, dot="scalar"))


@pytest.mark.parametrize("reduction", ["ds_swizzle", "ds_bpermute"])
def test_every_reduction_keeps_the_bits(reduction):
    variant = evaluated(FP2, vdr=4, reduction=reduction)
    assert reduction in mnemonics(variant)
    assert share_changed(evaluated(FP2, vdr=4), variant) == 0


def test_the_ascending_butterfly_changes_about_six_outputs_in_ten():
    assert 0.45 < share_changed(evaluated(FP2, vdr=4), evaluated(FP2, vdr=4, butterfly="ascending")) < 0.75


@pytest.mark.parametrize("vdr", [2, 4])
def test_fp3s_decoders_agree(vdr):
    assert share_changed(evaluated(FP3, vdr=vdr, decoder="straddle"), evaluated(FP3, vdr=vdr, decoder="window")) == 0


def test_fp3_at_vdr_4_changes_about_three_outputs_in_four_and_is_cheaper():
    before, after = evaluated(FP3, vdr=2, decoder="straddle"), evaluated(FP3, vdr=4, decoder="window", chains=2)
    assert 0.6 < share_changed(before, after) < 0.9
    difference = (after.operation.output - before.operation.output).astype(np.float64)
    assert np.sum(difference**2) / np.sum(before.operation.output**2) < 1e-13
    assert after.row["valu_cycles"] < before.row["valu_cycles"]
