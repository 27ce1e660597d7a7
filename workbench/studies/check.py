"""Is every kernel right on every target?"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

from workbench import catalog, formats
from workbench.catalog import Kernel, KernelName
from workbench.devices import DeviceName
from workbench.errors import InputError, unknown
from workbench.results.rows import to_frame
from workbench.sweeps import measured_and_emulated, run_points


def check(
    kernels: Sequence[KernelName] = (),
    targets: DeviceName | Iterable[DeviceName] | None = None,
    types: Sequence[str] = (),
    *,
    gpu: int | None = None,
    compiler: str = "bundled",
    ggml: Path | None = None,
) -> pd.DataFrame:
    """Each kernel's default point, every workgroup of it, on the ragged shapes that its declaration lists.

    With no kernels, the built-in ones; with no types, all that each takes. With `gpu`, they run on that card too.
    """
    declarations = [catalog.get(name, ggml) for name in kernels] or list(catalog.builtin_kernels().values())
    wanted = _wanted_types(declarations, types)
    cards = measured_and_emulated(targets, gpu)
    points = [
        kernel.point(problem, card, compiler=compiler)
        for kernel in declarations
        for type in kernel.types
        if type.casefold() in wanted
        for problem in [kernel.problem(type, **shape) for shape in kernel.check_shapes(type)]
        for card in cards
    ]
    rows = run_points(points, "check", gpu=gpu, whole=True, timed=False, fresh=gpu is not None)
    # Only the declaration's own constraints excuse a case. A default launch that is refused is a bug.
    return to_frame(
        row | {"status": "fault"} if row["status"] == "invalid" and not point.objection() else row
        for point, row in zip(points, rows, strict=True)
    )


def _wanted_types(kernels: Sequence[Kernel], names: Sequence[str]) -> set[str]:
    taken = {type.casefold(): type for kernel in kernels for type in kernel.types}
    wanted = {name.casefold() for name in names}
    if not wanted or "all" in wanted:
        return set(taken)
    for name in names:
        if name.casefold() in map(str.casefold, set(formats.ALL) - set(taken.values())):
            takers = [each.name for each in catalog.builtin_kernels().values() if formats.get(name).name in each.types]
            raise InputError(f"{kernels[0].name} does not take {name}; {', '.join(takers)} do")
        if name.casefold() not in taken:
            raise unknown("type", name, taken.values())
    return wanted
