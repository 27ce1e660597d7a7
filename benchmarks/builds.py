"""`inspect` and `diff` on real builds of ggml, as whole commands. The inputs are fetched into .peers/ on first use."""

import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parent.parent
PEERS = ROOT / ".peers"
sys.path.insert(0, str(ROOT))
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

KERNEL = "mul_mat_q<q4_K, 32, false, (ggml_prec)30, false>"
# Threads, occupancy, rows and columns of that kernel's tile, in each generation's table.
TILE = re.compile(r"(CASE\(GGML_TYPE_Q4_K, )(\d+)(, \d), +(\d+)(, +32,)")


def fetch(name: str, script: str | None = None) -> Path:
    subprocess.run(
        ["bash", ROOT / (script or f".ci/peers/{name}.sh"), PEERS / name], check=True, stdout=subprocess.DEVNULL
    )
    return PEERS / name


def measure(label: str, target: str, output: Path, *arguments: object, **environment: str) -> None:
    """Run a command with its CSV going to `output`."""
    command = [sys.executable, "-m", "workbench", *map(str, arguments), "--format", "csv"]
    start = time.perf_counter()
    with output.open("w") as rows:
        child = subprocess.Popen(command, stdout=rows, stderr=subprocess.DEVNULL, env=os.environ | environment)
        _, status, usage = os.wait4(child.pid, 0)
    seconds, child.returncode = time.perf_counter() - start, status
    if status:
        raise SystemExit(f"{label} failed: {' '.join(command)}")
    with output.open() as rows:
        count = sum(1 for _ in rows) - 1
    print(
        f"{label}: {seconds:.1f} s ({usage.ru_utime + usage.ru_stime:.1f} s of CPU), {usage.ru_maxrss / 1024:.0f} MiB, "
        f"{count:,} rows; target {target}",
        flush=True,
    )


def edited_checkout(folder: Path) -> Path:
    """ggml with one tile halved on RDNA2, and doubled on the other generations."""

    def resize(tile: re.Match[str]) -> str:
        threads, rows = (128, 64) if tile[2] == "256" else (256, 128)
        return f"{tile[1]}{threads}{tile[3]}, {rows}{tile[5]}"

    shutil.copytree(fetch("ggml") / "current", folder)
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for step in (["init"], ["add", "--all"], [*identity, "commit", "--message", "before"]):
        subprocess.run(["git", "-C", folder, *step], check=True, capture_output=True)
    for table in folder.glob("src/ggml-cuda/mmq-config-rdna*.cuh"):
        table.write_text(TILE.sub(resize, table.read_text()))
    return folder


def compare_with_readelf(library: Path, inspected: Path) -> None:
    import pandas as pd

    from tests.binary import readelf

    for target, table in pd.read_csv(inspected).groupby("target"):
        theirs = readelf.figures(fetch("readelf") / "llvm-readelf", library, target, inspected.parent)
        ours = readelf.counted(table)
        differing = max((ours - theirs).total(), (theirs - ours).total())
        print(f"{target}: {differing} of {theirs.total():,} kernels differ from llvm-readelf; target 0")


def main() -> None:
    cyllama = fetch("cyllama")
    new, old = cyllama / "libggml-hip.so", cyllama / "older/libggml-hip.so"
    debian = fetch("debian-ggml", "benchmarks/fetch_debian_ggml.sh") / "libggml-hip.so"
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        inspected, rows = folder / "inspected.csv", folder / "rows.csv"
        measure("inspect cyllama-rocm 0.2.18, 3 targets", "10 s, 1024 MiB", inspected, "inspect", new, "--stubs")
        measure("diff against 0.2.7", "30 s", rows, "diff", old, new)
        measure("diff against itself", "0 rows", rows, "diff", new, new)
        measure("inspect Debian's build, 10 targets", "1024 MiB", rows, "inspect", debian)
        edit = ("diff", "-C", edited_checkout(folder / "ggml"), "--kernel", KERNEL)
        cold = {"XDG_CACHE_HOME": str(folder / "cache"), "WORKBENCH_HIP_HEADERS": str(fetch("hip-headers"))}
        measure("one edited kernel on 4 targets, cold caches", "30 s", rows, *edit, **cold)
        compare_with_readelf(new, inspected)  # last, since a child's peak memory starts at this process's


if __name__ == "__main__":
    main()
