"""Running a launch."""

import time
from collections.abc import Iterator, Sequence
from itertools import accumulate
from numbers import Integral
from threading import Event

from workbench.binary import KernelCode, names
from workbench.emulator import abi, sampling
from workbench.emulator.machine import Machine
from workbench.emulator.program import emulated_target, program_of
from workbench.emulator.result import Run
from workbench.errors import InputError
from workbench.launch import Argument, Launch

BUDGET = 100_000_000  # instructions per workgroup: about 20 times what a large GEMM tile takes
SECONDS_BEFORE_PROGRESS = 2


class Cancelled(Exception):
    """The emulation was asked to stop."""


def emulate(
    kernel: KernelCode,
    grid: int | Sequence[int],
    block: int | Sequence[int],
    args: Sequence[Argument],
    lds_bytes: int = 0,
    *,
    sample: int | None = None,
    budget: int = BUDGET,
) -> Run:
    """Execute a compiled kernel's instructions on the CPU, checking every access and counting what they cost.

    `grid` counts workgroups. Arrays in `args` are buffers, updated in place; NumPy scalars and bytes pass by value.
    `lds_bytes` is dynamic LDS. With `sample`, only about that many workgroups run, and counts are scaled to the grid.
    A workgroup that executes more than `budget` instructions is taken to loop forever.
    """
    return run(Launch(kernel, grid, block, args, lds_bytes), sample=sample, budget=budget, progress=True)


def run(
    launch: Launch,
    *,
    sample: int | None = None,
    budget: int = BUDGET,
    cancelled: Event | None = None,
    progress: bool = False,
) -> Run:
    """`emulate` for a prepared launch. Raises Cancelled soon after `cancelled` is set."""
    for name, value in (("sample", 1 if sample is None else sample), ("budget", budget)):
        if not isinstance(value, Integral) or not 0 < int(value) < 2**63:
            raise InputError(f"{name} must be a positive whole number, not {value!r}")
    emulated_target(launch.kernel)  # refuses before the core is built
    core = abi.load_core()
    machine = Machine(launch, program_of(launch.kernel, core), core, budget)
    finished: Iterator[int] = accumulate(_slices(machine, sample))
    if progress:
        total = min(sample or launch.workgroups, launch.workgroups)
        finished = _shown(finished, total, f"emulating {names.without_parameters(launch.kernel.name)}, percent")
    ran = 0
    for ran in finished:  # noqa: B007
        if cancelled and cancelled.is_set():
            raise Cancelled
    return Run(machine, ran / launch.workgroups)


def _slices(machine: Machine, sample: int | None) -> Iterator[int]:
    for workgroups, weight in sampling.batches(machine.launch, sample):
        yield from machine.run(workgroups)
        machine.tally(weight)
        if machine.stopped:
            return


def _shown(finished: Iterator[int], total: int, description: str) -> Iterator[int]:
    """Passes the counts on, under a progress bar once the run has turned out to be long."""
    start = time.monotonic()
    for count in finished:
        yield count
        if time.monotonic() - start > SECONDS_BEFORE_PROGRESS:
            break
    else:
        return
    from workbench.progress import track

    for percent in track(range(100), description, 100):
        while count * 100 <= percent * total and (latest := next(finished, None)) is not None:
            yield (count := latest)
    yield from finished
