"""Whatever is called best, or exported, has run whole."""

import json
import shutil
from functools import partial

import numpy as np
import pytest

import workbench as wb
from tests.catalog.test_own_kernels import EXAMPLES
from workbench.results.rows import checked
from workbench.results.store import load
from workbench.sweeps import ranked
from workbench.sweeps.running import stages

# The fewer the steps, the faster. With at most `flawed` of them, one interior workgroup is wrong.
BODY = """unsigned state = i;
    _Pragma("nounroll") for (int step = 0; step < steps; ++step) state = state * state + step;
    if (state != 0x5eed5eedu) y[i] = x[i] + (blockIdx.x == 77 && steps <= flawed ? 1e3f : 0);"""


@pytest.fixture
def sweep(declare, tmp_path):
    def run(flawed, steps=(200, 300, 400, 500), **options):
        def launch(point, x, output):
            arguments = [x, output, np.int32(point.steps), np.int32(flawed)]
            return wb.Launch(point.kernel(source=kernel.source), point.n // 64, 64, arguments)

        signature = "const float* x, float* y, int steps, int flawed"
        kernel = declare(BODY, signature, shape={"n": 64 * 500}, parameters={"steps": steps}, launch=launch)
        return wb.sweep(kernel, "gfx1103", store=tmp_path / "store", **options).set_index("steps").sort_index()

    return run


def test_a_mistake_in_one_interior_workgroup_of_the_example_is_found(cli, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    source, stray = tmp_path / "transpose.hip", "if (blockIdx.y == 5 && blockIdx.x == 7) out[rows * columns + x] = 1;"
    source.write_text(source.read_text().replace("__syncthreads();", f"__syncthreads(); {stray}"))
    result = cli("sweep", tmp_path / "transpose.py", "-t", "rdna3", "--set", "pad=0,4")
    assert [line.split()[2] for line in result.stdout.splitlines()[1:]] == ["fault", "fault"]
    assert "transpose FAILS on RX 7900 XTX (gfx1100) at 2 of 2 points" in result.stderr
    assert "best" not in result.stderr


def test_only_the_best_runs_whole_unless_more_is_asked_for(sweep):
    assert checked(sweep(0, whole="none")).tolist() == ["sampled"] * 4
    assert checked(sweep(0)).tolist() == ["whole", "sampled", "sampled", "sampled"]
    assert checked(sweep(0, whole="all")).tolist() == ["whole"] * 4


@pytest.mark.parametrize("options", [{}, {"budget": 4}, {"across": "shape"}])
def test_a_winner_that_fails_whole_gives_way_to_the_next(sweep, options):
    rows = sweep(300, **options)
    assert rows["status"].tolist() == ["wrong", "wrong", "ok", "ok"]
    assert rows["model_time_us"].notna().tolist() == [False, False, True, True]
    assert (ranked(rows).index[0], rows.loc[400, "sampled"]) == (400, 1)


def test_the_longest_whole_run_starts_first_and_each_row_gets_its_own_outcome(sweep, monkeypatch):
    emulate, order = stages.emulate_point, []

    def noting(evaluation, **options):
        order.extend([evaluation.point.steps] * options["whole"])
        return emulate(evaluation, **options)

    monkeypatch.setattr(stages, "emulate_point", noting)
    assert sweep(300, jobs=1)["status"].tolist() == ["wrong", "wrong", "ok", "ok"]
    assert order == [200, 400, 300]


def test_a_stored_sample_is_confirmed_once_and_the_store_keeps_the_outcome(sweep, tmp_path, monkeypatch):
    assert set(sweep(200, whole="none")["status"]) == {"ok"}
    assert sweep(200)["status"].tolist() == ["wrong", "ok", "ok", "ok"]
    assert load(tmp_path / "store").sort_values("steps")["status"].tolist() == ["wrong", "ok", "ok", "ok"]
    monkeypatch.setattr(stages, "emulate_point", partial(pytest.fail, "a finished point ran again"))
    assert sweep(200).loc[200, "status"] == sweep(200, whole="none").loc[200, "status"] == "wrong"


@pytest.mark.parametrize("steps", [(500, 400, 300, 200), (200, 400)], ids=["winner fails", "default fails"])
def test_what_is_exported_has_run_whole(sweep, tmp_path, steps):
    sweep(300, steps, export=tmp_path / "table.json", whole="none")
    assert [row["settings"] for row in json.loads((tmp_path / "table.json").read_text())["rows"]] == [{"steps": 400}]


def test_a_measured_winner_is_emulated_whole_for_what_a_gpu_would_not_notice(radeon, sweep):
    radeon(target="gfx1103")
    rows = sweep(0, (200, 400), measure=True)
    assert rows["time_us"].notna().all()
    assert rows.loc[rows["verdict"].notna(), "sampled"].tolist() == [1]


def test_a_measured_winner_that_fails_whole_loses_its_time_in_the_store_too(radeon, sweep, tmp_path, monkeypatch):
    radeon(target="gfx1103")
    emulate = stages.emulate_point

    def racing(evaluation, **options):
        emulate(evaluation, **options)
        return (
            evaluation.reject("fault", "a race") if options["whole"] and evaluation.point.steps == 200 else evaluation
        )

    monkeypatch.setattr(stages, "emulate_point", racing)
    for rows in (sweep(0, (400, 200), measure=True), load(tmp_path / "store").set_index("steps").sort_index()):
        assert rows["status"].tolist() == ["fault", "ok"]
        assert rows["time_us"].notna().tolist() == [False, True]


def test_the_table_tells_sampled_from_whole_and_spells_the_winner_out(cli):
    result = cli("sweep", EXAMPLES / "transpose.py", "-t", "rdna3", "--set", "pad=0,4", "--fresh")
    assert [line.split()[1:4] for line in result.stdout.splitlines()[1:]] == [
        ["0", "ok", "sampled"],
        ["4", "ok", "whole"],
    ]
    assert "best on RX 7900 XTX for transpose type=f32 m=1000 n=1500: tile=32 pad=4," in result.stderr
