"""Fixtures for what lies outside the repository, and CI's rule that only a missing GPU excuses a skip."""

import os
from pathlib import Path

import pytest
from hypothesis import settings
from typer.testing import CliRunner

ROOT = Path(__file__).resolve().parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

if (ROOT / ".peers/hip-headers").is_dir():
    os.environ["WORKBENCH_HIP_HEADERS"] = str(ROOT / ".peers/hip-headers")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips, unless it is marked gpu")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    excused = item.get_closest_marker("gpu") or hasattr(report, "wasxfail")
    if report.skipped and item.config.getoption("--no-skips") and not excused:
        report.outcome, report.longrepr = "failed", f"skipped under --no-skips: {report.longrepr[2]}"
    return report


@pytest.fixture(scope="session", autouse=True)
def own_data_folder(tmp_path_factory):
    """Tests leave the user's store alone. They share the user's compile cache, which holds nothing of value."""
    os.environ["XDG_DATA_HOME"] = str(tmp_path_factory.mktemp("data"))


def folder_or_skip(folder, hint):
    if not folder.is_dir():
        pytest.skip(f"needs {folder.parent.name}/{folder.name}: {hint}")
    return folder


@pytest.fixture(scope="session")
def shared():
    return lambda name: folder_or_skip(ROOT.parent / "shared" / name, "other people's data, kept beside the checkout")


@pytest.fixture(scope="session")
def peer():
    return lambda name: folder_or_skip(ROOT / ".peers" / name, f"fetched by .ci/peers/{name}.sh")


@pytest.fixture(scope="session")
def cli():
    from workbench.cli.app import app

    return lambda *args, input=None: CliRunner().invoke(app, list(map(str, args)), input, catch_exceptions=False)
