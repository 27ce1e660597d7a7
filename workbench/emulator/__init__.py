"""Executing compiled RDNA kernels on the CPU: results, faults, and counts for each instruction."""

from workbench.emulator.counts import Counts
from workbench.emulator.execution import Cancelled, emulate, run
from workbench.emulator.explain.banks import LdsAccess
from workbench.emulator.explain.fragments import fragment_map
from workbench.emulator.faults import Fault, KernelTrap, UnsupportedInstruction
from workbench.emulator.program import unsupported_instructions
from workbench.emulator.result import Run

__all__ = [
    "Cancelled",
    "Counts",
    "Fault",
    "KernelTrap",
    "LdsAccess",
    "Run",
    "UnsupportedInstruction",
    "emulate",
    "fragment_map",
    "run",
    "unsupported_instructions",
]
