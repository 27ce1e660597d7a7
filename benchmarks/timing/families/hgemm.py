"""Adel Johar's ladder of WMMA kernels (github.com/adelj88/rocm_wmma_samples)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.cases import LLVM_19, Case, compiled, listed_cases, square_matrices
from workbench.devices import Device

OFF = dict.fromkeys(["bounded", "hilbert", "unrolled_copies", "stores_through_lds"], 0)
LDS = OFF | {"waves_m": 8, "waves_n": 4, "repeats": 1, "depth": 64, "buffers": 1, "width": 1}
LDS |= {"loaders": "ALL", "checked": 1}
TILED = LDS | {"waves_m": 4, "repeats": 4, "depth": 32}
STAGGERED = TILED | {"buffers": 2, "width": 16, "loaders": "STAGGERED"}
HILBERT = STAGGERED | {"bounded": 1, "hilbert": 1, "checked": 0, "cu_mode": 1}
SHALLOW = HILBERT | {"depth": 16, "loaders": "HALVES"}
VARIANTS = {
    "naive": {"depth": 0},
    "shared": LDS,
    "warp": TILED,
    "warp_buf": TILED | {"buffers": 2},
    "warp_vec": TILED | {"width": 16},
    "warp_buf_vec": STAGGERED | {"loaders": "HALVES"},
    "opt_1": STAGGERED,
    "opt_2": HILBERT | {"width": 32, "stores_through_lds": 1},
    "opt_4": SHALLOW | {"width": 32},
    "opt_5": SHALLOW | {"waves_n": 2, "unrolled_copies": 1, "stores_through_lds": 1},
}


def launch(card: Device, variant: str, size: int, compiler: str = "bundled") -> wb.Launch:
    settings = VARIANTS[variant]
    kernel = compiled("hgemm", card, settings, compiler)
    args = [*square_matrices(size, np.float16), *[np.int32(size)] * 3]
    if variant == "naive":
        return wb.Launch(kernel, (size // 64, size // 64), (128, 4), args)
    rows, columns = (size // (settings[waves] * settings["repeats"] * 16) for waves in ("waves_m", "waves_n"))
    grid = rows * columns if settings["hilbert"] else (rows, columns)
    return wb.Launch(kernel, grid, settings["waves_m"] * settings["waves_n"] * 32, args)


def cases(table: pd.DataFrame, card: Device) -> Iterator[Case]:
    return listed_cases(table, ["variant", "size"], lambda settings: launch(card, **settings, compiler=LLVM_19))
