"""Does every kernel build, give the right answer and use its fast instructions on every chip?"""

import re
from collections.abc import Sequence

import pandas as pd

from workbench import catalog, devices, registry
from workbench.catalog import Kernel, Point
from workbench.comparison.builds.code.mix import FAST_KINDS, KINDS
from workbench.ops import Problem
from workbench.studies.bench import Bench

# What the built-in kernels are written for, on a chip with WMMA and on one without. Others are held to their peers.
EXPECTED = {
    **dict.fromkeys(("mmf", "mmf_ids", "gemm", "dequantize_gemm", "mmqf", "mmqf_ids", "flash_attn"), ("WMMA", "")),
    **dict.fromkeys(("mmq", "mmq_ids"), ("WMMA", "dot4")),
    **dict.fromkeys(("mmvq", "mmvq_ids"), ("dot4", "dot4")),
}
TIERS = {"": 0, "WMMA": 2}


def run(bench: Bench, kernels: Sequence[str], types: Sequence[str]) -> pd.DataFrame:
    """Each kernel's defaults on its first ragged shape, for the first of `types` that it takes.

    `fast` names the fastest kind of product in its code. `lacks` names what the kernel is written for, or what a chip
    of its own or an older generation uses, when it has nothing as fast.
    """
    declarations = [registry.get(name) for name in kernels] or bench.few(list(catalog.builtin_kernels().values()))
    points = [each.point(_problem(each, types), card) for each in declarations for card in bench.few(bench.cards)]
    rows = bench.run(points, "every target", whole=True)
    built = rows["vgprs"].notna() & (rows["generation"] != "NVIDIA")
    rows["fast"] = [_fast_kind(point) if is_built else None for point, is_built in zip(points, built, strict=True)]
    return rows.assign(lacks=[_lacking(row, rows) for _, row in rows.iterrows()])


def _problem(kernel: Kernel, types: Sequence[str]) -> Problem:
    type = kernel.first_type(*types)
    return kernel.problem(type, **kernel.check_shapes(type)[0])


def _fast_kind(point: Point) -> str:
    mnemonics = " ".join({each.mnemonic for each in point.prepare().launches[-1].kernel.instructions()})
    return next((name for kind, name in FAST_KINDS.items() if re.search(KINDS[kind], mnemonics)), "")


def _lacking(row: pd.Series, rows: pd.DataFrame) -> str:
    if pd.isna(row["fast"]):
        return ""
    # Generations' names sort by age.
    peers = rows[(rows["kernel"] == row["kernel"]) & (rows["generation"] <= row["generation"])]
    with_matrix, without = EXPECTED.get(row["kernel"], ("", ""))
    by_choice = row["type"] == "f32" or row.get("unit") == "dot4" or row.get("form") in ("tile", "vector")
    expected = with_matrix if devices.TARGETS[row["target"]].has_matrix and not by_choice else without
    best = max([expected, *peers["fast"].dropna()], key=lambda name: TIERS.get(name, 1))
    return best if TIERS.get(best, 1) > TIERS.get(row["fast"], 1) else ""
