"""A kernel's LDS is as large as its compiled code says, and a point that does not fit is invalid."""

from dataclasses import replace
from importlib import import_module

import pytest

import workbench as wb
from workbench import devices
from workbench.catalog import builtin
from workbench.catalog.builtin import lds, mmq, mmqf
from workbench.sweeps.check import check
from workbench.sweeps.evaluation import compile_point

TOO_LARGE = {"tile_m": 256, "tile_n": 16, "tile_k": 256, "waves": 8, "k_step": 16, "split_k": 1, "stage_weights": True}


def nvidia(name):
    pytest.importorskip("cuda.bindings.nvrtc", reason="needs the nvidia extra")
    return devices.Device(name, devices.nvidia_target(name), 132, 1980, 3350, 50, 0)


def point_of(kernel, type, device, settings=None, **shape):
    return kernel.point(kernel.problem(type, **{"m": 64, "k": 1024, **shape}), device, settings)


def test_tiles_that_do_not_fit_are_invalid_and_say_by_how_much():
    row = compile_point(point_of(wb.kernel("mmf"), "f16", devices.get("rdna3"), TOO_LARGE)).row
    needed = (256 + 16) * (256 * 2 + 16)
    assert (row["status"], row["reason"]) == ("invalid", f"it needs {needed} bytes of LDS, and a workgroup has 65536")


def test_check_does_not_take_given_tiles_that_do_not_fit_for_a_fault():
    rows = check(["mmf"], ["rdna3"], ["f16"], values=TOO_LARGE | {"n": 5})
    assert set(rows["status"]) == {"invalid"}


def test_tiles_that_fill_the_lds_leave_no_room_for_the_flag_of_split_k():
    full = {"tile_m": 128, "tile_n": 128, "tile_k": 64, "waves": 8, "buffers": 2, "pad": 0, "wgmma": False}
    rows = [
        compile_point(point_of(wb.kernel("gemm"), "f16", devices.get("rdna4"), full | {"split_k": split_k})).row
        for split_k in (1, 2)
    ]
    assert rows[0]["lds_bytes"] == 65536
    assert "needs 65540 bytes" in rows[1]["reason"]


def test_a_size_that_is_set_alone_moves_the_others_until_they_fit():
    usual, fitted = (point_of(wb.kernel("mmf"), "f16", devices.get("rdna4"), given) for given in ({}, {"tile_k": 256}))
    unfitted = replace(usual, settings={**usual.settings, "tile_k": 256})
    assert lds.is_refusal(compile_point(unfitted).row["reason"])
    assert (fitted.tile_k, compile_point(fitted).row["status"]) == (256, "ok")


def test_the_stated_size_counts_a_decoders_table():
    point = point_of(wb.kernel("mmq"), "iq2_s", devices.get("rdna4"), n=16)
    assert compile_point(point).row["lds_bytes"] == lds.need(point, mmq.build(point)).total


@pytest.mark.parametrize("name", ["mmq", "mmqf", "mmf", "gemm", "flash_attn"])
def test_what_is_concluded_without_compiling_is_true(name):
    kernel, build, device = wb.kernel(name), import_module(f"{builtin.__name__}.{name}").build, devices.get("rdna4")
    usual = kernel.point(kernel.problem(), device)
    other = usual
    for parameter in kernel.parameters:  # as many changes at once as are said to take no more
        for value in parameter.values:
            changed = replace(other, settings={**other.settings, parameter.name: value})
            is_new = value != usual.settings[parameter.name] and not changed.objection()
            if is_new and lds.takes_no_more(build(changed), build(usual)):
                other = changed
    assert other.settings != usual.settings
    assert lds.need(other, build(other)).total <= lds.need(usual, build(usual)).total


def test_a_launch_on_nvidia_follows_an_edit_to_the_source(tmp_path):
    original, device = wb.kernel("mmf"), nvidia("sm_90")
    edited = replace(original, source=tmp_path / "mmf.hip")
    edited.source.write_text(original.source.read_text().replace("union Lds {", "union Lds { u8 more[200000];"))
    assert point_of(edited, "f16", device).prepare().launches[-1].lds_bytes == 200000


@pytest.mark.parametrize(("name", "type", "target"), [("mmf", "f32", "sm_86"), ("mmqf", "q8_0", "sm_120")])
def test_defaults_fit_nvidias_chips_with_less_lds(name, type, target):
    row = compile_point(point_of(wb.kernel(name), type, nvidia(target), n=64, k=4096)).row
    assert row["status"] == "ok"
    assert row["lds_bytes"] <= 99 * 1024


def test_a_launch_on_nvidia_stays_within_what_the_source_states():
    point = point_of(wb.kernel("mmqf"), "iq2_xs", nvidia("sm_90"), m=65536, n=16, k=256)
    launch, stated = point.prepare().launches[-1], lds.need(point, mmqf.build(point))
    assert (launch.lds_bytes, launch.total_lds_bytes) == (stated.launched, stated.total)
    assert launch.kernel.scratch_bytes == 0
