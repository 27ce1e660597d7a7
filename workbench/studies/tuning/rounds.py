"""`wb.tune`. A round is the knobs that are swept together, with a contest for each entry that its problems reach."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from math import prod
from pathlib import Path
from typing import Any

import pandas as pd

from workbench import devices, formats, ops
from workbench.devices import Device
from workbench.errors import InputError
from workbench.ggml.checkout import Checkout
from workbench.ggml.sources import NotFound, Sources
from workbench.ggml.tuning import knobs as catalog
from workbench.ggml.tuning import marks
from workbench.ggml.tuning.knobs import AS_IS, Knob
from workbench.ggml.tuning.sites import Entry
from workbench.ggml.tuning.trials import Choice, Trials, Variant, unchanged
from workbench.launch import Launch
from workbench.ops import FlashAttn, MulMat, MulMatId, Problem
from workbench.ops.passes import Step, model_steps
from workbench.progress import say, warn
from workbench.studies.tuning.contest import Contest
from workbench.studies.tuning.result import Tuning
from workbench.sweeps import Method, Site, throughput
from workbench.sweeps.running.site import Targets
from workbench.sweeps.space import Case, listed

MOST_SETTINGS = 256  # without a budget: each is a build


def knob_table(checkout: str | Path) -> pd.DataFrame:
    """The user's marks and the ready knobs, each with its place in this version or why it has none."""
    if not str(checkout):
        raise InputError("name a checkout of llama.cpp or ggml: in a report, with -p checkout PATH")
    files = Sources.read(checkout).files
    usual = {knob.name: knob for knob in catalog.READY}
    rows = []
    for name, found in {**catalog.marked(files), **catalog.ready(files)}.items():
        knob, where = (found, found.place) if isinstance(found, Knob) else (usual[name], f"not found: {found}")
        rows.append({"knob": name, "values": ",".join(map(str, knob.values)), "meaning": knob.help, "where": where})
    return pd.DataFrame(rows)


def tune(
    checkout: str | Path,
    knobs: str | Sequence[str] = (),
    targets: Targets = None,
    type: str | Sequence[str] = (),
    *,
    values: Mapping[str, Any] | None = None,
    m: int | None = None,
    n: int | Sequence[int] = (),
    k: int | None = None,
    case: str | Sequence[str] = (),
    model: str | Path | None = None,
    depth: int = 0,
    budget: int | None = None,
    measure: bool = False,
    gpu: int = 0,
    cache: str = "cold",
    compiler: str | None = None,
    store: str | Path | None = None,
    fresh: bool = False,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Tuning:
    """Sweep constants in the source of a llama.cpp or ggml checkout, which is only read.

    `knobs` are names or their starts, such as "mmq", or "marks" or "all". `values` gives a knob, a mark or any numeric
    macro its values. With neither, the checkout's marks are tuned, or else mmvq's warps and rows. Each knob has usual
    problems, which `type`, `m`, `n` and `k` alter, and `case` or `model` replace. The rest is as in `sweep`.
    """
    sources = Sources.read(checkout)
    given = {name: _values(name, each) for name, each in (values or {}).items()}
    chosen, missing = catalog.chosen(sources.files, listed(knobs), given)
    if not chosen:
        raise InputError(
            f"not found in this version of ggml: {'; '.join(f'{k} ({why})' for k, why in missing.items())}"
        )
    for name, why in missing.items():
        warn(f"{name} is not found in this version of ggml: {why}")
    if store and Path(store).expanduser().resolve().is_relative_to(sources.root):
        raise InputError(f"the store {store} lies in the checkout, which is never written to")
    work = _Work.of(
        [formats.get(each).name for each in listed(type)], {"m": m, "n": listed(n), "k": k}, case, model, depth
    )
    site = Site(gpu=gpu if measure else None, jobs=jobs, scheduler=scheduler, store=store, fresh=fresh)
    base = standing = Variant(sources.root, sources.version, compiler, jobs=jobs)
    rounds = [
        _Round(each, work.problems(each), bool(given), site, Method(cache=cache), budget) for each in _together(chosen)
    ]
    if not any(each.problems for each in rounds):
        usual = " or ".join(listed(workload.type for knob in chosen for workload in knob.workloads))
        raise InputError(f"{rounds[0].name} bears on none of these problems: its usual type is {usual}")
    cards = rounds[0].cards(base, targets)

    contests, notes = [], [f"{name} is not found in this version: {why}" for name, why in missing.items()]
    for each in rounds:
        held = each.contests(standing, cards)
        reached = {case.device for one in held for case in one.cases}
        notes += [each.why_unreached(standing, card) for card in cards if card not in reached]
        standing = standing.patched(each.settle(held))
        contests += held
    layers = [_layers(each, work.steps, cards, site, cache) for each in listed([base, standing])] if work.steps else []
    diff = unchanged(sources.root, sources.version).diff(standing.files())
    return Tuning(sources.root, Checkout(sources.root).commit(), contests, diff, notes, layers)


def _values(name: str, given: object) -> tuple[int, ...]:
    try:
        return marks.parse_values(" ".join(map(str, listed(given))))
    except InputError as error:
        raise InputError(f"the values of {name}: {error}") from None


def _together(knobs: Iterable[Knob]) -> list[list[Knob]]:
    """The marks, and then those that the same launches and entries go by."""
    rounds: dict[object, list[Knob]] = {}
    for knob in knobs:
        alike = (knob.kernels, knob.keys, knob.workloads, knob.is_hand_over) if knob.kernels else "marks"
        rounds.setdefault(alike, []).append(knob)
    return list(rounds.values())


def _layers(variant: Variant, steps: Sequence[Step], cards: Sequence[Device], site: Site, cache: str) -> pd.DataFrame:
    built = variant.narrowed([step.problem for step in steps]).build()
    here = replace(site, scheduler=None, gpu=None if site.scheduler else site.gpu)  # a worker lacks this build's folder
    return throughput.time_layers(steps, cards, throughput.of_ggml(built.folder), here, cache)


@dataclass(frozen=True)
class _Work:
    """What the user asked to tune on."""

    types: Sequence[str]
    sizes: dict[str, Any]
    stated: Sequence[Problem]
    steps: Sequence[Step]

    @classmethod
    def of(cls, types: list[str], sizes: dict[str, Any], case: object, model: str | Path | None, depth: int) -> "_Work":
        cases = [ops.parse_case(each) for each in listed(case)]
        if model and (cases or any(sizes.values()) or len(types) > 1):
            raise InputError("a model brings its own shapes: give at most one type with it")
        if cases and (types or any(sizes.values())):
            raise InputError("a case states its own type and shape: give no other with it")
        if others := [each for each in cases if not isinstance(each, MulMat | MulMatId | FlashAttn)]:
            raise InputError(f"only products and attention can be tuned, not {others[0].op}")
        steps = model_steps(model, next(iter(types), None), depth) if model else []
        return cls(types, sizes, cases or [step.problem for step in steps], steps)

    def problems(self, knobs: Sequence[Knob]) -> list[Problem]:
        found: list[Problem] = []
        for knob in knobs:
            for workload in knob.workloads:
                usual = [] if self.stated else workload.problems(self.types, self.sizes)
                own = usual or [each for each in self.stated if workload.suits(each)]
                if knob.is_hand_over:
                    sizes = sorted({*workload.batch_sizes, *(value or 1 for value in knob.values if value != 1)})
                    own = [replace(each, n=n) for each in own for n in sizes]
                found += own
        return listed(found)


@dataclass(frozen=True)
class _Round:
    knobs: Sequence[Knob]
    problems: Sequence[Problem]
    has_given_values: bool
    site: Site
    method: Method
    budget: int | None

    def __post_init__(self) -> None:
        if (
            self._is_crossed
            and not self.budget
            and (size := prod(len(each.values) for each in self.knobs)) > MOST_SETTINGS
        ):
            raise InputError(
                f"{self.name} make {size:,} settings, and each is a build: give at most {MOST_SETTINGS}, or a --budget"
            )

    @property
    def name(self) -> str:
        return ", ".join(knob.name for knob in self.knobs)

    @property
    def _are_marks(self) -> bool:
        return not self.knobs[0].kernels

    @property
    def _is_crossed(self) -> bool:
        return self.has_given_values or self._are_marks

    def cards(self, base: Variant, targets: Targets) -> list[Device]:
        kernel = Trials(base, self.knobs, {knob.name: AS_IS for knob in self.knobs}, []).declaration()
        with self.site.stages(self.method, kernel) as stages:
            cards = self.site.cards(targets, stages)
        if others := [card for card in cards if not card.target.is_amd]:
            raise InputError(f"ggml's HIP kernels are tuned for AMD targets only, not for {others[0].target}")
        return cards

    def contests(self, standing: Variant, cards: Sequence[Device]) -> list[Contest]:
        standing = standing.narrowed(self.problems)
        files, first = standing.files(), self.knobs[0]
        reached: dict[Entry, dict[Case, Launch]] = {}
        for card in cards:
            for problem in self.problems:
                if launch := first.launch_among(standing.launches(problem, card)):
                    entry = Entry(card.generation, first.key(problem, launch))
                    reached.setdefault(entry, {})[Case(problem, card, "bundled", ())] = launch
        present: dict[Entry, dict[str, int]] = {}
        for entry, launches in reached.items():
            served = [(case.problem, launch) for case, launch in launches.items()]
            try:
                present[entry] = {knob.name: knob.present(files, entry, served) for knob in self.knobs}
            except NotFound as error:
                warn(f"{self.name} on {entry.generation}: {error}")
        found = []
        for entry, values in present.items():
            trials = Trials(standing, self.knobs, values, tuple(present), self._is_crossed)
            found.append(Contest(entry, list(reached[entry]), trials, self.site, self.method, self.budget))
        return found

    def why_unreached(self, standing: Variant, card: Device) -> str:
        variant = standing.narrowed(self.problems)
        serving = (
            variant.main_kernel(each, card) if variant.launches(each, card) else "BLAS" for each in self.problems
        )
        instead = " and ".join(listed(serving))
        cause = f", where ggml takes {instead}: --type, -n or --case choose others" if instead else ""
        return f"no problem reaches {self.name} on {card.generation}{cause}"

    def settle(self, contests: Sequence[Contest]) -> list[Choice]:
        """The choices of the winners, once the sources with all of them have borne each out."""
        unsettled = list(contests)
        while unsettled:
            for contest in unsettled:
                say(f"Tuning {self.name} on {contest.entry}")
                contest.pick()
            if not (winners := [contest for contest in contests if contest.winner]):
                break
            say(f"Checking the patch of {self.name}")
            patched = contests[0].trials.standing.patched([choice for each in winners for choice in each.choices])
            failures = {each: reason for each in winners if (reason := each.prove(patched))}
            if not failures and (reason := self._leak(patched, contests)):
                failures = dict.fromkeys(winners, reason)
            for contest, reason in failures.items():
                contest.refuse(reason)
            unsettled = list(failures)
        return [choice for contest in contests for choice in contest.choices]

    def _leak(self, patched: Variant, contests: Sequence[Contest]) -> str:
        """Whatever has no winner must run the same instructions as before. A mark could reach any generation."""
        cases = [case[:2] for contest in contests if not contest.winner for case in contest.cases]
        tuned = {contest.entry.generation for contest in contests}
        others = [devices.get(each) for each in devices.GENERATIONS if self._are_marks]
        cases += [(problem, card) for card in others if card.generation not in tuned for problem in self.problems]
        for problem, card in cases:
            if patched.fingerprint(problem, card) != contests[0].trials.standing.fingerprint(problem, card):
                return f"its patch would also change {problem} on {card.generation}"
        return ""
