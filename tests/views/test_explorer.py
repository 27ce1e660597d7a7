import json
import shlex
import shutil
import time
from pathlib import Path
from threading import Event

import ipywidgets as widgets
import nbformat
import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import workbench as wb
from workbench.views.explorer import evaluator

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
SMALL = {"m": 128, "k": 512}


def descendants(widget):
    yield widget
    for child in getattr(widget, "children", ()):
        yield from descendants(child)


def shown(explorer):
    return "\n".join(each.value for each in descendants(explorer.wait().widget) if isinstance(each, widgets.HTML))


def press(explorer, label):
    next(each for each in descendants(explorer.widget) if getattr(each, "description", "") == label).click()


@pytest.fixture
def explore():
    opened = []
    yield lambda *args, **values: opened.append(wb.explore(*args, **values)) or opened[-1]
    for explorer in opened:
        explorer.close()


@pytest.fixture
def transpose(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    return tmp_path / "transpose.py"


def test_a_control_changes_the_figures_against_the_baseline(explore, transpose):
    explorer = explore(transpose, "rdna3", m=64, n=64)
    assert "32 cycles, 1 if clean" in shown(explorer)
    assert '<span class="wb-better">-100%</span>' in shown(explorer.set(pad=4))
    press(explorer, "Pin as baseline")
    assert 'class="wb-better"' not in shown(explorer)
    assert explorer.rows["lds_conflict_cycles"].tolist() == [128 * 31, 0]


def test_an_invalid_choice_says_why(explore, transpose):
    explorer = explore(transpose, "rdna4", m=64, n=64, pad=6)
    assert "pad must be whole floats" in shown(explorer)
    assert "m must be from 1" in shown(explorer.set(m=0))


def test_a_slow_answer_never_replaces_a_newer_one(explore, transpose, monkeypatch):
    started, release, compile_point = Event(), Event(), evaluator.compile_point

    def slow_for_eight(point):
        if point.pad == 8:
            started.set()
            release.wait(60)
        return compile_point(point)

    monkeypatch.setattr(evaluator, "compile_point", slow_for_eight)
    explorer = explore(transpose, "rdna4", m=64, n=64, pad=8)
    assert started.wait(60)
    newer = shown(explorer.set(pad=4))
    release.set()
    explorer._evaluator.close()
    assert shown(explorer) == newer
    assert "pad=4" in newer
    assert explorer.rows["pad"].tolist() == [4]


def test_saving_the_source_refreshes_the_view(explore, transpose):
    explorer = explore(transpose, "rdna4", m=64, n=64)
    assert "✓ right" in shown(explorer)
    source = transpose.with_suffix(".hip")
    source.write_text(source.read_text().replace("__syncthreads();", ""))
    deadline = time.monotonic() + 60
    while "✓ right" in shown(explorer) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert explorer.wait().rows["status"].tolist() == ["fault"]


def test_the_command_and_the_standalone_file_reproduce_the_point(explore, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    explorer = explore("mmf", "RX 7800 XT", type="bf16", pad=32, **SMALL)
    press(explorer.wait(), "Command")
    command = shown(explorer).partition('wb-command">')[2].partition("</pre>")[0]
    (row,) = json.loads(cli(*shlex.split(command)[1:], "--format", "json").stdout)
    (seen,) = explorer.rows.to_dict("records")
    assert all(row[name] == seen[name] for name in ("device", "type", "pad", "vgprs", "lds_cycles", "model_time_us"))

    press(explorer, "Save .hip")
    press(explorer, "Save .hip")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mmf-gfx1101-2.hip", "mmf-gfx1101.hip"]
    assert '#include "' not in (tmp_path / "mmf-gfx1101.hip").read_text()
    assert wb.compile(tmp_path / "mmf-gfx1101.hip", "gfx1101").kernel("mmf").code_bytes == row["code_bytes"]


def test_a_cell_becomes_a_kernel_with_the_cells_own_line_numbers():
    shell = InteractiveShell.instance()
    shell.run_line_magic("load_ext", "workbench")
    source = "#include <hip/hip_runtime.h>\n__global__ void fill(int* out) {\n    out[threadIdx.x] = VALUE;\n}\n"
    cell = shell.run_cell_magic("hip", "mine -t rdna2 -D VALUE=7", source)
    out = np.zeros(31, np.int32)
    (fault,) = wb.emulate(shell.user_ns["mine"].kernel("fill"), grid=1, block=32, args=[out]).faults
    assert (fault.kind, fault.line) == ("out_of_bounds", 4)
    assert "gfx1030" in cell._repr_html_()
    with pytest.raises(wb.WorkbenchError, match=r"mine\.hip:4.*VALUE"):
        shell.run_cell_magic("hip", "mine -t rdna2", source)


def test_the_explorer_works_in_jupyterlab(lab, tab, tmp_path):
    cell = nbformat.v4.new_code_cell(
        f"import workbench as wb\nwb.explore('mmf', ['rdna3', 'rdna4'], swizzle='none', **{SMALL})"
    )
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    (tmp_path / "lab").mkdir()
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "lab/tour.ipynb")
    tab.goto(lab())
    tab.get_by_text("| Idle").wait_for()
    tab.locator(".jp-CodeCell .cm-content").click()
    tab.keyboard.press("Control+Enter")

    conflicts = tab.locator("[data-figure=lds_conflict_cycles] td").last
    for pad, expected in [("16", "none"), ("0", "of them")]:
        tab.locator(".wb-parameter-pad").get_by_role("button", name=pad, exact=True).click()
        conflicts.filter(has_text=expected).wait_for()
    tab.locator(".wb-panels").get_by_text("if clean").first.wait_for()

    tab.get_by_role("tab", name="Roofline").click()
    tab.locator(".wb-explorer svg.marks").get_by_text("FLOP per byte").first.wait_for()
    tab.get_by_role("tab", name="Sweep so far").click()
    tab.locator("svg.marks .role-mark path[aria-label*='pad: 16']:visible").first.dispatch_event("click")
    conflicts.filter(has_text="none").wait_for()
