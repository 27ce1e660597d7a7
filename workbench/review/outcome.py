"""A review from start to end."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from workbench import devices, formats
from workbench.devices import Device, DeviceName
from workbench.errors import CompileError, InputError
from workbench.ggml.build import build
from workbench.ggml.build.narrowing import Narrowing
from workbench.ggml.checkout import Checkout
from workbench.ggml.trees import Tree
from workbench.ops.passes import Step, model_steps
from workbench.progress import say
from workbench.results.rows import Row
from workbench.review import cases, shapes
from workbench.review.card import UNCHANGED, UNREACHED, CardReview, kernel_names
from workbench.review.edit import Edit, attempt, base_of
from workbench.review.findings import FIGURES, verdict
from workbench.review.reach import PRODUCTS, Reach, every_op, every_type, reach_of
from workbench.sweeps import Site, throughput

OF_EACH_SIDE = ("kernel", "tile_rows", "threads", "grid", *FIGURES)
COLUMNS = (
    *("target", "device", "source", "op", "type", "m", "n", "k", "status", "verdict", "speedup", "checked", "reason"),
    *(f"{side}{name}" for name in OF_EACH_SIDE for side in ("base_", "")),
    *("case", "base_commit", "commit", "compiler"),
)
# An edit that reaches no kernel must still compile, and any small build shows that.
LEAST_OPS, LEAST_TYPES = PRODUCTS[:1], ("q4_0",)


@dataclass
class Review:
    """`rows` has the tests, the shapes, the changed kernels that neither ran, and what does not compile."""

    base_commit: str
    commit: str
    cards: Sequence[Device]
    edited: Sequence[str]
    ops: Sequence[str] = ()
    types: Sequence[str] = ()
    """Both are empty for all."""
    model: str = ""
    depth: int = 0
    model_types: Sequence[str] = ()
    compiler: str = ""
    rows: pd.DataFrame = field(default_factory=pd.DataFrame)
    changed: dict[str, list[str]] = field(default_factory=dict)
    """By device, the names of the kernels whose code differs."""
    diagnostics: list[str] = field(default_factory=list)
    layers: pd.DataFrame = field(default_factory=pd.DataFrame)
    rates: pd.DataFrame = field(default_factory=pd.DataFrame)
    """With a model: the table of its layers in the edit, and `throughput.compared` with a `verdict`."""

    @property
    def breaks(self) -> pd.DataFrame:
        return self.rows[self.rows["verdict"] == "broken"]


def review(
    checkout: str | Path,
    base: str | None = None,
    targets: DeviceName | Iterable[DeviceName] | None = None,
    *,
    ops: Iterable[str] = (),
    types: Iterable[str] = (),
    model: str | Path | None = None,
    depth: int = 0,
    all_tests: bool = False,
    compiler: str | None = None,
    jobs: int | None = None,
) -> Review:
    """The files of `checkout` as they are, against the commit `base`. `ops` and `types` replace its reach."""
    cards = devices.resolve(targets)
    if others := [card for card in cards if not card.target.is_amd]:
        raise InputError(f"a review is of the HIP back end, and {others[0]} is no Radeon")
    old, new = base_of(checkout, base), Checkout.open(checkout)
    types = [types] if isinstance(types, str) else list(types)
    only_type = formats.get(types[0]).name if model and len(types) == 1 and types[0].casefold() != "all" else None
    steps = [] if model is None else model_steps(model, only_type, depth)
    with old.tree() as old_tree, new.tree() as tree:
        reach = reach_of(old_tree, tree)
        scope = _scope(tree, reach, ops, types)
        wider = _with_model(scope, steps, old_tree)
    result = Review(old.commit(), new.commit(), cards, reach.edited, scope.ops, scope.types, str(model or ""), depth)
    result.model_types = list(dict.fromkeys(step.problem.type for step in steps if step.name != "attention"))
    if not reach.edited:
        return _finished(result, {card: [UNCHANGED] for card in cards})

    say(f"The edit reaches {scope or 'every op and type'}")
    built = attempt(lambda: build(new.root, ops=scope.ops, types=scope.types, compiler=compiler, jobs=jobs))
    if isinstance(built, CompileError):
        return _finished(result, {card: [_uncompiled(result, built)] for card in cards})
    before = attempt(
        lambda: build(old.root, old.revision, ops=wider.ops, types=wider.types, compiler=compiler, jobs=jobs)
    )
    if isinstance(before, CompileError):
        raise InputError(f"the base, {old.commit()}, does not compile: {before}")
    result.compiler = built.compiler
    edit = Edit(before, built, reach, scope.ops, scope.types, jobs, types_were_chosen=bool(types))
    return _compare(result, edit, steps, all_tests)


def _scope(tree: Tree, reach: Reach, ops: Iterable[str], types: Iterable[str]) -> Narrowing:
    reached_ops = () if reach.any_op else reach.ops or LEAST_OPS
    reached_types = () if reach.any_type else (reach.types or set(LEAST_TYPES)) & every_type(tree)
    return Narrowing.of(tree, ops or reached_ops, types or reached_types)


def _with_model(scope: Narrowing, steps: Sequence[Step], base: Tree) -> Narrowing:
    """What the base is built for: it also times the layers that the edit leaves alone."""
    ops = {*scope.ops, *(shapes.OPS[step.problem.op] for step in steps)} if scope.ops else ()
    types = {*scope.types, *(step.problem.type for step in steps)} if scope.types else ()
    return Narrowing.of(base, every_op(base).intersection(ops), every_type(base).intersection(map(str.lower, types)))


def _compare(result: Review, edit: Edit, steps: Sequence[Step], all_tests: bool) -> Review:
    found = edit.changed_kernels(list(dict.fromkeys(card.target.name for card in result.cards)))
    rows: dict[Device, list[Row]] = {}
    reviews = []
    for card in result.cards:
        if isinstance(changed := found[card.target.name], CompileError):
            rows[card] = [_uncompiled(result, changed)]
        else:
            reviews.append(CardReview(edit, card, changed))

    usual = [] if steps else shapes.usual(edit.ops, edit.types)
    of_model = [step.problem for step in steps if shapes.is_among(step.problem, edit.ops, edit.types)]
    listed = cases.listed(edit.new, reviews[0].device) if reviews else []
    tests = cases.candidates(listed, edit.ops, edit.types, every=all_tests)
    edit.map(lambda each: each.survey(tests, [*usual, *of_model]), reviews, "Finding what reaches the edit")
    for each in reviews:
        made = attempt(partial(each.rows, all_tests, usual, of_model))
        rows[each.device] = (
            [_uncompiled(result, made)] if isinstance(made, CompileError) else made or [UNREACHED | {"source": "build"}]
        )
        rows[each.device] = [_spelled(row, edit) for row in rows[each.device]]
        result.changed[each.device.name] = list(map(edit.spelled, kernel_names(each.reviewed)))
    if steps and (sound := [each for each in reviews if all(row["verdict"] != "broken" for row in rows[each.device])]):
        _rate(result, edit, sound, steps)
    return _finished(result, rows)


def _spelled(row: Row, edit: Edit) -> Row:
    return {name: edit.spelled(value) if isinstance(value, str) else value for name, value in row.items()}


def _rate(result: Review, edit: Edit, reviews: Sequence[CardReview], steps: Sequence[Step]) -> None:
    cards = [each.device for each in reviews]
    old = throughput.best_rows(steps, cards, throughput.of_ggml(edit.base.folder), Site(jobs=edit.jobs))
    new = old | {(problem, each.device): row for each in reviews for problem, (_, row) in each.timed.items()}
    before, result.layers = (throughput.layers_of(steps, cards, rows) for rows in (old, new))
    result.layers["base_model_time_us"] = before["model_time_us"]
    rates = throughput.compared(before, result.layers)
    result.rates = rates.assign(verdict=rates["speedup"].map(verdict, na_action="ignore"))


def _uncompiled(result: Review, error: CompileError) -> Row:
    if not result.diagnostics:
        result.diagnostics.append(_said_once(error))
    return {"source": "build", "status": "compile_error", "verdict": "broken", "reason": error.summary}


def _said_once(error: CompileError) -> str:
    """The summary ends in a copy of one of the compiler's lines."""
    _, *lines = str(error).splitlines()
    cause = next((line for line in lines if line.strip() and error.summary.endswith(line)), "")
    return "\n".join([error.summary.removesuffix(cause).rstrip(), *lines]).lstrip("\n")


def _finished(result: Review, rows: dict[Device, list[Row]]) -> Review:
    shared = {name: getattr(result, name) for name in ("base_commit", "commit", "compiler")}
    table = [
        {"target": card.target.name, "device": card.name, "reason": "", **row, **shared}
        for card in result.cards
        for row in rows[card]
    ]
    return replace(result, rows=pd.DataFrame(table, columns=COLUMNS))
