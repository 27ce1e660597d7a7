"""The points of a sweep."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, product
from math import prod
from typing import Any

from workbench.catalog import Axes, Kernel, Point
from workbench.devices import Device
from workbench.errors import InputError
from workbench.ops import Problem

MAX_POINTS = 100_000


def listed(value: object) -> list[Any]:
    """One value or several, as a list without repeats."""
    values = list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]
    return list(dict.fromkeys(values))


def combinations(axes: Mapping[str, Sequence[Any]]) -> Iterator[dict[str, Any]]:
    if empty := [name for name, values in axes.items() if not len(values)]:
        raise InputError(f"{empty[0]} has no values to sweep")
    if (size := prod(map(len, axes.values()))) > MAX_POINTS:
        raise _too_many(f"{size:,}")
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def usual_space(kernel: Kernel, problem: Problem, device: Device) -> Sequence[Axes]:
    """What is swept when no parameter is set. The default point comes first."""
    if kernel.space is None:
        return [{}, {parameter.name: parameter.values for parameter in kernel.parameters}]
    space = kernel.space(problem, device)
    return [{}, space] if isinstance(space, Mapping) else [{}, *space]


def points(
    kernel: Kernel,
    problems: Sequence[Problem],
    devices: Sequence[Device],
    axes: Axes | None,
    compilers: Sequence[str] = ("bundled",),
    flag_sets: Sequence[Sequence[str]] = ((),),
) -> list[Point]:
    """Every combination of `axes`, or the kernel's usual space for None. One problem's points stay together."""

    def generate() -> Iterator[Point]:
        for problem, device, compiler, flags in product(problems, devices, compilers, flag_sets):
            products = usual_space(kernel, problem, device) if axes is None else [axes]
            found = (
                kernel.point(problem, device, each, compiler, flags) for one in products for each in combinations(one)
            )
            yield from {tuple(point.settings.values()): point for point in found}.values()

    cases = len(problems) * len(devices) * len(compilers) * len(flag_sets)
    first_space = usual_space(kernel, problems[0], devices[0]) if axes is None else [axes]
    if (size := cases * max(prod(map(len, one.values())) for one in first_space)) > MAX_POINTS:
        raise _too_many(f"{size:,}")
    generated = list(islice(generate(), MAX_POINTS + 1))
    if len(generated) > MAX_POINTS:
        raise _too_many("more")
    return generated


def _too_many(size: str) -> InputError:
    return InputError(f"a sweep takes at most {MAX_POINTS:,} points, and this one has {size}: narrow it")
