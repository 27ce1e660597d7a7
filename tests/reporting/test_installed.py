"""The package as users get it, away from the checkout."""

import json
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import pytest

from workbench.reporting.lab import copy_notebooks

ROOT = Path(__file__).parents[2]


def test_lab_never_overwrites_an_edited_notebook(tmp_path):
    assert copy_notebooks(tmp_path) == []
    (tmp_path / "generations.ipynb").write_text("mine")
    (tmp_path / "attention.ipynb").unlink()
    assert copy_notebooks(tmp_path) == ["generations.ipynb"]
    assert (tmp_path / "generations.ipynb").read_text() == "mine"
    assert (tmp_path / "attention.ipynb").exists()


def test_sweep_report_and_lab_work_from_a_wheel_and_from_a_git_url(peer, lab, tmp_path):
    programs = peer("clean-env") / "bin"

    def run(*command):
        return subprocess.run(
            list(map(str, command)), cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True
        ).stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    for origin in (*tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"):
        run(programs / "pip", "install", "--quiet", "--force-reinstall", "--no-deps", origin)
        assert "site-packages" in run(programs / "python", "-c", "from workbench import paths; print(paths.KERNELS)")

        rows = run(programs / "workbench", "sweep", "mmvq", "--defaults", "-t", "rdna2", "-m", 64, "--format", "json")
        assert [row["status"] for row in json.loads(rows)] == ["ok"]
        page = run(programs / "workbench", "report", "lds_layout", "-p", "smoke", "yes", "-p", "targets", "rdna4")
        assert "installed as a package" in Path(page.strip()).read_text()

        address = lab(programs / "python")
        listing = f"{address.partition('/lab')[0]}/api/contents"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert b"generations.ipynb" in direct.open(f"{listing}?{address.partition('?')[2]}").read()
        with pytest.raises(urllib.error.HTTPError, match="403"):
            direct.open(listing)
