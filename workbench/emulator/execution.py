"""Running a launch."""

from collections.abc import Sequence
from numbers import Integral
from threading import Event

import numpy as np

from workbench.binary import KernelCode
from workbench.emulator import abi, faults, sampling
from workbench.emulator.machine import Machine
from workbench.emulator.program import emulated_target, program_of
from workbench.emulator.result import Run
from workbench.errors import InputError
from workbench.launch import Argument, Launch

BUDGET = 100_000_000  # instructions per workgroup: about 20 times what a large GEMM tile takes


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
    return run(Launch(kernel, grid, block, args, lds_bytes), sample=sample, budget=budget)


def run(launch: Launch, *, sample: int | None = None, budget: int = BUDGET, cancelled: Event | None = None) -> Run:
    """`emulate` for a prepared launch. Raises Cancelled soon after `cancelled` is set."""
    for name, value in (("sample", 1 if sample is None else sample), ("budget", budget)):
        if not isinstance(value, Integral) or not 0 < int(value) < 2**63:
            raise InputError(f"{name} must be a positive whole number, not {value!r}")
    emulated_target(launch.kernel)  # refuses before the core is built
    core = abi.load_core()
    program = program_of(launch.kernel, core)
    machine = Machine(launch, program, core, budget)
    counters, footprints, ran = np.zeros(program.table["counters"].shape), np.zeros(len(machine.regions)), 0
    for workgroups, weight in sampling.batches(launch, sample):
        ran += machine.run(workgroups, cancelled)
        batch_counters, batch_footprints = machine.take_counters()
        counters += weight * batch_counters
        footprints += weight * batch_footprints
        if machine.stopped:
            break
    found = faults.describe(machine, program, budget)
    return Run(
        launch, found, ran / launch.workgroups, program, counters[program.first_rows], footprints, machine.examples
    )
