import shutil
from functools import partial
from pathlib import Path

import pytest

import workbench as wb
from tests.runtime.conftest import radeon  # noqa: F401 (a fixture)

TOY = Path(__file__).with_name("toy.py")


@pytest.fixture
def toy():
    return TOY


@pytest.fixture
def editable_toy(tmp_path):
    shutil.copy(TOY.with_suffix(".hip"), tmp_path)
    return Path(shutil.copy(TOY, tmp_path))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "rows ?#%.sqlite"


@pytest.fixture
def sweep(store):
    return partial(wb.sweep, TOY, targets="gfx1103", store=store)


@pytest.fixture
def emulated(monkeypatch):
    """The points that go to the emulator in this process."""
    from workbench.sweeps import stages

    points, emulate = [], stages.emulate_point

    def counting(evaluation, **options):
        points.append(evaluation.point)
        return emulate(evaluation, **options)

    monkeypatch.setattr(stages, "emulate_point", counting)
    return points
