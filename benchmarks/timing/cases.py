"""A published timing, the launch of our own kernel that stands for it, and a space of such cases."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import workbench as wb
from benchmarks.timing.split import FITTED
from workbench import devices
from workbench.binary import KernelCode
from workbench.devices import Device
from workbench.timing.accuracy import PUBLISHED_FILE
from workbench.toolchain import compile_text

Settings = Mapping[str, Any]
ROOT = Path(__file__).resolve().parents[2]
FAMILIES = Path(__file__).parent / "families"
TREES = ROOT / ".peers" / "ggml"
# Other people's timings are kept beside the checkout. A file is taken from the first folder that has it.
FOLDERS = [ROOT.parent / "shared" / name for name in ("timings", "results")] + [PUBLISHED_FILE.parent]
LLVM_19 = "/usr/lib/llvm-19"  # Debian's clang-19 and lld-19, the nearest to the ROCm 6 of most timed builds

PROBLEM = ("curve", "size")
SEED = 15
BEST, DRAWN, PAIRS = 8, 42, 12


@dataclass(frozen=True)
class Case:
    """`drawn` says why it is here: "best", "random", "pair", or "all" where a space is taken whole.

    Cases with the same `pad_group` differ only in their padding. Only cases of the same `problem` do the same work, so
    only those are ranked against each other.
    """

    settings: dict[str, Any]
    published_us: float
    launches: Callable[[], list[wb.Launch]] = field(repr=False)
    drawn: str = "all"
    problem: str = ""
    pad_group: str = ""


@dataclass(frozen=True)
class Space:
    """One kernel family on one card. Its timings are in the file that has its name, unless `file` names another."""

    name: str
    card_name: str
    make_cases: Callable[[pd.DataFrame, Device], Iterator[Case]]
    kernel: str
    source: str
    file: str = ""
    clock_mhz: float | None = None  # where the source read it during its run

    @property
    def card(self) -> Device:
        card = devices.get(self.card_name)
        return replace(card, clock_mhz=self.clock_mhz, sustained_mhz=self.clock_mhz) if self.clock_mhz else card

    @property
    def fitted(self) -> bool:
        return self.name in FITTED

    @property
    def path(self) -> Path | None:
        """None where the timings are not on this machine."""
        return next((path for folder in FOLDERS for path in folder.glob(f"{self.file or self.name}.csv*")), None)

    def cases(self) -> list[Case]:
        if self.path is None:
            raise FileNotFoundError(f"no {self.file or self.name}.csv in {' or '.join(map(str, FOLDERS))}")
        return list(self.make_cases(pd.read_csv(self.path, comment="#"), self.card))


def compiled(family: str, card: Device, settings: Settings, compiler: str = "bundled") -> KernelCode:
    """The one kernel of families/`family`.hip, with each setting as a macro in capitals."""
    defines = {name.upper(): value for name, value in settings.items()}
    flags = "-mcumode" if settings.get("cu_mode") else ""
    source = FAMILIES / f"{family}.hip"  # compiled as text, so that every checkout finds it in the cache
    (kernel,) = compile_text(
        source.read_text(), card, defines, name=source.name, flags=flags, compiler=compiler
    ).kernels
    return kernel


def sample(table: pd.DataFrame) -> pd.DataFrame:
    """The best rows of a tuning space and a seeded draw of the others, with a column `drawn` that tells which."""
    ordered = table.sort_values("time_ms", kind="stable")
    others = ordered.iloc[BEST:].sample(DRAWN, random_state=SEED)
    return pd.concat([ordered.iloc[:BEST].assign(drawn="best"), others.assign(drawn="random")])


def sampled_cases(
    table: pd.DataFrame, parameters: list[str], launch: Callable[[Settings], wb.Launch]
) -> Iterator[Case]:
    for row in sample(table).to_dict("records"):
        settings = {name: row[name] for name in parameters}
        yield Case(settings, row["time_ms"] * 1e3, lambda settings=settings: [launch(settings)], row["drawn"])


def listed_cases(table: pd.DataFrame, parameters: list[str], launch: Callable[[Settings], wb.Launch]) -> Iterator[Case]:
    """Every row of a table with a `time_ms` column. Rows that differ in a column of PROBLEM are different problems."""
    for row in table.to_dict("records"):
        settings = {name: row[name] for name in parameters}
        unpadded = [str(value) for name, value in settings.items() if not name.startswith("pad")]
        yield Case(
            settings,
            row["time_ms"] * 1e3,
            lambda settings=settings: [launch(settings)],
            problem=" ".join(str(row[name]) for name in PROBLEM if name in row),
            pad_group=" ".join(unpadded) if len(unpadded) < len(settings) else "",
        )


@cache
def square_matrices(size: int, dtype: type) -> list[np.ndarray]:
    """A, B and C. No address or branch depends on their values, so they stay zero and take no memory."""
    return [np.zeros((size, size), dtype) for _ in "abc"]


def blocks_over(extent: int, per_block: int) -> int:
    return -(-extent // per_block)
