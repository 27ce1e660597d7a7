"""A program built with ROCm's own headers, under `workbench run`."""

import json
import os
import re
import signal
import struct
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import psutil
import pytest
from elftools.elf.elffile import ELFFile

from tests.emulator.support import line_of
from workbench import devices, toolchain, virtual
from workbench.cache import cached_file, digest
from workbench.ggml.build.compilers import HIP_DEFAULTS, Compilers
from workbench.ggml.build.host import HOST_SIDE
from workbench.ggml.build.link import bundle
from workbench.toolchain import sdk
from workbench.virtual import api, properties, summary
from workbench.virtual.process import library

SOURCE = Path(__file__).with_name("program.hip")
CARD = devices.get("gfx1100")


@pytest.fixture(scope="module")
def compilers(peer):
    peer("hip-headers")
    return Compilers.find("bundled")


@pytest.fixture(scope="module")
def program(compilers):
    code = toolchain.compile(SOURCE, "gfx1100", compiler="rocm-headers")

    def build(path):
        (path.parent / "code").write_bytes(bundle({"gfx1100": code.image}, None))
        embed = ("-Xclang", "-fcuda-include-gpubinary", "-Xclang", "code", "-include", sdk.PRELUDE)
        host = (*compilers.cxx, *HOST_SIDE, *HIP_DEFAULTS, *compilers.clang.header_flags, *embed, "-w", "-fPIC")
        subprocess.run([*host, "-c", SOURCE, "-o", "host.o"], cwd=path.parent, check=True)
        link = ("g++", "host.o", f"-L{library.build(api.exported())}/lib", "-l:libamdhip64.so.7", "-o", path)
        subprocess.run(link, cwd=path.parent, check=True)

    return cached_file("tests", f"program-{digest(SOURCE.read_bytes(), code.digest, compilers.identity)}", build)


def start(*arguments, **options):
    command = [sys.executable, "-m", "workbench", "run", *arguments]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)


def has_ended(pid):
    for _ in range(600):
        if not psutil.pid_exists(pid):
            return True
        time.sleep(0.1)
    os.kill(pid, signal.SIGKILL)
    return False


def test_a_program_keeps_its_output_and_status_and_its_rows_can_be_compared(program, tmp_path, cli):
    with start("--out", tmp_path / "rows.csv", "--", program, "works") as run:
        out, err = run.communicate()
    assert (run.returncode, out) == (3, "all is well\n"), err
    assert re.search(r"so I say\n\nkernel +launches +grid +block +vgprs +spills +conflicts_% +simulated_us", err)
    assert re.search(r"\ncount_calls +4 +1x1x1 +1x1x1 ", err)
    assert re.search(r"RX 7900 XTX \(gfx1100\): exit status 3, no faults, 17 launches, 0\.\d+ ms simulated\n$", err)

    rows = pd.read_csv(tmp_path / "rows.csv").set_index("kernel")
    assert rows["launches"].to_dict() == {"add": 11, "sum_rows": 1, "count_calls": 4, "rotate_twice": 1}
    assert (set(rows["status"]), set(rows["target"]), rows["global_store_bytes"]["add"]) == ({"ok"}, {"gfx1100"}, 128)
    rows.loc["add", "model_time_us"] *= 2
    rows.reset_index().to_json(tmp_path / "slower.json", orient="records")
    compared = json.loads(cli("compare", tmp_path / "rows.csv", tmp_path / "slower.json", "--format", "json").stdout)
    assert {row["kernel"]: round(row["speedup"], 3) for row in compared} == dict.fromkeys(rows.index, 1) | {"add": 0.5}

    rows.loc["add", "model_total_us"] *= 2
    rows.reset_index().iloc[:, ::-1].to_csv(tmp_path / "reordered.csv", index=False)
    again = json.loads(cli("compare", tmp_path / "rows.csv", tmp_path / "reordered.csv", "--format", "json").stdout)
    speedups = {row["case"]: row["speedup"] for row in compared}
    assert {row["case"]: row["speedup"] for row in again} == pytest.approx(speedups)


def test_each_mistake_is_a_fault_that_names_its_place(program):
    outcome = virtual.run([str(program), "mistakes"], CARD)
    line = f"program.hip:{line_of(SOURCE.read_text(), '// adds')}: lane 0 of wave"
    expected = [
        f"out_of_bounds in add: {line} 1 in workgroup (0, 0, 0) reads 4 bytes at byte 128 of allocation 2 (hipMalloc),",
        f"uninitialized in add: {line} 0 in workgroup (0, 0, 0) reads byte 0 of allocation 3 (hipMalloc), which no",
        "out_of_bounds in hipMemcpy: reads 132 bytes at byte 0 of allocation 2 (hipMalloc), which has 128 bytes",
        "out_of_bounds in hipMemcpyToSymbol: writes 8 bytes at byte 0 of a __device__ variable, which has 4 bytes",
        "out_of_bounds in hipMemcpyHtoD: reads address 0x1007, which is in no allocation",
        "invalid_launch in hipLaunchKernel: is refused: 2048 threads a block is past add(int*, int)'s launch bound",
        "writes 4 bytes at byte 0 of allocation 2 (hipMalloc), which was freed",
        "out_of_bounds in hipMemset: writes 4 bytes at byte 0 of allocation 2 (hipMalloc), which was freed",
        "out_of_bounds in hipFree: frees allocation 2 (hipMalloc), which was freed",
        "trap in trap: the kernel stopped at program.hip:",
    ]
    for fault, words in zip(outcome.ledger.faults, expected, strict=True):
        assert words in str(fault)
    assert (outcome.status, summary.exit_status(outcome)) == (0, 1)


def test_a_false_direction_is_a_fault_only_where_hip_refuses_it(program):
    outcome = virtual.run([str(program), "false_directions"], CARD)
    assert outcome.status == 0 and {fault.kind for fault in outcome.ledger.faults} == {"invalid_copy"}
    sides = [(fault.kernel, re.search("source|destination", fault.message)[0]) for fault in outcome.ledger.faults]
    assert sides == [
        ("hipMemcpy", "destination"),
        ("hipMemcpyDtoH", "source"),
        ("hipMemcpyAsync", "destination"),
        ("hipMemcpy2D", "source"),
        ("hipMemcpyParam2D", "destination"),
        ("hipMemcpyFromSymbol", "source"),
    ]


def test_a_launch_in_parts_gives_what_it_does_whole(program, monkeypatch):
    whole = virtual.run([str(program), "overruns"], CARD)
    monkeypatch.setattr("workbench.virtual.card.WAVES_PER_PART", 14)
    parts = virtual.run([str(program), "overruns"], CARD)
    assert (whole.status, parts.status, len(parts.ledger.faults)) == (0, 0, 1)
    pd.testing.assert_frame_equal(*(summary.frame_of(each.ledger) for each in (whole, parts)), rtol=0.05)


def test_a_kernel_that_does_not_end_is_stopped(program, cli):
    result = cli("run", "--budget", 1000, program, "runs_for_hours")
    assert result.exit_code == 1 and "instruction_budget in spin" in result.stderr


def test_a_call_that_is_not_implemented_fails_by_name(program, capsys):
    assert virtual.run([str(program), "unimplemented"], CARD).status == 0
    assert "hipMallocArray is not implemented" in capsys.readouterr().err


def test_every_generation_ends_with_a_line_and_one_without_code_says_so(program, cli, tmp_path):
    result = cli("run", "--target", "all", "--out", tmp_path / "rows.json", program, "forks_and_threads")
    lines = result.stderr.splitlines()[-4:]
    assert [re.search(r"gfx\d+", line)[0] for line in lines] == ["gfx1030", "gfx1100", "gfx1151", "gfx1201"]
    assert "exit status 0, no faults, 160 launches" in lines[1]
    assert "the program has no code for gfx1151, only for gfx1100" in lines[2]
    assert result.exit_code == 2
    assert [row["launches"] for row in json.loads((tmp_path / "rows.json").read_text())] == [160]


def test_a_crash_takes_the_programs_strays_with_it(program, tmp_path):
    with (tmp_path / "out").open("w") as out:
        outcome = virtual.run([str(program), "crashes"], CARD, stdout=out)
    assert (summary.exit_status(outcome), outcome.ledger.launches) == (128 + signal.SIGKILL, 20)
    assert not psutil.pid_exists(int((tmp_path / "out").read_text()))


@pytest.mark.parametrize("ending", ["ctrl-c", "workbench killed", "program killed"])
def test_nothing_outlives_an_end_in_the_middle_of_a_launch(program, tmp_path, ending):
    def hear_ctrl_c():
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    options = {"start_new_session": True, "preexec_fn": hear_ctrl_c, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with start(program, "runs_for_hours", **options) as run:
        pid = int(run.stdout.readline())
        family = [each.pid for each in psutil.Process(run.pid).children(recursive=True)]
        victim = {"ctrl-c": -run.pid, "workbench killed": run.pid, "program killed": pid}[ending]
        os.kill(victim, signal.SIGINT if ending == "ctrl-c" else signal.SIGKILL)
        _, err = run.communicate(timeout=120)
    assert run.returncode == {"ctrl-c": 130, "workbench killed": -9, "program killed": 137}[ending]
    assert "Traceback" not in err
    assert ending == "workbench killed" or re.search(r"\nadd +1 .*no faults, 1 launch,", err, re.DOTALL)
    assert pid in family and all(map(has_ended, family))
    assert not list(tmp_path.iterdir())


def test_properties_lie_where_rocms_headers_put_them(compilers, tmp_path):
    claims = ["#include <hip/hip_runtime_api.h>", "#include <hip/hip_deprecated.h>"]
    for major, name in {5: "hipDeviceProp_tR0000", 6: "hipDeviceProp_tR0600"}.items():
        claims.append(f"static_assert(sizeof({name}) == {properties.SIZES[major]});")
        for field, (layout, *offsets, _) in properties.FIELDS.items():
            if (offset := offsets[major - 5]) is not None:
                claims.append(f"static_assert(offsetof({name}, {field}) == {offset});")
                claims.append(f"static_assert(sizeof({name}::{field}) == {struct.calcsize(layout)});")
    (tmp_path / "claims.cpp").write_text("\n".join(claims))
    flags = ("-fsyntax-only", "-D__HIP_PLATFORM_AMD__", f"-I{compilers.include}")
    subprocess.run([*compilers.cxx, *flags, tmp_path / "claims.cpp"], check=True)


def test_every_versioned_name_of_the_real_runtime_that_programs_call_is_there(peer):
    with (peer("hip-runtime") / "lib/libamdhip64.so").open("rb") as file:
        real = ELFFile(file)
        symbols = real.get_section_by_name(".dynsym").iter_symbols()
        names = {each.name for each in symbols if each["st_shndx"] not in ("SHN_UNDEF", "SHN_ABS")}
        versions = {next(names).name for _, names in real.get_section_by_name(".gnu.version_d").iter_versions()}
    assert {name for name in names if name.startswith(("hip", "__hipRegister"))} - set(api.exported()) == set()
    assert {name for name in versions if name.startswith("hip_")} <= set(library.VERSIONS)
