"""Compilation targets: what all cards with one chip have in common."""

import re
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

WAVE_LANES = 32
LDS_BANKS = 32
LDS_BANK_BYTES = 4
MAX_WORKGROUP_LDS_BYTES = 65536

LaneGroups = tuple[tuple[int, ...], ...]


def _consecutive(lanes: int) -> LaneGroups:
    return tuple(tuple(range(first, first + lanes)) for first in range(0, WAVE_LANES, lanes))


# The two ways in which RDNA chips group the lanes of a 12 or 16 byte load.
WIDE_LOAD_GROUPS: dict[str, LaneGroups] = {
    "linear": _consecutive(8),
    "split": tuple(
        (*range(low, low + 4), *range(high, high + 4)) for low, high in [(0, 20), (4, 16), (8, 28), (12, 24)]
    ),
}


@dataclass(frozen=True)
class Target:
    name: str
    generation: str
    has_matrix: bool
    vgprs_per_simd: int
    lds_load_b128: str
    """A key of WIDE_LOAD_GROUPS."""

    @property
    def is_amd(self) -> bool:
        return self.name.startswith("gfx")

    @property
    def vgpr_granule(self) -> int:
        """Registers are handed out in 64ths of the file."""
        return self.vgprs_per_simd // 64

    def lds_phases(self, kind: Literal["load", "store"], width_bytes: int) -> LaneGroups:
        """The lane groups that the LDS serves one after another. Only lanes of one group can conflict."""
        if width_bytes <= 4:
            return _consecutive(32)
        if width_bytes <= 8:
            return _consecutive(16)
        return WIDE_LOAD_GROUPS[self.lds_load_b128 if kind == "load" else "linear"]

    def __str__(self) -> str:
        return self.name


def nvidia_target(name: str) -> Target | None:
    """The target for a name such as sm_90. It can be compiled for and measured on, but not emulated."""
    match = re.fullmatch(r"sm_(\d{2,3})", name.strip().lower())
    if not match:
        return None
    return Target(match[0], "NVIDIA", has_matrix=int(match[1]) >= 80, vgprs_per_simd=512, lds_load_b128="linear")


_GENERATIONS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text())["generation"]

DEFAULT_CARDS: dict[str, str] = {generation: facts["default_card"] for generation, facts in _GENERATIONS.items()}
GENERATIONS = tuple(_GENERATIONS)
OPS_PER_CU_CYCLE: dict[str, dict[str, int]] = {name: facts["ops_per_cu_cycle"] for name, facts in _GENERATIONS.items()}
LANE_GROUP_MARKS = {name: next(iter(facts["lds_load_b128"])) for name, facts in _GENERATIONS.items()}
TARGETS: dict[str, Target] = {
    name: Target(name, generation, facts["has_matrix"], vgprs, *facts["lds_load_b128"].values())
    for generation, facts in _GENERATIONS.items()
    for name, vgprs in facts["vgprs_per_simd"].items()
}
