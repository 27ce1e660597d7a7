"""Executing compiled RDNA kernels on the CPU: results, faults, and counts for each instruction."""

from workbench.emulator.counts import Counts
from workbench.emulator.execution import emulate, run
from workbench.emulator.faults import Fault, KernelTrap, UnsupportedInstruction
from workbench.emulator.machine import Cancelled
from workbench.emulator.program import unsupported_instructions
from workbench.emulator.result import Run

__all__ = [
    "Cancelled",
    "Counts",
    "Fault",
    "KernelTrap",
    "Run",
    "UnsupportedInstruction",
    "emulate",
    "run",
    "unsupported_instructions",
]
