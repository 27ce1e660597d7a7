"""The attention ladder `opus_attn_gfx1201` of github.com/carlushuang/gcnasm, under its version numbers."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.cases import LLVM_19, Case, compiled, listed_cases
from workbench.devices import Device

HEAD = 128
FIRST = {"waves": 1, "keys": 16, "values": "GATHERED", "swapped": 0}
VARIANTS = {
    "v0": FIRST,
    "v1": FIRST | {"waves": 4, "values": "STAGED"},
    "v5": FIRST | {"keys": 32},
    "v6": FIRST | {"values": "TURNED_BY_SLICE"},
    "v7": FIRST | {"values": "TURNED_WHOLE"},
    "v8": FIRST | {"values": "TURNED_BY_SLICE", "keys": 32},
    "v9": FIRST | {"values": "STORED_TURNED"},
    "v10": FIRST | {"values": "STORED_TURNED", "keys": 32},
    "v11": FIRST | {"swapped": 1},
}


@cache
def arrays(heads: int, size: int) -> list[np.ndarray]:
    """The bits of Q, K, V and the output."""
    return [np.zeros((heads, size, HEAD), np.uint16) for _ in "qkvo"]


def launch(card: Device, variant: str, heads: int, size: int, compiler: str = "bundled") -> wb.Launch:
    waves = VARIANTS[variant]["waves"]
    args = [*arrays(heads, size), np.int32(size), np.int32(HEAD), np.float32(np.log2(np.e) / HEAD**0.5)]
    return wb.Launch(
        compiled("attention", card, VARIANTS[variant], compiler), (size // (16 * waves), heads), 32 * waves, args
    )


def cases(table: pd.DataFrame, card: Device) -> Iterator[Case]:
    return listed_cases(
        table, ["variant", "heads", "size"], lambda settings: launch(card, **settings, compiler=LLVM_19)
    )
