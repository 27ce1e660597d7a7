"""Where a study's points run."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from workbench import catalog
from workbench.catalog import Axes, KernelName, Point
from workbench.devices import Device, DeviceName
from workbench.errors import InputError
from workbench.ops import Problem
from workbench.results.rows import to_frame
from workbench.sweeps import measured_and_emulated, ranked, run_points
from workbench.sweeps.space import combinations

SMOKE_SHAPE = {"m": 192, "k": 1024}
SMOKE_COLUMNS = 64
SMOKE_VALUES = 2


@dataclass(frozen=True)
class Bench:
    cards: Sequence[Device]
    gpu: int | None = None
    smoke: bool = False
    """Small shapes and few points: enough to show that a notebook runs, and no more."""

    @classmethod
    def of(
        cls, targets: DeviceName | Iterable[DeviceName] | None, measure: bool = False, smoke: bool = False
    ) -> "Bench":
        """The cards that `targets` names, and with `measure` the first GPU too."""
        gpu = 0 if measure else None
        return cls(measured_and_emulated(targets, gpu), gpu, smoke)

    def few(self, values: Sequence[Any]) -> Sequence[Any]:
        """All of them, or at smoke size the first and the last."""
        return [values[0], values[-1]] if self.smoke and len(values) > SMOKE_VALUES else values

    def problem(self, kernel: KernelName, type: str | None = None, **shape: Any) -> Problem:
        declaration = catalog.get(kernel)
        problem = declaration.problem(type, **shape)
        if not self.smoke:
            return problem
        caps = {**SMOKE_SHAPE, "n": SMOKE_COLUMNS}
        small = {name: min(getattr(problem, name), cap) for name, cap in caps.items() if name in declaration.dimensions}
        return declaration.problem(type, **{**shape, **small})

    def points(
        self, kernel: str, problem: Problem, axes: Axes | None = None, start: Mapping[str, Any] | None = None
    ) -> list[Point]:
        """Every combination of `axes` on every card, around the defaults or around `start[card's name]`."""
        choices = self.few(list(combinations(axes or {})))
        return [
            catalog.get(kernel).point(problem, card, {**(start[card.name] if start else {}), **choice})
            for card in self.cards
            for choice in choices
        ]

    def run(self, points: Iterable[Point], description: str, **how: Any) -> pd.DataFrame:
        """A row for each distinct point, with its card's generation."""
        distinct = {(each.declaration, each.problem, each.device, *each.settings.values()): each for each in points}
        rows = to_frame(run_points(list(distinct.values()), description, gpu=self.gpu, **how))
        rows.insert(
            rows.columns.get_loc("reason") + 1, "generation", [each.device.generation for each in distinct.values()]
        )
        return rows


def winners(rows: pd.DataFrame, by: Sequence[str] = ("device",)) -> pd.DataFrame:
    """The best passing row of each group, with `ties`: how many others the evidence cannot tell from it."""
    orders = [ranked(group) for _, group in rows.groupby(list(by), sort=False, dropna=False)]
    best = [order.head(1).assign(ties=order["tied"].sum() - 1) for order in orders if len(order)]
    if not best:
        raise InputError(f"no point of {rows['kernel'].iloc[0]} can run: {rows['reason'].mode().iloc[0]}")
    return pd.concat(best, ignore_index=True)


def settings_of(row: pd.Series) -> dict[str, Any]:
    parameters = catalog.get(row["kernel"]).parameters
    return {parameter.name: parameter.parse(row[parameter.name]) for parameter in parameters}
