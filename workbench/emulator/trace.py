"""What one workgroup executed, wave by wave."""

from typing import NamedTuple

import numpy as np

from workbench.emulator import abi
from workbench.emulator.machine import Machine


class Track(NamedTuple):
    """One wave's part."""

    steps: np.ndarray
    """As abi.TRACED_STEP, with `instruction` an index into the program's instructions."""
    addresses: np.ndarray
    """For each step in turn, one in each of its `lines`."""


class Trace(NamedTuple):
    """The longest of the first workgroups that ran."""

    workgroup: int
    tracks: list[Track]
    length: int
    """In the core's steps, as a tally's `lengths` are."""
    is_cut: bool
    """It was too long to be recorded to its end."""


def trace_of(machine: Machine) -> Trace | None:
    """None if no workgroup ended."""
    kept, program = machine.trace, machine.program
    if not kept["length"]:
        return None
    indices = program.first_rows.searchsorted(np.arange(len(program.table)), "right") - 1
    tracks, recorded = [], kept["tracks"][: machine.launch.waves_per_workgroup]
    for track in recorded:
        steps = abi.copied(track["steps"], track["step_count"], abi.TRACED_STEP)
        steps["instruction"] = indices[steps["instruction"]]
        tracks.append(Track(steps, abi.copied(track["addresses"], track["address_count"], np.dtype("u8"))))
    return Trace(int(kept["workgroup"]), tracks, int(kept["length"]), bool(recorded["is_cut"].any()))
