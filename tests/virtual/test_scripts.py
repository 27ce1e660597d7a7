"""Python programs on the virtual card: hip-python's scripts, and the workbench itself."""

import json
import sys
import weakref
from pathlib import Path

import numpy as np
import pytest

from tests.sweeps.conftest import TOY
from workbench import devices, virtual
from workbench.emulator import AddressSpace
from workbench.virtual import marks, products
from workbench.virtual.ledger import ON_THE_HOST
from workbench.virtual.memory import Memory

SCRIPTS = Path(__file__).with_name("scripts.py")


def ledger_of(*arguments, target="gfx1201", **options):
    outcome = virtual.run([sys.executable, *map(str, arguments)], devices.get(target), **options)
    assert outcome.status == 0
    return outcome.ledger


def test_hiprtc_compiles_and_every_launch_prints(capfd):
    assert not ledger_of(SCRIPTS, "prints").faults
    assert capfd.readouterr().out == "launch 1\nlaunch 2\n" + "hello\n" * 3


def test_a_launch_is_left_out_only_while_it_would_change_nothing():
    ledger = ledger_of(SCRIPTS, "repeats")
    assert (ledger.launches, ledger.repeated, ledger.gave_times, ledger.faults) == (30, 18, True, [])


@pytest.mark.parametrize("strip_columns", [2, 256])
def test_blas_is_computed_on_the_host_and_checked(monkeypatch, strip_columns):
    monkeypatch.setattr(products, "STRIP_ELEMENTS", 0)
    monkeypatch.setattr(products, "FEWEST_STRIP_COLUMNS", strip_columns)
    ledger = ledger_of(SCRIPTS, "products")
    assert [str(fault) for fault in ledger.faults] == [
        "out_of_bounds in hipblasSgemm: reads 116 bytes at byte 0 of allocation 95 (hipMalloc), which has 100 bytes",
        "uninitialized in hipblasSgemm: reads part of A that nothing wrote",
    ]
    row = ledger.rows()[0]
    assert (row["kernel"], row["grid"], row["reason"]) == ("hipblasGemmStridedBatchedEx", "5x3x4x2", ON_THE_HOST)


@pytest.mark.parametrize("target", ["gfx1100", "gfx1151", "gfx1201"])
def test_tritons_code_runs(peer, target):
    code = peer("triton") / f"{target}.hsaco"
    ledger = ledger_of(SCRIPTS, "triton", code, code.with_suffix(".lds").read_text(), target=target)
    assert (ledger.launches, ledger.faults) == (1, [])


def test_what_the_workbench_measures_here_says_that_it_is_simulated(tmp_path):
    sweep = ("sweep", TOY, "--measure", "--defaults", "--store", tmp_path / "rows.sqlite", "--format", "json")
    with (tmp_path / "rows.json").open("w") as out:
        ledger = ledger_of("-m", "workbench", *sweep, target="780M", stdout=out)
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert (row["status"], row["device"]) == ("ok", "Radeon 780M (virtual)")
    assert "simulated" in row["driver"] and ledger.repeated > 0.9 * ledger.launches
    (simulated,) = (each["model_time_us"] for each in ledger.rows() if each["kernel"].startswith("toy"))
    assert row["time_us"] == pytest.approx(simulated, rel=0.02)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["no-such-program"], "cannot run no-such-program: No such file or directory"),
        (["--out", "rows.txt", "true"], "--out takes a .csv or .json file"),
        (["--out", "nowhere/rows.csv", "true"], "there is no folder nowhere"),
        (["--target", "sm_90", "true"], "sm_90"),
    ],
)
def test_bad_input_is_one_message(cli, arguments, cause):
    result = cli("run", *arguments)
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1) and cause in result.stderr


def test_a_program_that_never_calls_hip_is_told_so(cli):
    result = cli("run", "sh", "-c", "exit 7")
    assert result.exit_code == 7 and "never called HIP" in result.stderr


def test_marks_that_share_their_pages_still_change_apart(monkeypatch):
    monkeypatch.setattr(marks, "SHORTEST_RUN", 0)
    allocation = AddressSpace().allocate(4 * marks.PIECE, "large")
    filled = allocation.filled
    filled[5:-1] = 1
    marks.shrink(allocation, 5, len(filled))
    assert Path("/proc/self/maps").read_text().count("memfd:ones") == 2
    filled[marks.PIECE] = 0
    assert np.flatnonzero(filled == 0).tolist() == [*range(5), marks.PIECE, len(filled) - 1]


def test_a_freed_block_keeps_no_bytes_for_whoever_remembers_it():
    memory = Memory(host=None, capacity=1 << 20)
    block = memory.allocate(4096, "device", "hipMalloc")
    data = weakref.ref(block.allocation.data)
    memory.release(block)
    assert data() is None
