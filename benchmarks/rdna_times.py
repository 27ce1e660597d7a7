"""Does a default of ours lose to the kernel that ggml picks, on any RDNA generation? Modelled: nothing is timed.

    python benchmarks/rdna_times.py TREE [--type q4_K q8_0] [--target rdna4] [--csv FILE]

TREE is a whole llama.cpp, such as .peers/ggml/llama.cpp, whose host code makes its launches. Products take the kernel
that `workbench export` gives them. Weights are cold, and each side is checked on a sample of its workgroups.
"""

import argparse
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

from workbench import devices, registry
from workbench.devices import Device
from workbench.ggml.build import build
from workbench.ggml.export.table import kernel_for
from workbench.ops import FlashAttn, MulMat, MulMatId, Problem
from workbench.progress import track
from workbench.sweeps.evaluation import evaluate

TYPES = ("q4_0", "q8_0", "q4_K", "q6_K", "iq2_xs")
BATCHES = (1, 4, 8, 16, 64, 512)


def problems(types: Sequence[str]) -> Iterator[Problem]:
    """Llama 3 8B's down projection and attention, and Qwen3 30B A3B's experts."""
    for type in types:
        for n in BATCHES:
            yield MulMat(type, 4096, n, 14336)
        for n in (1, 8, 64, 512):
            yield MulMatId(type, 768, n, 2048, 128, 8, True)
            yield MulMatId(type, 2048, n, 768, 128, 8, False)
    yield from (FlashAttn("f16", 4096, n, 128, 8, 4) for n in (1, 8, 512))


def compared(problem: Problem, card: Device, ggml: Path) -> dict[str, object]:
    name = (
        "flash_attn" if isinstance(problem, FlashAttn) else kernel_for(card, isinstance(problem, MulMatId), problem.n)
    )
    kernels = registry.get(name), registry.get(f"ggml:{problem.op}", ggml)
    ours, theirs = (evaluate(kernel.point(problem, card)).row for kernel in kernels)
    row = {"generation": card.generation, "op": problem.op, "type": problem.type, "kernel": name}
    row |= {"m": problem.m, "n": problem.n, "k": problem.k}
    if ours["status"] != "ok" or theirs["status"] != "ok":
        return row | {"reason": ours["reason"] or f"ggml: {theirs['reason']}"}
    times = {"model_time_us": ours["model_time_us"], "ggml_model_time_us": theirs["model_time_us"]}
    return row | times | {"speedup": theirs["model_time_us"] / ours["model_time_us"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tree", type=Path)
    parser.add_argument("--type", nargs="*", default=TYPES)
    parser.add_argument("--target", nargs="+")
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()
    ggml = build(options.tree, programs=()).folder
    cases = [(problem, card) for problem in problems(options.type) for card in devices.resolve(options.target)]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        rows = pd.DataFrame(list(track(pool.map(lambda case: compared(*case, ggml), cases), "simulating", len(cases))))
    if options.csv:
        rows.to_csv(options.csv, index=False, float_format="%.4g")
    for case in rows[rows["speedup"].isna()].itertuples():
        print(f"NOT COMPARED: {case.op} {case.type} n={case.n} on {case.generation}: {case.reason}")
    summaries = {"geometric mean": lambda each: np.exp(np.log(each).mean()), "least": "min"}
    for title, summary in summaries.items():
        table = rows.pivot_table("speedup", ["op", "n"], "generation", summary)
        print(f"\nggml's modelled time over ours, {title}\n{table.to_string(float_format='%.2f')}")


if __name__ == "__main__":
    main()
