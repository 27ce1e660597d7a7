"""`wb.sweep`."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from workbench import catalog, devices, runtime
from workbench.catalog import Kernel, KernelName, Point
from workbench.devices import Device, DeviceName
from workbench.errors import InputError, choose, unknown
from workbench.ops import Problem
from workbench.progress import warn
from workbench.results.rows import Row, to_frame
from workbench.results.store import Store
from workbench.sweeps import problems as problem_sources
from workbench.sweeps import space
from workbench.sweeps.runner import Runner
from workbench.sweeps.space import listed

if TYPE_CHECKING:
    import pandas as pd


def sweep(
    kernel: KernelName,
    targets: DeviceName | Iterable[DeviceName] | None = None,
    type: str | Sequence[str] | None = None,
    *,
    case: str | Sequence[str] | None = None,
    model: str | Path | None = None,
    defaults: bool = False,
    baseline: Mapping[str, object] | None = None,
    compiler: str | Sequence[str] = "bundled",
    flags: str | Sequence[str] = "",
    measure: bool = False,
    gpu: int = 0,
    cache: str = "cold",
    store: str | Path | None = None,
    fresh: bool = False,
    ggml: str | Path | None = None,
    jobs: int | None = None,
    **values: Any,
) -> "pd.DataFrame":
    """One row for each target, problem and choice of parameters. Rejected points keep their row, with the reason.

    `values` are dimensions (m, n, k, ...) and parameters, each one value or a list. Parameters left out keep their
    defaults; if all are left out, the kernel's usual space is swept, or with `defaults` its default point alone.

    `case` takes test-backend-ops' spelling of a problem, and `model` a GGUF file or a preset, in place of a shape.
    `baseline` names the settings whose output each point's is compared with, bit for bit. `compiler` and `flags` (a
    string for each set) are axes too. `measure` adds GPU number `gpu` to the targets, and times the points there.
    """
    declaration = catalog.get(kernel, ggml)
    if not declaration.source.exists():
        raise InputError(f"the source of {declaration.name}, {declaration.source}, does not exist")
    dimensions, axes = _sort_values(declaration, values)
    problems = _problems(declaration, type, dimensions, case, model)
    cards = measured_and_emulated(targets, gpu if measure else None)
    flag_sets = [shlex.split(text) for text in listed(flags)]
    chosen = axes if axes or defaults else None
    points = space.points(declaration, list(problems), cards, chosen, list(map(str, listed(compiler))), flag_sets)
    rows = run_points(
        points,
        declaration.name,
        gpu=gpu if measure else None,
        store=store,
        baseline=baseline,
        cache=cache,
        fresh=fresh,
        jobs=jobs,
    )
    return to_frame(row | problems[point.problem] for point, row in zip(points, rows, strict=True))


def run_points(
    points: Sequence[Point],
    description: str,
    *,
    gpu: int | None = None,
    store: str | Path | None = None,
    cache: str = "cold",
    **how: Any,
) -> list[Row]:
    """A row for each point, in order. `how` holds the other fields of a Runner."""
    cache = choose("cache mode", cache, {"cold": "cold", "warm": "warm"})
    with ExitStack() as stack:
        opened = stack.enter_context(closing(Store(Path(store) if store else None)))
        session = None if gpu is None else stack.enter_context(runtime.Session(gpu))
        runner = Runner(opened, session, cache=cache, **how)
        rows = list(runner.rows(points, description))
    if runner.diagnostics:
        warn(f"{len(runner.diagnostics)} of {len(points)} points did not compile. The first:\n{runner.diagnostics[0]}")
    if session and runner.reused:
        warn(f"{runner.reused} of {len(points)} rows are earlier results from {opened.path}; --fresh measures again")
    return rows


def measured_and_emulated(targets: DeviceName | Iterable[DeviceName] | None, gpu: int | None) -> list[Device]:
    """The GPU, which stands in for any card named with its chip, and the other targets."""
    if gpu is None:
        return devices.resolve(targets)
    card = runtime.gpu(gpu).device
    names = [name for name in listed(targets or ()) if str(name).lower() != card.target.name]
    return [card, *(other for other in (devices.resolve(names) if names else ()) if other.target != card.target)]


def _sort_values(kernel: Kernel, values: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Into the problem's dimensions and the kernel's parameters."""
    parameters = {parameter.name.casefold(): parameter for parameter in kernel.parameters}
    dimensions, axes = {}, {}
    for name, given in values.items():
        if parameter := parameters.get(name.casefold()):
            axes[parameter.name] = listed(map(parameter.parse, listed(given)))
        elif name == "target":
            raise InputError("sweep takes targets=, with an s")
        elif name not in kernel.dimensions:
            raise unknown(
                f"{kernel.name} parameter", name, [*(each.name for each in kernel.parameters), *kernel.dimensions]
            )
        elif given is not None:
            dimensions[name] = given
    return dimensions, axes


def _problems(
    kernel: Kernel,
    types: str | Sequence[str] | None,
    dimensions: Mapping[str, Any],
    case: str | Sequence[str] | None,
    model: str | Path | None,
) -> dict[Problem, Row]:
    """Each with the columns that it adds to its rows."""
    if model:
        if types or case or set(dimensions) - {"n"}:
            raise InputError("a model brings its own types and shapes: give only n with it")
        return problem_sources.from_model(kernel, model, listed(dimensions.get("n", kernel.problem().n)))
    if case:
        if types or dimensions:
            raise InputError("a case states its own type and shape: give no other with it")
        return {problem: {} for problem in problem_sources.from_cases(kernel, case)}
    return {problem: {} for problem in problem_sources.shaped(kernel, types, dimensions)}
