"""Fitting tuned defaults to a shape, a card and the parameters that were given."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from math import log2
from pathlib import Path

from workbench.catalog.builtin import lds
from workbench.catalog.builtin.shape import ceil_div
from workbench.catalog.kernel import Kernel, Point, Settings
from workbench.catalog.operation import Build
from workbench.catalog.parameters import Value
from workbench.catalog.tuned import Tuned
from workbench.devices import Device, Target
from workbench.ops import MulMatId, Problem

FULL_WORKGROUPS_PER_CU = 16
TUNED_NVIDIA_TARGET = "sm_90"
WIDEST_EXPERT_TILE = 64  # every expert ends in a ragged tile, and a wider one wastes more


def tuned(kernel: str) -> Tuned:
    return Tuned(Path(__file__).with_name("tuned") / f"{kernel}.json")


def is_tuned(target: Target) -> bool:
    """Whether the defaults were found on such a chip. NVIDIA's others may have less LDS than they take."""
    return target.is_amd or target.name == TUNED_NVIDIA_TARGET


def useful_split(split_k: int, tiles: int, steps: int, device: Device) -> int:
    """A tuned split_k, fitted to a shape with so many tiles and so many steps along k."""
    while 2 * tiles * split_k <= device.compute_units and steps >= 8 * split_k:
        split_k *= 2  # half of the card would idle
    while split_k > 1 and (steps < split_k or tiles * split_k > FULL_WORKGROUPS_PER_CU * device.compute_units):
        split_k //= 2  # workgroups would have no step to take, or the card is full without them
    return split_k


def tile_count(settings: Settings, problem: Problem) -> int:
    columns = ceil_div(problem.n, int(settings["tile_n"])) * getattr(problem, "batches", 1)
    if isinstance(problem, MulMatId):  # each expert that a token is likely to choose has a tile of its own
        in_use = problem.n_mats * (1 - (1 - problem.n_used / problem.n_mats) ** problem.n)
        columns = max(columns * problem.n_used, round(in_use))
    return ceil_div(problem.m, int(settings["tile_m"])) * columns


def for_one_expert(problem: Problem) -> Problem:
    """An expert takes the settings of a dense product with the mean share of the tokens.

    A popular one then takes a second tile, which costs less than a wider tile for all.
    """
    if not isinstance(problem, MulMatId):
        return problem
    return replace(problem, n=min(WIDEST_EXPERT_TILE, ceil_div(problem.n * problem.n_used, problem.n_mats)))


def with_useful_split(settings: Settings, problem: Problem, device: Device) -> Settings:
    tiles, steps = tile_count(settings, problem), problem.k // (2 * int(settings["tile_k"]))
    return {**settings, "split_k": useful_split(int(settings["split_k"]), tiles, steps, device)}


def nearest_valid(
    kernel: Kernel,
    problem: Problem,
    device: Device,
    start: Settings,
    given: Settings,
    movable: Sequence[str],
    build: Callable[[Point], Build] | None = None,
) -> Settings:
    """`start` and `given` together, with the fewest and smallest changes that make them valid, if any do.

    Only the `movable` parameters that were not given change, so that setting just one gives a point that runs. With a
    `build`, the compiler is asked whether a choice fits the LDS, unless it takes no more than the tuned one.
    """
    usual = {each.name: each.initial for each in kernel.parameters} | dict(start)
    values = usual | dict(given)
    free = [name for name in movable if name not in given]
    if not free:
        return values
    tuned_point = Point(kernel, problem, device, usual)
    known_to_fit = is_tuned(device.target) and not tuned_point.objection()

    def fits(point: Point) -> bool:
        if not build or (known_to_fit and lds.takes_no_more(build(point), build(tuned_point))):
            return True
        return lds.fits(point, build(point))

    points = (Point(kernel, problem, device, each) for each in _nearby(kernel, values, free))
    return next((point.settings for point in points if not point.objection() and fits(point)), values)


def first_valid(
    kernel: Kernel,
    problem: Problem,
    device: Device,
    starts: Sequence[tuple[Settings, Sequence[str]]],
    given: Settings,
    build: Callable[[Point], Build],
) -> Settings:
    """`nearest_valid` from the first start that can take what was given. Each comes with its movable parameters."""
    for start, movable in starts:
        settings = nearest_valid(kernel, problem, device, start, given, movable, build)
        if not Point(kernel, problem, device, settings).objection():
            break
    return settings


def _nearby(kernel: Kernel, values: Settings, free: Sequence[str]) -> Iterator[Settings]:
    """`values`, then every change of one parameter, then of two, and so on: the smallest first."""
    others = {
        name: sorted(
            (each for each in kernel.parameter(name).values if each != values[name]),
            key=partial(_distance, values[name]),
        )
        for name in free
    }
    for count in range(len(free) + 1):
        for names in combinations(free, count):
            for changes in product(*(others[name] for name in names)):
                yield {**values, **dict(zip(names, changes, strict=True))}


def _distance(origin: Value, value: Value) -> float:
    return abs(log2((int(value) + 1) / (int(origin) + 1)))
