"""Running a launch."""

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import accumulate
from numbers import Integral
from threading import Event
from weakref import WeakSet

import numpy as np

from workbench.binary import KernelCode, names
from workbench.devices import Target
from workbench.emulator import abi, parallel, sampling
from workbench.emulator.machine import Machine
from workbench.emulator.memory import Loaded, Memory
from workbench.emulator.printing import Output, Printer
from workbench.emulator.program import emulated_target, program_of
from workbench.emulator.result import Execution, Tally
from workbench.errors import InputError
from workbench.launch import Launch

BUDGET = 100_000_000  # instructions per workgroup: about 20 times what a large GEMM tile takes
MOST_WAVES = 1 << 24  # of one run: some minutes, for the shortest kernels
WIDEST_SHUFFLE = 16  # workgroups
SECONDS_BEFORE_PROGRESS = 2

_entangled = WeakSet[KernelCode]()  # those that have once had to run again on one core


class Cancelled(Exception):
    """The emulation was asked to stop."""


def run(
    launch: Launch,
    *,
    sample: int | None = None,
    part: range | None = None,
    budget: int = BUDGET,
    target: Target | None = None,
    blank: Sequence[np.ndarray] = (),
    loaded: Loaded | None = None,
    jobs: int = 1,
    in_order: bool = False,
    output: Output | None = None,
    cancelled: Event | None = None,
    progress: bool = False,
) -> Execution:
    """Executes a launch. Raises Cancelled soon after `cancelled` is set.

    `target` is the kernel's as a device file describes it. The content of the `blank` buffers counts as unwritten.
    A `part` is the numbers of the only workgroups to run, whose counts are scaled to the grid as a sample's are.
    With `loaded`, it runs in that address space, and what it writes there lasts. It uses up to `jobs` cores.
    Unless `in_order`, workgroups that can observe one another are shuffled, so that none relies on coming first.
    What the kernel prints goes to `output`.
    """
    for name, value in (("sample", 1 if sample is None else sample), ("budget", budget)):
        if not isinstance(value, Integral) or not 0 < int(value) < 2**63:
            raise InputError(f"{name} must be a positive whole number, not {value!r}")
    own_target = emulated_target(launch.kernel)  # refuses before the core is built
    numbers = part or range(launch.workgroups)
    total = len(part) if part else min(sample or launch.workgroups, launch.workgroups)
    _check_size(launch, total)
    core = abi.load_core(launch.kernel.wave_size)
    program = program_of(launch.kernel, core, target if target and target.name == own_target.name else own_target)
    memory = Memory(launch, blank, loaded)

    def attempt(jobs: int) -> Execution:
        machine, tallies = Machine(launch, program, core, budget, memory), list[Tally]()
        printer = Printer(machine, output)
        with closing(_slices(machine, numbers, total, tallies, in_order, jobs)) as slices:
            finished: Iterator[int] = accumulate(slices)
            if progress:
                name = names.without_parameters(launch.kernel.name)
                finished = _shown(finished, total, f"emulating {name}, workgroups")
            ran = 0
            for ran in finished:  # noqa: B007
                printer.flush()
                if cancelled and cancelled.is_set():
                    raise Cancelled
        machine.finish()
        printer.finish()
        return Execution(machine, printer, tallies, ran / launch.workgroups)

    if jobs > 1 and total == len(numbers) > 1 and launch.kernel not in _entangled:
        with suppress(parallel.Entangled):
            return attempt(jobs)
        _entangled.add(launch.kernel)
    return attempt(1)


def _check_size(launch: Launch, workgroups: int) -> None:
    if workgroups * launch.waves_per_workgroup > MOST_WAVES or launch.workgroups >= 2**63:
        raise InputError(
            f"grid {launch.grid} has {launch.workgroups:,} workgroups of {launch.threads} threads, and the emulator "
            f"runs at most {MOST_WAVES:,} waves. `grid` counts workgroups, not threads; `sample` runs some of them"
        )


def _slices(
    machine: Machine, numbers: range, total: int, tallies: list[Tally], in_order: bool, jobs: int
) -> Generator[int, None, None]:
    """Runs a sample of `total` workgroups, or all `numbers`. A sample that waits for one outside it becomes all."""
    launch, done = machine.launch, []
    if total < len(numbers):
        scout = Machine(launch, machine.program, machine.core, machine.budget, machine.memory)
        for workgroups, weight in sampling.sample_of(launch, total, sampling.working_grid(scout)):
            yield from machine.run(workgroups, more=True)
            done.append(workgroups)
            tallies.append(Tally(weight, *machine.tally()))
            if machine.stopped or machine.waiting:
                break
        if machine.stopped or not machine.waiting:
            return
        _check_size(launch, launch.workgroups)
        tallies[:] = [tally._replace(weight=1) for tally in tallies]
    window = 1 if in_order or not machine.has_observers else max(min(machine.most_resident // 4, WIDEST_SHUFFLE), 1)
    batches: Iterable[np.ndarray] = sampling.all_but(numbers, done)
    if window > 1:
        batches = (sampling.shuffled(each, window) for each in batches)
    if jobs > 1:
        batches = [(yield from parallel.share_out(machine, np.concatenate(list(batches)), jobs))]
    for workgroups in batches:
        if not machine.stopped:
            yield from machine.run(workgroups, more=True)
    yield from machine.run(np.zeros(0), more=False)
    tallies.append(Tally(launch.workgroups / len(numbers), *machine.tally()))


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

    for shown in track(range(total), description, total):
        while count <= shown and (latest := next(finished, None)) is not None:
            yield (count := latest)
    yield from finished
