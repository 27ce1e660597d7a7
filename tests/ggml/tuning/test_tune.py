"""From a checkout to a patch, on a tree that builds in a second."""

import io
import subprocess

import gguf
import numpy as np
import pandas as pd
import pytest
from distributed import LocalCluster

import workbench as wb
from tests.ggml.build.small_tree import BACKEND
from tests.ggml.tuning.small_ggml import marked_ggml, small_ggml
from tests.runtime.conftest import radeon  # noqa: F401 (a fixture)
from tests.sweeps.conftest import emulated  # noqa: F401 (a fixture)
from workbench.errors import MachineError
from workbench.ggml.tuning import trials, workloads
from workbench.studies.tuning import contest

SMALL = {"m": 64, "n": 1, "k": 1024}
OPTIONS = ("-t", "rdna4", "-m", 64, "-n", 1, "-k", 1024)


@pytest.fixture(scope="module")
def marked(tmp_path_factory, peer):
    peer("hip-headers")
    return marked_ggml(tmp_path_factory.mktemp("marked") / "llama .cpp")


@pytest.fixture
def plain(tmp_path, peer):
    peer("hip-headers")
    return small_ggml(tmp_path / "llama.cpp")


@pytest.fixture(autouse=True)
def few_checks(monkeypatch, tie_of_a_tenth):
    every = workloads.checks
    monkeypatch.setattr(workloads, "checks", lambda *arguments: every(*arguments)[:1])


def test_the_best_value_that_is_right_everywhere_is_patched_for_its_generation(cli, marked, tmp_path, emulated):  # noqa: F811
    before, patch = marked.state(), tmp_path / "tuned.patch"
    result = cli("tune", marked.folder, *OPTIONS, "--out", patch, "--format", "csv")
    assert result.exit_code == 0 and marked.state() == before
    rows = pd.read_csv(io.StringIO(result.stdout)).set_index("repeats")
    assert rows["status"].to_dict() == {8: "ok", 1: "ok", 2: "ok"}
    assert rows["speedup"].idxmax() == 1 and "fails on mul_mat type=f16 m=131" in rows["refused"][1]
    assert rows.query("in_patch")["sampled"].to_dict() == {2: 1}
    assert "modelled us after" in patch.read_text() and "RX 9070 XT" in patch.read_text()

    copy = marked_ggml(tmp_path / "copy").folder
    subprocess.run(["git", "apply", patch], cwd=copy, check=True)
    assert "#if defined(RDNA4)\n    constexpr int repeats = 2;\n#else\n    constexpr int repeats = 8;\n#endif" in (
        (copy / BACKEND / "mmvf.cu").read_text()
    )

    emulated.clear()
    again = wb.tune(marked.folder, targets="rdna4", **SMALL)
    assert again.patch == patch.read_text() and not emulated
    with again.applied() as folder:
        assert (folder / BACKEND / "mmvf.cu").read_text() == (copy / BACKEND / "mmvf.cu").read_text()


def test_a_modelled_gain_within_the_tie_is_no_evidence(cli, marked, tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.timing.TIE", 10)
    result = cli("tune", marked.folder, *OPTIONS, "--out", tmp_path / "tuned.patch")
    assert result.exit_code == 0 and "gains clearly" in result.stderr and "There is no patch" in result.stderr
    assert not (tmp_path / "tuned.patch").exists()


def test_a_gain_with_a_loss_elsewhere_is_refused():
    gain = {"verdict": "faster", "speedup": 1.5, "m": 4096, "n": 1, "k": 14336}
    assert not contest._loss([gain, gain | {"verdict": "tied", "speedup": 0.99}])
    assert (
        contest._loss([gain, gain | {"verdict": "tied", "speedup": 0.9, "k": 768}])
        == "it loses 10% at m=4096 n=1 k=768"
    )


def test_a_macro_that_the_host_reads_too_stays_out(marked):
    tuning = wb.tune(marked.folder, targets="rdna4", values={"ROWS": [1]}, **SMALL)
    assert not tuning.diff and "ROWS 4 to 1 gains, but patched for RDNA4 alone, it fails" in tuning.outcomes[0]


def test_a_branch_that_another_generation_takes_too_stays_out(plain):
    plain.edit("vendors/hip.h", "#ifdef __GFX12__", "#if 1")
    plain.edit("mmvf.cu", "repeats = 8;", "repeats = 8; // tune: 2")
    tuning = wb.tune(plain.folder, targets="rdna4", **SMALL)
    assert not tuning.diff and tuning.outcomes[0].endswith(
        "would also change mul_mat type=f16 m=64 n=1 k=1024 on RDNA2"
    )


def test_a_cards_duel_decides_when_measuring(marked, radeon, capsys):  # noqa: F811
    events = radeon(target="gfx1201")
    tuning = wb.tune(marked.folder, values={"mmvf_threads": [256]}, measure=True, m=8, n=1, k=1024)
    assert events("launch") and tuning.rows["time_us"].notna().all()
    assert set(tuning.settings["evidence"]) == {"measured"} and "earlier measurements" not in capsys.readouterr().err
    assert bool(tuning.diff) == (tuning.settings["worst"].max() > 1.02) == ("measured us after" in tuning.patch)


@pytest.fixture
def scheduler(tmp_path):
    options = {"processes": False, "n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(**options, protocol="tcp", host="127.0.0.1", local_directory=tmp_path) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.setattr("workbench.ops.passes.TOKENS", {"generation": 1})
    writer = gguf.GGUFWriter(tmp_path / "one.gguf", "llama")
    writer.add_tensor("blk.0.ffn_up.weight", np.random.default_rng(0).random((64, 1024)).astype(np.float16))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()
    return tmp_path / "one.gguf"


def test_a_ready_knob_is_searched_for_a_model_on_a_cluster(marked, scheduler, model):
    options = {"values": {"mmvf_threads": [256]}, "model": model, "budget": 2, "scheduler": scheduler}
    tuning = wb.tune(marked.folder, "mmf", "rdna4", **options)
    assert "= (GGML_CUDA_CC_IS_RDNA4(ggml_cuda_info().devices[device].cc) ? 256 : 32);" in tuning.diff
    assert tuning.notes[0] == "mmf_threads is not found in this version: there is no mmf.cuh"
    rate, layer = tuning.tokens_per_s.iloc[0], tuning.evidence.iloc[0]
    assert rate["tokens_per_s"] == pytest.approx(1e6 / layer["modelled us after"], rel=0.05)
    assert rate["speedup"] > 1.1 and rate["gains"].startswith("ffn_up") and "tokens_per_s" in tuning.patch


def test_an_edit_during_the_run_stops_it(plain, monkeypatch):
    monkeypatch.setattr(trials.Variant, "launches", lambda *_: plain.edit("mmvf.cu", "s = 8", "s = 8 ") or [])
    with pytest.raises(MachineError, match="run it again"):
        wb.tune(plain.folder, "mmvf", "rdna4", **SMALL)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ((), "not found in this version of ggml: mmvq_warps (there is no mmvq.cu)"),
        (("--knob", "mmvf_thread"), "nearest: mmvf_threads"),
        (("--knob", "marks"), "the checkout has no mark"),
        (("--set", "COLUMNS=2"), "unknown knob, mark or numeric macro 'COLUMNS'"),
        (("--set", "ROWS=two"), "the values of ROWS: 'two' is no whole number"),
        (("--set", "ROWS=1..20", "--set", "repeats=1..20"), "make 400 settings"),
        (("--knob", "mmvf", "--out", "tuned.patch"), "lies in the checkout"),
        (("--knob", "mmvf", "--store", "rows.sqlite"), "lies in the checkout"),
        (("--knob", "mmvf", "--out", "../notes.txt"), "is no patch from an earlier run"),
        (("--knob", "mmvf", "--model", "llama-3-8b", "-n", 4), "a model brings its own shapes"),
        (("--knob", "mmvf", "--type", "q4_K"), "mmvf_threads bears on none of these problems"),
        (("--knob", "mmvf", "-t", "sm_90"), "sm_90"),
    ],
)
def test_bad_input_is_one_message_before_any_build(cli, tmp_path, monkeypatch, options, cause):
    monkeypatch.chdir(small_ggml(tmp_path / "llama.cpp").folder)
    (tmp_path / "notes.txt").write_text("mine")
    result = cli("tune", ".", *options)
    assert result.exit_code == 2 and cause in result.stderr and "Building" not in result.stderr


def test_a_folder_that_is_no_checkout_and_one_that_does_not_compile(cli, plain, tmp_path):
    assert "is no ggml or llama.cpp source tree" in cli("tune", tmp_path).stderr
    plain.edit("mmvf.cu", "float sum = 0;", "float sum = nothing;")
    result = cli("tune", plain.folder, "--knob", "mmvf", *OPTIONS)
    assert result.exit_code == 2 and "mmvf.cu:9:21: error: use of undeclared identifier 'nothing'" in result.stderr
