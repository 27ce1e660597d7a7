"""The hotspot of *Bringing Auto-Tuning to HIP* (Lurati, Heldens, Sclocco and van Werkhoven).

A launch's time is ranked, as the published table does, though a launch of more steps does more work.
"""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.cases import LLVM_19, Case, Settings, blocks_over, compiled, sampled_cases
from workbench.devices import Device

SIZE, BORDER = 4096, 10
PARAMETERS = [
    *("block_size_x", "block_size_y", "tile_size_x", "tile_size_y"),
    *("temporal_tiling_factor", "loop_unroll_factor_t", "sh_power"),
]
ACROSS, DOWN, TO_AIR, RATE = np.float32([0.1, 0.2, 0.01, 0.5])  # no address or branch depends on these


@cache
def arrays(size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Blocks at a ragged edge read up to a border's height beyond the inputs, so those have spare rows."""
    power, temperature = (np.zeros((size + 3 * BORDER, size + 2 * BORDER), np.float32) for _ in range(2))
    return power, temperature, np.zeros((size, size), np.float32)


def launch(card: Device, settings: Settings, size: int = SIZE, compiler: str = "bundled") -> wb.Launch:
    block = [settings[f"block_size_{axis}"] for axis in "xy"]
    grid = [blocks_over(size, settings[f"block_size_{axis}"] * settings[f"tile_size_{axis}"]) for axis in "xy"]
    kernel = compiled("hotspot", card, {**settings, "size": size}, compiler)
    return wb.Launch(kernel, grid, block, [*arrays(size), ACROSS, DOWN, TO_AIR, RATE])


def compiles_quickly(table: pd.DataFrame) -> pd.Series:
    """At most 400 copies of the cell's update, were every loop that asks for it unrolled."""
    halo = 2 * table["temporal_tiling_factor"]
    along = [table[f"tile_size_{axis}"] + np.ceil(halo / table[f"block_size_{axis}"]) for axis in "xy"]
    return along[0] * along[1] * table["loop_unroll_factor_t"] <= 400


def cases(table: pd.DataFrame, card: Device) -> Iterator[Case]:
    return sampled_cases(table[compiles_quickly(table)], PARAMETERS, partial(launch, card, compiler=LLVM_19))
