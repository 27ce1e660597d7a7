"""The convolution of *Bringing Auto-Tuning to HIP* (Lurati, Heldens, Sclocco and van Werkhoven)."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.cases import LLVM_19, PAIRS, SEED, Case, Settings, blocks_over, compiled, sample
from workbench.devices import Device

SIZE, TAPS, BANKS = 4096, 15, 32
TILING = ["block_size_x", "block_size_y", "tile_size_x", "tile_size_y", "read_only", "use_shmem"]
FILTER = (np.arange(TAPS * TAPS) * 7 % 31 - 15).reshape(TAPS, TAPS)


def pad(settings: Settings) -> int:
    """The columns that make the pitch equal to the block's width modulo the banks."""
    if not settings["use_padding"] or settings["block_size_x"] % BANKS == 0:
        return 0
    return -(settings["block_size_x"] * (settings["tile_size_x"] - 1) + TAPS - 1) % BANKS


@cache
def arrays(size: int) -> tuple[np.ndarray, np.ndarray]:
    """Threads past a ragged edge read up to a filter's height beyond the image, so it has spare rows."""
    return np.zeros((size, size), np.float32), np.zeros((size + 2 * TAPS, size + TAPS - 1), np.float32)


def launch(card: Device, settings: Settings, size: int = SIZE, compiler: str = "bundled") -> wb.Launch:
    defines = {name: settings[name] for name in TILING} | {"pad": pad(settings), "size": size}
    kernel = compiled("convolution", card, defines, compiler)
    block = [settings[f"block_size_{axis}"] for axis in "xy"]
    grid = [blocks_over(size, settings[f"block_size_{axis}"] * settings[f"tile_size_{axis}"]) for axis in "xy"]
    return wb.Launch(kernel, grid, block, arrays(size))


def is_ragged(table: pd.DataFrame) -> pd.Series:
    spans = [table[f"block_size_{axis}"] * table[f"tile_size_{axis}"] for axis in "xy"]
    return (SIZE % spans[0] != 0) | (SIZE % spans[1] != 0)


def compiles_quickly(table: pd.DataFrame) -> pd.Series:
    """At most 8 outputs a thread; at most 3 where each of an output's 225 loads has its own bounds check."""
    checked = (table["use_shmem"] == 0) & is_ragged(table)
    return table["tile_size_x"] * table["tile_size_y"] <= np.where(checked, 3, 8)


def cases(table: pd.DataFrame, card: Device) -> Iterator[Case]:
    table = table[compiles_quickly(table)]
    if card.name == "PRO W7800":  # its kernel ignored use_shmem, so the other rows are repeats
        table = table[table["use_shmem"] == 1]
    padded = table[table.groupby(TILING)["use_padding"].transform("size").eq(2) & table["use_padding"].eq(1)]
    # Most padded rows are ragged and spill, which hides the LDS. So as many pairs again are drawn from the rest.
    drawn = pd.concat([rows.sample(PAIRS, random_state=SEED) for rows in (padded, padded[~is_ragged(padded)])])
    pairs = table.reset_index().merge(drawn[TILING]).set_index("index")
    chosen = pd.concat([sample(table), pairs.assign(drawn="pair")])
    for row in chosen[~chosen.index.duplicated()].to_dict("records"):
        settings = {name: row[name] for name in [*TILING, "use_padding"]}
        yield Case(
            settings,
            row["time_ms"] * 1e3,
            lambda settings=settings: [launch(card, settings, compiler=LLVM_19)],
            row["drawn"],
            pad_group=" ".join(str(row[name]) for name in TILING),
        )
