"""Our kernels beside ggml's on the four RDNA generations, at m=4096, k=14336. Counted; rdna_times.py has times.

    python benchmarks/rdna_counts.py                                       every table
    python benchmarks/rdna_counts.py mmvq --type q4_K iq2_s -n 1 --target rdna4 --cases

Ratios are ggml's figure over ours, so above 1 is a win. Every launch counts, activation quantization included, and
every output is checked. Each of ggml's figures is the lowest that any of its builds reaches for that case.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from workbench import binary, devices, formats, registry
from workbench.catalog.builtin import decoders
from workbench.errors import WorkbenchError
from workbench.presentation.text import to_csv, to_markdown
from workbench.progress import track, warn
from workbench.sweeps.evaluation import evaluate
from workbench.toolchain import sdk

PEERS = Path(__file__).resolve().parents[1] / ".peers"
BUILDS = [PEERS / "ggml/current", *sorted(PEERS.glob("*/libggml-hip.so"))]
BATCHES = {"mmvq": (1, 8), "mmq": (16, 32, 64, 512), "mmf": (8, 16), "gemm": (4096,)}
ARRIVAL_BYTES = 4  # last_to_arrive's flag, which lies last in LDS
COMPARED = {"valu": "valu_cycles", "lds": "lds_cycles", "bytes": "global_load_bytes"}
MMVQ_VALU_TARGETS = {1: 1.8, 8: 2.5}
GEMM_TARGET = 0.8
WMMA_FLOPS_PER_CU_CYCLE = {"RDNA3": 512, "RDNA3.5": 512, "RDNA4": 1024}


@cache
def holds(build, target):
    if build.is_dir():
        return True
    loaded = binary.load(build)
    return target in (loaded.targets if isinstance(loaded, binary.Library) else [loaded.target])


def run(kernel, device, type, **shape):
    return evaluate(kernel.point(kernel.problem(type, **shape), device))


def load_conflicts(evaluation):
    """The weights index an IQ decoder's grid, so no layout clears its conflicts."""
    point, run = evaluation.point, evaluation.runs[-1]
    grid_bytes = formats.tables.get(point.type).nbytes if point.type in decoders.WITH_GRID else 0
    tile_bytes = evaluation.row["lds_bytes"] - grid_bytes - ARRIVAL_BYTES * (point.split_k > 1)
    grid_start = 0 if grid_bytes > tile_bytes else tile_bytes  # clang puts the larger one first
    cycles = {"load_conflict_cycles": 0, "grid_conflict_cycles": 0}
    for row in run.lds.itertuples():
        if row.conflict_cycles and row.instruction.startswith(("ds_load", "ds_read")):
            in_grid = 0 <= run.lds_access(row.address).span.start - grid_start < grid_bytes
            cycles["grid_conflict_cycles" if in_grid else "load_conflict_cycles"] += row.conflict_cycles
    return cycles


def beside_ggml(name, device, type, n, builds):
    row = {"kernel": name, "generation": device.generation, "type": type, "n": n}
    shape = {"m": 4096, "n": n, "k": 14336}
    ours = run(registry.get(name), device, type, **shape)
    if not ours.ok:
        return row | {"failure": f"ours is {ours.row['status']}: {ours.row['reason']}"}
    rivals = [
        run(registry.get(f"ggml:{name}", build), device, type, **shape).row
        for build in builds
        if holds(build, device.target.name)
    ]
    if not (passed := [rival for rival in rivals if rival["status"] == "ok"]):
        return row | {"failure": f"ggml's: {rivals[0]['reason'] if rivals else 'no build for this target'}"}
    for label, column in COMPARED.items():
        mine, theirs = ours.row[column], min(rival[column] for rival in passed)
        row |= {column: mine, f"ggml_{column}": theirs, f"{label}_ratio": theirs / mine if mine else np.inf}
    return row | {
        "nmse": ours.row["nmse"],
        "ggml_nmse": min(rival["nmse"] for rival in passed),
        "spilled_vgprs": ours.row["spilled_vgprs"],
        **({} if name == "mmvq" else load_conflicts(ours)),
        "ggml_compiler": min(passed, key=lambda rival: rival["valu_cycles"])["compiler"],
    }


def against_peak(name, device, type, n, builds):
    row = {"kernel": name, "generation": device.generation, "type": type, "n": n}
    ours = run(registry.get(name), device, type, m=n, n=n, k=n)
    if not ours.ok:
        return row | {"failure": f"ours is {ours.row['status']}: {ours.row['reason']}"}
    peak_per_us = WMMA_FLOPS_PER_CU_CYCLE[device.generation] * device.compute_units * device.clock_mhz
    share = ours.point.problem.flops / peak_per_us / ours.row["model_time_us"]
    return row | {
        "model_time_us": ours.row["model_time_us"],
        "bound": ours.row["bound"],
        "share_of_wmma_peak": share,
        "target": GEMM_TARGET,
        "met": share >= GEMM_TARGET,
    }


def summarise(name, cases):
    """A row for each generation and n. `misses` names the types that break a rule that every case must keep."""
    if name == "mmvq":
        rules = {"bytes": cases["bytes_ratio"] < 1}
    else:
        rules = {"valu": cases["valu_ratio"] <= 1, "lds": cases["lds_ratio"] <= 1}
        rules |= {"spills": cases["spilled_vgprs"] > 0, "conflicts": cases["load_conflict_cycles"] > 0}
    rows = []
    for (generation, n), group in cases.groupby(["generation", "n"], sort=False):
        row = {"generation": generation, "n": n, "types": len(group)}
        for label in ("valu", "bytes" if name == "mmvq" else "lds"):
            ratios = group[f"{label}_ratio"]
            row |= {f"{label} mean": np.exp(np.log(ratios).mean()), f"{label} least": ratios.min()}
        target = MMVQ_VALU_TARGETS.get(n, 1) if name == "mmvq" else 1
        broken = {rule: list(group.loc[failed, "type"]) for rule, failed in rules.items()}
        misses = "; ".join(f"{rule}: {' '.join(types)}" for rule, types in broken.items() if types)
        rows.append(row | {"valu target": target, "met": row["valu mean"] >= target and not misses, "misses": misses})
    return pd.DataFrame(rows)


def count(name, options):
    declaration = registry.get(name)
    types = ("f16", "bf16") if name == "gemm" else registry.get(f"ggml:{name}", options.ggml[0]).types
    types = [each for each in types if each in declaration.types and each in (options.type or types)]
    cards = [card for card in devices.resolve(options.target) if card.target.has_matrix or name in ("mmvq", "mmq")]
    cases = list(product(types, options.n or BATCHES[name], cards))  # by type, so that cases share their weights
    work = against_peak if name == "gemm" else beside_ggml
    with ThreadPoolExecutor(options.jobs) as pool:
        rows = pool.map(lambda case: work(name, case[2], case[0], case[1], options.ggml), cases)
        return pd.DataFrame(list(track(rows, name, len(cases))))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL", help=f"any of {', '.join(BATCHES)}")
    parser.add_argument("--type", nargs="+", action="extend")
    parser.add_argument("-n", nargs="+", type=int, action="extend")
    parser.add_argument("--target", nargs="+", action="extend")
    parser.add_argument("--ggml", nargs="+", type=Path, default=BUILDS, help="libraries and source trees")
    parser.add_argument("--cases", action="store_true", help="print every case too")
    parser.add_argument("--csv", type=Path, help="write every case to this file")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    options.type = [formats.get(name).name for name in options.type or ()]
    if strangers := set(options.kernels) - set(BATCHES):
        parser.error(f"no table for {', '.join(strangers)}; choose from {', '.join(BATCHES)}")
    if not options.ggml[0].exists():
        parser.error(f"there is no {options.ggml[0]}: the scripts in .ci/peers fetch ggml and its headers")
    if (PEERS / "hip-headers").is_dir():
        os.environ.setdefault(sdk.PATH_VARIABLE, str(PEERS / "hip-headers"))

    tables = []
    for name in options.kernels or BATCHES:
        tables.append(cases := count(name, options))
        if "failure" in cases:
            for case in cases[cases["failure"].notna()].itertuples():
                print(f"NOT COMPARED: {name} {case.type} n={case.n} on {case.generation}: {case.failure}")
            cases = cases[cases["failure"].isna()].drop(columns="failure")
        if cases.empty:
            warn(f"no case of {name} to compare")
            continue
        cases = cases.drop(columns="kernel").sort_values(["generation", "n"], kind="stable")
        print(f"\n## {name}\n")
        if options.cases or name == "gemm":
            print(to_markdown(cases))
        if name != "gemm":
            print(to_markdown(summarise(name, cases)), flush=True)
    if options.csv:
        options.csv.write_text(to_csv(pd.concat(tables)))


if __name__ == "__main__":
    try:
        main()
    except WorkbenchError as error:
        raise SystemExit(f"error: {error}") from None
