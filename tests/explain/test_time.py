"""A run's modelled time: its card, its stalls by line, its timeline and its trace."""

import json
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from tests.emulator.support import build, line_of
from workbench import devices, explain, timing
from workbench.errors import InputError
from workbench.explain.time import timeline
from workbench.timing.abi import CAUSES, EVENT

ROOT = Path(__file__).parents[2]
SOURCE = """
KERNEL gather(const float* in, float* out) {
    SHARED float tile[128 * 32];
    float sum = 0;
    _Pragma("nounroll") for (int step = 0; step < 8; ++step) {
        float loaded = in[(BID * 8 + step) * 128 + TID];  // load <script>
        float doubled = loaded * loaded;  // first use
        tile[TID * 32] = doubled;  // conflict
        BARRIER;  // barrier
        sum += tile[0];  // broadcast
        BARRIER;  // again
    }
    out[BID * 128 + TID] = sum;  // store
}
"""


def emulated(target, **options):
    buffers = np.ones(200 * 8 * 128, np.float32), np.zeros(200 * 128, np.float32)
    return explain.emulate(build(SOURCE, target).kernels[0], 200, 128, buffers, **{"sample": 2} | options)


@pytest.fixture(scope="module")
def run():
    return emulated("gfx1101")


@pytest.fixture(scope="module")
def time(run):
    return run.time("RX 7800 XT")


def test_the_breakdown_adds_up_as_it_is_shown(time):
    added = sum(time.breakdown[name] for name in ("latency", "barriers", "tail", "launch"))
    units = "valu", "lds", "l0", "spills", "l1", "l2", "channels", "mall", "dram"
    busiest = max(time.breakdown[name] for name in units)
    assert time.time_us == pytest.approx(busiest + added)
    assert time.breakdown[time.bound] == max(time.breakdown.values())


def test_a_cold_cache_takes_the_inputs_from_dram(run, time):
    assert run.time("RX 7800 XT", cache="cold").breakdown["dram"] > time.breakdown["dram"]


@pytest.mark.parametrize("name", [None, "all", "rdna3", " RDNA3", "gfx1101", "rdna4,gfx1101"])
def test_a_wider_name_means_the_card_that_fits_the_code(run, name):
    assert run.time(name).device == devices.get("gfx1101")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("rdna4", r"compiled for gfx1101.*RX 9070 XT \(gfx1201\).*choose from .*RX 7800 XT"),
        ("RX 7900 XTX", "compiled for gfx1101"),
        ("RX 7800 XT,RX 7700 XT", "one at a time"),
        ("sm_90", "NVIDIA"),
        (ROOT / "tests/devices/format1/calibrated-h100.toml", "of Radeons, not of NVIDIA H100"),
        ("RX 7801 XT", "nearest: RX 7800 XT"),
    ],
)
def test_a_card_that_cannot_run_the_code_is_refused(run, name, words):
    with pytest.raises(InputError, match=words):
        run.time(name)


def test_a_run_that_stopped_has_no_time_and_a_faulty_one_says_so():
    with pytest.raises(InputError, match=r"stopped before its end.*instruction_budget"):
        emulated("gfx1101", budget=50).time()
    short = [np.ones(8 * 128, np.float32), np.zeros(127, np.float32)]
    faulty = explain.emulate(build(SOURCE, "gfx1101").kernels[0], 1, 128, short)
    assert "this run has a fault" in repr(faulty.time())


def test_it_shows_as_modelled_with_its_error(time):
    error = timing.caveat("", time.device)
    page = time._repr_html_()
    assert all("on RX 7800 XT (gfx1101), modelled" in shown and error in shown for shown in (repr(time), page))
    assert "&lt;script&gt;" in page and "<script>" not in page


@pytest.mark.parametrize("target", ["gfx1030", "gfx1101", "gfx1201"])
def test_a_wait_counts_on_the_line_of_its_access(target):
    run = emulated(target)
    time = run.time()
    lines = time.lines().set_index("line")

    def with_any(cause):
        return set(lines.index[lines[f"stall_{cause}"] > 0])

    def at(*marks):
        return [line_of(SOURCE, f"// {mark}") for mark in marks]

    assert with_any("memory") == set(at("load", "store"))
    assert with_any("lds") == set(at("conflict", "broadcast"))
    assert with_any("barrier") == set(at("barrier", "again"))
    assert lines["stall_lds"].idxmax() == at("conflict")[0]

    booked = timing.estimate([run.execution], time.device, cache="warm").launches[0].stalls.sum(axis=0)
    assert [lines[f"stall_{cause}"].sum() for cause in CAUSES] == pytest.approx(booked, abs=20)


def test_a_timeline_gives_a_place_to_each_wave_and_a_cause_to_each_cycle():
    lds, valu = CAUSES.index("lds"), CAUSES.index("valu")
    events = np.zeros(4, EVENT)
    columns = {"wave": [0, 5, 0, 8], "reached": [0, 2, 1, 12], "ready": [0, 2, 7, 12], "issued": [0, 5, 9, 12]}
    for name, values in (columns | {"waited_for": lds, "queued_for": valu}).items():
        events[name] = values
    spans = timeline.spans(events, waves_per_workgroup=4)
    assert spans[["slot", "workgroup", "wave", "start", "cycles", "cause"]].to_numpy().tolist() == [
        [0, 0, 0, 0, 1, "issue"],
        [0, 0, 0, 1, 6, "lds"],
        [0, 0, 0, 7, 2, "valu"],
        [0, 0, 0, 9, 1, "issue"],
        [0, 2, 0, 12, 1, "issue"],
        [1, 1, 1, 2, 3, "valu"],
        [1, 1, 1, 5, 1, "issue"],
    ]
    empty = timeline.EMPTY
    assert timeline.strip(spans, 4, 0, 12).causes.tolist() == [[lds, lds, valu, empty], [empty, valu, empty, empty]]


def test_a_trace_nests_as_its_format_asks(time, tmp_path):
    events = json.loads(time.save_trace(tmp_path / "waves.json").read_text())["traceEvents"]
    assert "modelled" in events[0]["args"]["name"]
    slices = [each for each in events if each["ph"] == "X"]
    assert {each["tid"] for each in slices} == {each["tid"] for each in events if each["name"] == "thread_name"}

    def cycles(tid, *kinds):
        own = (each for each in slices if each["tid"] == tid and each["cat"] in kinds)
        return [range(round(1000 * each["ts"]), round(1000 * (each["ts"] + each["dur"]))) for each in own]

    for tid in {each["tid"] for each in slices}:
        waves, parts = cycles(tid, "wave"), cycles(tid, "stall", "issue")
        assert all(first.stop <= second.start for level in (waves, parts) for first, second in pairwise(level))
        assert {cycle for each in waves for cycle in each} == {cycle for each in parts for cycle in each}
    stores = {each["args"]["line"] for each in slices if each["name"] == "ds_store_b32"}
    assert stores == {f"kernel.hip:{line_of(SOURCE, '// conflict')}"}


TRANSPOSE = ("explain", ROOT / "docs/examples/transpose.py", "-m", 64, "-n", 64)


def test_the_command_says_where_the_time_goes_and_saves_a_trace(cli, tmp_path):
    shown = cli(*TRANSPOSE, "--trace", tmp_path / "waves.json").stdout
    assert "on RX 9070 XT (gfx1201), modelled" in shown and "the waves on one SIMD" in shown
    assert "transpose" in json.loads((tmp_path / "waves.json").read_text())["traceEvents"][0]["args"]["name"]
    rows = json.loads(cli(*TRANSPOSE, "--format", "json").stdout)
    assert "__syncthreads" in max(rows, key=lambda row: row["stall_barrier"])["source"]


@pytest.mark.parametrize(("name", "words"), [("kernel.hip", "a .json file"), ("absent/t.json", "there is no folder")])
def test_a_trace_replaces_no_source_and_needs_its_folder(cli, tmp_path, name, words):
    result = cli(*TRANSPOSE, "--trace", tmp_path / name)
    assert (result.exit_code, result.stdout, list(tmp_path.iterdir())) == (2, "", []) and words in result.stderr
