"""The ready knobs in ggml's sources of four dates."""

import shutil
import subprocess
from types import SimpleNamespace

import pytest

from workbench import devices
from workbench.ggml import trees
from workbench.ggml.sources import Sources
from workbench.ggml.tuning import knobs
from workbench.ggml.tuning.marks import MacroOfType
from workbench.ggml.tuning.sites import Change, Entry, Rows
from workbench.ops import MulMat

FORMS = [f"attention_{form}_{name}" for form in ("tile", "mma") for name in ("threads", "occupancy", "keys")]
LATER = {"mmq_occupancy", "mmq_stream_k", "mmf_padding", "handover_mmvq", "handover_experts", "handover_attention"}
MISSING = {
    "current": set(),
    "0.20": set(),
    "2025-12": {*LATER, *FORMS[3:]},
    "2025-05": {*LATER, *FORMS, "mmq_threads", "mmf_threads", "attention_vec_threads", "handover_mmvf"},
}
FACTS = {"ncols_dst": "1", "J": "64", "fallback": "false", "DKQ": "128", "DV": "128", "ncols": "32", "head_size": "128"}


def entry_of(knob, generation):
    facts = FACTS | {"type": "GGML_TYPE_F16" if knob.name == "handover_mmvf" else "GGML_TYPE_Q4_0"}
    return Entry(generation, tuple((key, facts[key]) for key in knob.keys))


def change(files, knob, generation, value):
    knob.site.change(files, [Change(entry_of(knob, generation), knob.field, value)])


def applied(sources, files, folder):
    shutil.copytree(sources.root, folder)
    subprocess.run(["git", "apply"], input=sources.diff(files).encode(), cwd=folder, check=True)
    return folder


@pytest.mark.parametrize("version", MISSING)
def test_each_is_named_as_not_found_or_changes_for_one_generation_alone(peer, version, tmp_path):
    sources = Sources.read(peer("ggml") / version)
    assert not knobs.marked(sources.files)
    found = knobs.ready(sources.files)
    assert {name for name, knob in found.items() if isinstance(knob, str)} == MISSING[version]
    files = dict(sources.files)
    for knob in (each for each in found.values() if not isinstance(each, str)):
        others = [entry_of(knob, generation) for generation in ("RDNA2", "RDNA3")]
        before, present = dict(files), [knob.site.value(files, knob.field, each) for each in others]
        change(files, knob, "RDNA3.5", 0)
        change(files, knob, "RDNA3.5", 1)  # as when a patched tree is tuned again
        assert files != before
        if isinstance(knob.site, Rows | MacroOfType):  # the source states each entry's value
            assert knob.site.value(files, knob.field, entry_of(knob, "RDNA3.5")) == 1
            assert [knob.site.value(files, knob.field, each) for each in others] == present
    assert Sources.read(applied(sources, files, tmp_path / "ggml")).files == files


@pytest.mark.parametrize("spacing", [("    ", "\t"), ("\n", " \n")], ids=["tabs", "trailing spaces"])
def test_other_white_space_gives_the_same_change(peer, spacing):
    plain = dict(Sources.read(peer("ggml") / "current").files)
    spaced = {name: text.replace(*spacing) for name, text in plain.items()}
    for files in (plain, spaced):
        for knob in knobs.ready(files).values():
            change(files, knob, "RDNA3.5", 1)
    assert [name for name in plain if plain[name].split() != spaced[name].split()] == []


@pytest.mark.parametrize(
    ("version", "tuned", "other"), [("current", "RDNA2", "RDNA3.5"), ("2025-05", "RDNA3.5", "RDNA3")]
)
def test_a_shared_mmvq_table_is_split(peer, version, tuned, other, tmp_path):
    peer("hip-headers")
    sources = Sources.read(peer("ggml") / version)
    files, knob = dict(sources.files), knobs.ready(sources.files)["mmvq_warps"]
    change(files, knob, tuned, 4)
    tree = trees.Tree.find(applied(sources, files, tmp_path / "ggml"))
    type = "GGML_TYPE_Q4_0, " * ("type" in knob.keys)
    warps = {str(n): f"calc_nwarps({type}{n}, get_device_table_id())" for n in (1, 2)}
    found = [trees.evaluate(tree, tree.backend / "mmvq.cu", warps, devices.get(each)) for each in (tuned, other)]
    assert found == [{"1": 4, "2": 1}, {"1": 1, "2": 1}]


@pytest.mark.parametrize(("kernels", "present"), [("vvmm", 3), ("vvvv", 5), ("mmmm", 1), ("vmvm", knobs.AS_IS)])
def test_a_hand_overs_present_value_is_where_the_kernels_change(kernels, present):
    knob = next(each for each in knobs.READY if each.name == "handover_mmvf")
    launches = {
        kind: SimpleNamespace(kernel=SimpleNamespace(name=name)) for kind, name in zip("vm", knob.kernels, strict=True)
    }
    served = [(MulMat("f16", 64, n, 64), launches[kind]) for n, kind in enumerate(kernels, 2)]
    assert knob.present({}, Entry("RDNA3"), served) == present


def test_knobs_that_move_together_come_together_and_a_plain_return_is_the_present_value(peer):
    files = Sources.read(peer("ggml") / "current").files
    assert [each.name for each in knobs.chosen(files, ["mmq_tile_m"], {})[0]] == ["mmq_threads", "mmq_tile_m"]
    assert knobs.ready(files)["mmf_padding"].present(files, Entry("RDNA3", ()), []) == 4
