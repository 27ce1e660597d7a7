"""The rungs written in HIP of Sébastien Vince's SGEMM ladder (github.com/seb-v/fp32_sgemm_amd)."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.cases import LLVM_19, Case, compiled, listed_cases, square_matrices
from workbench.devices import Device

REGISTERS = {"rung": 3, "threads": 256, "wave_columns": 64, "bound": 1024, "pad": 0, "rolled": 0}
PREFETCH = REGISTERS | {"rung": 4, "bound": 256, "rolled": 1}
VARIANTS = {
    "naive": {"rung": 1},
    "lds": {"rung": 2},
    "registers": REGISTERS,
    "prefetch": PREFETCH,
    "wide": PREFETCH | {"threads": 128, "bound": 128, "wave_columns": 128, "pad": 4, "cu_mode": 1},
}


def launch(card: Device, variant: str, size: int, compiler: str = "bundled") -> wb.Launch:
    settings = VARIANTS[variant]
    tile, block = {1: (16, (16, 16)), 2: (32, (32, 32))}.get(settings["rung"]) or (128, settings["threads"])
    args = [*square_matrices(size, np.float32), np.int32(size), np.float32(1), np.float32(1)]
    return wb.Launch(compiled("sgemm", card, settings, compiler), (size // tile, size // tile), block, args)


def cases(table: pd.DataFrame, card: Device) -> Iterator[Case]:
    return listed_cases(table, ["variant", "size"], lambda settings: launch(card, **settings, compiler=LLVM_19))
