"""Edited builds of a checkout, and the declaration whose points run on them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from workbench.binary import names
from workbench.cache import digest
from workbench.catalog import Kernel, Parameter, Point
from workbench.devices import Device
from workbench.errors import CompileError, InputError, MachineError
from workbench.ggml.baselines.common import GGML_TOLERANCE
from workbench.ggml.baselines.hosted import OPS, Declined, Hosted
from workbench.ggml.build import Build, build
from workbench.ggml.sources import Files, Sources
from workbench.ggml.tuning.knobs import Knob
from workbench.ggml.tuning.sites import Change, Entry, Site
from workbench.launch import Launch
from workbench.ops import MulMat, Problem

_building = Lock()  # a build uses every core


class Choice(NamedTuple):
    knob: Knob
    entry: Entry
    value: int


@dataclass(frozen=True)
class Variant:
    """A checkout with some knobs changed. It holds no text, since it travels to a cluster with every task."""

    root: Path
    version: str  # of the sources that the knobs were found in
    compiler: str | None = None
    rounds: tuple[tuple[Choice, ...], ...] = ()
    trial: tuple[Choice, ...] = ()
    ops: tuple[str, ...] = ()
    types: tuple[str, ...] = ()
    jobs: int | None = field(default=None, compare=False)

    def narrowed(self, problems: Sequence[Problem]) -> "Variant":
        ops, types = {OPS[each.op] for each in problems}, {each.type for each in problems}
        return replace(self, ops=tuple(sorted(ops)), types=tuple(sorted(types)))

    def patched(self, choices: Sequence[Choice]) -> "Variant":
        return replace(self, rounds=(*self.rounds, tuple(choices))) if choices else self

    def files(self) -> Files:
        files = dict(_sources(self.root, self.version).files)
        for choices in self.rounds:
            for site, changes in _by_site(choices).items():
                site.change(files, changes)
        for site, changes in _by_site(self.trial).items():
            site.try_out(files, changes)
        return files

    def build(self) -> Build:
        with _building:
            outcome = _build(self)
        if isinstance(outcome, str):
            raise CompileError(outcome)
        return outcome

    def launches(self, problem: Problem, card: Device) -> list[Launch]:
        """Those that ggml's host code makes. None, where it leaves the problem to BLAS or the CPU."""
        try:
            return [launch for launch, _ in Hosted(self.build().library).record(None, problem, card).launches]
        except Declined:
            return []

    def main_kernel(self, problem: Problem, card: Device) -> str:
        recording = Hosted(self.build().library).record(None, problem, card)
        return names.family(recording.launches[recording.main][0].kernel.name)

    def fingerprint(self, problem: Problem, card: Device) -> str:
        """Equal for two variants that launch the same instructions in the same way, or fail in the same way."""
        try:
            launches = self.launches(problem, card)
        except MachineError:
            raise
        except (CompileError, InputError) as error:
            return str(error)
        codes = (each.kernel.code for each in launches)
        instructions = (code.elf.bytes_of(function) for code in codes for function in code.functions.values())
        return digest([(each.kernel.symbol, each.grid, each.block, each.lds_bytes) for each in launches], *instructions)


def _by_site(choices: Sequence[Choice]) -> dict[Site, list[Change]]:
    changes: dict[Site, list[Change]] = {}
    for knob, entry, value in choices:
        changes.setdefault(knob.site, []).append(Change(entry, knob.field, value))
    return changes


@lru_cache(maxsize=4)
def _sources(root: Path, version: str) -> Sources:
    return unchanged(root, version)


def unchanged(root: Path, version: str) -> Sources:
    if (sources := Sources.read(root)).version != version:
        raise MachineError(f"the kernels in {root} are no longer those that tuning began with: run it again")
    return sources


@lru_cache(maxsize=1024)
def _build(variant: Variant) -> Build | str:
    """Or why it does not compile."""
    edits = unchanged(variant.root, variant.version).edits(variant.files())
    try:
        return build(
            variant.root,
            ops=variant.ops,
            types=variant.types,
            programs=(),
            compiler=variant.compiler,
            edits=edits,
            jobs=variant.jobs,
        )
    except MachineError:
        raise
    except CompileError as error:
        return str(error)


@dataclass(frozen=True)
class Trials:
    """The settings of some knobs for one entry, each on a build of its own."""

    standing: Variant
    knobs: Sequence[Knob]
    present: Mapping[str, int]
    entries: Sequence[Entry]
    """A build changes all of these at once, so that their contests share it."""
    is_crossed: bool = False
    """Every combination is tried, and not one knob at a time."""
    patched: Variant | None = None
    """Serves in place of those builds."""
    refused: Mapping[tuple[Any, ...], str] = field(default_factory=dict)

    def changed(self, settings: Mapping[str, Any]) -> dict[Knob, int]:
        return {knob: settings[knob.name] for knob in self.knobs if settings[knob.name] != self.present[knob.name]}

    def variant(self, settings: Mapping[str, Any], problem: Problem) -> Variant:
        if not (changed := self.changed(settings)):
            return self.standing
        for knob, value in changed.items():
            if knob.picks_by_n:  # then two builds serve for every value
                changed[knob] = max(knob.values) if problem.n <= value else min(knob.values)
        trial = tuple(Choice(knob, entry, value) for knob, value in changed.items() for entry in self.entries)
        return self.patched or replace(self.standing, trial=trial)

    def declaration(self) -> Kernel:
        parameters = [
            Parameter(knob.name, sorted({*knob.values, self.present[knob.name]}), knob.help, self.present[knob.name])
            for knob in self.knobs
        ]
        return Kernel(
            name=f"ggml:{self.knobs[0].workloads[0].name}",
            source=self.standing.root,
            launch=self._launch,
            parameters=parameters,
            constraints=self._objections,
            space=self._space,
            tolerance=GGML_TOLERANCE,
            op=MulMat,  # only for a default problem: its points bring any
        )

    def _space(self, problem: Problem, card: Device) -> list[dict[str, Sequence[int]]]:
        products: dict[str, dict[str, Sequence[int]]] = {}
        for knob in self.knobs:
            together = "" if self.is_crossed else knob.moves_with or knob.name
            alone = len(self.knobs) == 1 or self.present[knob.name] in knob.values
            products.setdefault(together, {})[knob.name] = (
                knob.values if alone else (self.present[knob.name], *knob.values)
            )
        return list(products.values())

    def _objections(self, point: Point) -> Iterator[str]:
        yield self.refused.get(tuple(point.settings.values()), "")

    def _launch(self, point: Point, **arrays: np.ndarray) -> list[Launch]:
        return Hosted(self.variant(point.settings, point.problem).build().library).launches(None, point, **arrays)
