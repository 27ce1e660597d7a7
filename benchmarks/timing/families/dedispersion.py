"""The dedispersion of *Bringing Auto-Tuning to HIP* (Lurati, Heldens, Sclocco and van Werkhoven)."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.cases import LLVM_19, Case, Settings, blocks_over, compiled, sampled_cases
from workbench.devices import Device

PARAMETERS = [f"{name}_{axis}" for name in ("block_size", "tile_size", "tile_stride") for axis in "xy"]
LONGEST_DELAY = 650
LOWEST_MHZ, BAND_MHZ, SAMPLE_S = 1425.0, 300.0, 40.96e-6
DISPERSION_CONSTANT = 4148.808  # seconds of delay at 1 MHz, for a unit of dispersion


class Shape(NamedTuple):
    samples: int = 25000
    trials: int = 2048
    channels: int = 1536


@cache
def arrays(shape: Shape) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    mhz = LOWEST_MHZ + np.arange(shape.channels) * BAND_MHZ / shape.channels
    delays = DISPERSION_CONSTANT * (mhz**-2 - mhz[-1] ** -2) / SAMPLE_S
    signal = np.zeros((shape.channels, shape.samples + LONGEST_DELAY), np.uint8)
    return signal, np.zeros((shape.trials, shape.samples), np.float32), delays.astype(np.float32)


def launch(card: Device, settings: Settings, shape: Shape = Shape(), compiler: str = "bundled") -> wb.Launch:  # noqa: B008
    """As timed, the grid is not divided by the tile: only its first 1 / tile along each axis has any work."""
    block = settings["block_size_x"], settings["block_size_y"]
    grid = blocks_over(shape.samples, block[0]), blocks_over(shape.trials, block[1])
    kernel = compiled("dedispersion", card, {**settings, **shape._asdict()}, compiler)
    return wb.Launch(kernel, grid, block, arrays(shape))


def cases(table: pd.DataFrame, card: Device) -> Iterator[Case]:
    return sampled_cases(table, PARAMETERS, partial(launch, card, compiler=LLVM_19))
