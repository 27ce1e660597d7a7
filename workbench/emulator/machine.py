"""One launch inside the core: its first registers, and the calls that run it."""

import struct
import weakref
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from workbench import devices
from workbench.emulator import abi
from workbench.emulator.memory import Memory
from workbench.emulator.program import Program
from workbench.emulator.space import Allocation
from workbench.errors import InputError
from workbench.launch import Launch

STEPS_PER_CALL = 1 << 20  # some tens of milliseconds, after which Python sees Ctrl-C
GENERATIONS = {"RDNA2": 10, "RDNA3": 11, "RDNA3.5": 11, "RDNA4": 12}
MOST_RDNA4_GRID_YZ = 1 << 16  # the two share a register


class Footprint(NamedTuple):
    """The pages of an allocation that a launch touched lie between `start` and `end`."""

    allocation: Allocation
    start: int
    end: int
    was_read: bool
    was_written: bool
    was_changed: bool


class Machine:
    def __init__(self, launch: Launch, program: Program, core: abi.Core, budget: int, memory: Memory) -> None:
        self.launch, self.program, self.core, self.budget = launch, program, core, budget
        if program.target.generation == "RDNA4" and max(launch.grid[1:]) > MOST_RDNA4_GRID_YZ:
            raise InputError(f"grid {launch.grid}: RDNA4 has at most {MOST_RDNA4_GRID_YZ} workgroups along y and z")
        self.table = abi.aligned_zeros(len(program.table), abi.INSTRUCTION)
        self.table.view(np.uint8)[:] = program.table.view(np.uint8)
        self.examples = abi.aligned_zeros(program.example_count, core.example)
        self._faults = np.zeros(abi.MOST_FAULTS, abi.FAULT)
        self.scratch_bytes = memory.scratch_bytes
        self.most_resident = _most_resident(launch, program.target)
        self.memory = memory
        self.regions = self.memory.new_regions()
        self._used: list[Allocation] = []
        self._state = abi.lazy_zeros(core.machine_bytes)
        self._setup = self._state[: abi.SETUP.itemsize].view(abi.SETUP)[0]
        arrays = {
            "program": self.table,
            "examples": self.examples,
            "extents": program.extents,
            "allocations": self.memory.space.table,
            "regions": self.regions,
            "faults": self._faults,
        }
        settings = {
            **{name: array.ctypes.data for name, array in arrays.items()},
            **self._descriptor_settings(),
            "scratch_bytes": self.scratch_bytes,
            "code_start": self.memory.module.address,
            "is_lasting": self.memory.is_lasting,
            "is_cooperative": self.memory.is_cooperative,
            "budget": budget,
            "retries_end": program.retries_end,
            "rows": len(self.table),
            "entry": program.entry,
            "region_count": len(self.regions),
            "generation": GENERATIONS[program.target.generation],
            "grid": launch.grid,
            "block": launch.block,
            "lds_bytes": launch.total_lds_bytes,
            "cu_mode": launch.kernel.cu_mode,
            "most_resident": self.most_resident,
        }
        for name, value in settings.items():
            self._setup[name] = value
        core.prepare(self._state.ctypes.data)
        weakref.finalize(self, _discard, core, self._state, self.regions)

    @property
    def stopped(self) -> bool:
        return bool(self._setup["stopped"])

    @property
    def has_observers(self) -> bool:
        """Whether the code has an instruction by which a workgroup can learn of another's progress."""
        return bool(self._setup["has_observers"])

    @property
    def waiting(self) -> int:
        """The workgroups that have begun, and wait for others."""
        return int(self._setup["resident"])

    @property
    def faults(self) -> np.ndarray:
        return self._faults[: self._setup["fault_count"]]

    @property
    def vgprs(self) -> int:
        """What the descriptor asks for, which can be more than the code uses."""
        return int(self._setup["vgprs"])

    @property
    def trace(self) -> np.void:
        """As abi.TRACE, which points into the core's memory."""
        return self._setup["trace"]

    @property
    def events(self) -> np.ndarray:
        """By number, from 1. It is a view of the core's memory, which lasts as long as this machine."""
        return abi.view(self._setup["events"], self._setup["event_count"] + 1, abi.EVENT)

    def run(self, workgroups: np.ndarray, more: bool) -> Iterator[int]:
        """Runs the workgroups of these numbers a slice of time at a time, and yields how many ended in each.

        If `more` can follow, some may be left `waiting` for those.
        """
        numbers = np.ascontiguousarray(workgroups, np.uint64)
        self._setup["admitted"], ended, done = 0, -self.waiting, False
        while not done:
            done = self.core.run(self._state.ctypes.data, numbers.ctypes.data, len(numbers), more, STEPS_PER_CALL)
            before, ended = ended, int(self._setup["admitted"]) - self.waiting
            yield ended - before

    def take_packets(self) -> np.ndarray:
        """The hostcalls since the last time; none while the launch may yet be undone."""
        if self._setup["saved"] or not self._setup["packet_count"]:
            return np.zeros(0, abi.PACKET)
        packets = abi.view(self._setup["packets"], self._setup["packet_count"], abi.PACKET).copy()
        self._setup["packet_count"] = 0
        return packets

    def tally(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Since the last call: each row's counters, each buffer's footprint in lines, and the workgroups' lengths."""
        buffers, lines = [each.region for each in self.memory.buffers], self.regions["footprint_lines"]
        counted = self.table["counters"].copy(), lines[buffers], self._setup["lengths"].copy()
        self.table["counters"] = lines[buffers] = self._setup["lengths"] = 0
        return counted

    def first_addresses(
        self, workgroups: np.ndarray, instructions: np.ndarray, steps: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """[workgroup, instruction]: where its first wave's first access goes, or 0 if `steps` do not reach one. And
        for each workgroup, whether that wave ended.

        Nothing is written, so it serves after the launch, and for workgroups that a sample left out.
        """
        numbers, columns = np.ascontiguousarray(workgroups, np.uint64), np.full(len(self.table), -1, np.int32)
        columns[self.program.first_rows[instructions]] = np.arange(len(instructions))
        found = np.zeros((len(numbers), len(instructions) + 1), np.int64)
        sought = numbers.ctypes.data, len(numbers), columns.ctypes.data, len(instructions)
        self.core.find_addresses(self._state.ctypes.data, *sought, steps, found.ctypes.data)
        return found[:, :-1], found[:, -1] != 0

    def finish(self) -> None:
        """Gives back the memory that only a running launch needs, and holds on to the allocations that it used."""
        known = self.memory.space.allocations
        self._used = [known[region] for region in self._entered() if region in known]
        if self.memory.is_lasting:
            self.core.keep_writes(self._state.ctypes.data)
        self.core.finish(self._state.ctypes.data)

    def footprints(self) -> Iterator[Footprint]:
        """Once it has finished, in a lasting address space."""
        for allocation in self._used:
            region = self.regions[allocation.region]
            pages = (
                abi.view(region["touched"], region["touched_count"], np.dtype("u4")) if region["touched_count"] else [0]
            )
            start, end = int(np.min(pages)) * abi.PAGE_BYTES, (int(np.max(pages)) + 1) * abi.PAGE_BYTES
            deeds = (bool(region[name]) for name in ("was_read", "was_written", "was_changed"))
            yield Footprint(allocation, start, min(end, allocation.size), *deeds)

    # What parallel.py needs.

    @property
    def steps(self) -> int:
        return int(self._setup["steps"])

    @property
    def gave_up(self) -> bool:
        return bool(self._setup["gave_up"])

    @property
    def is_independent(self) -> bool:
        """Whether nothing so far has needed the other workgroups to be on this machine."""
        return not (self._setup["has_observed"] or self._setup["fault_count"] or self._setup["stopped"])

    @property
    def saved_pages(self) -> np.ndarray:
        return abi.view(self._setup["saved"], self._setup["saved_count"], abi.SAVED_PAGE)

    def twin(self) -> "Machine":
        """Another machine for this launch."""
        twin = Machine(self.launch, self.program, self.core, self.budget, self.memory)
        twin.stop_tracing()
        return twin

    def stop_tracing(self) -> None:
        self._setup["is_untraced"] = True

    def start_saving(self, next_order: np.ndarray) -> bool:
        return self.core.start_saving(self._state.ctypes.data, next_order.ctypes.data)

    def stop_saving(self) -> None:
        self.core.stop_saving(self._state.ctypes.data)

    def absorb(self, twins: Sequence["Machine"]) -> bool:
        """Takes over all that they have found, unless their accesses met this machine's or one another's."""
        for twin in twins:
            self.table["counters"] += twin.table["counters"]
            self._setup["lengths"] += twin._setup["lengths"]
            costlier = twin.examples["cost"] > self.examples["cost"]
            spans = {end: np.maximum(self.examples[end], twin.examples[end]) for end in ("lowest_complement", "end")}
            self.examples[costlier] = twin.examples[costlier]
            for end, values in spans.items():
                self.examples[end] = values
        states = np.array([twin._state.ctypes.data for twin in twins], np.uint64)
        return self.core.absorb(self._state.ctypes.data, states.ctypes.data, len(twins))

    def _entered(self) -> Iterator[int]:
        region, before = self._setup["last_entered"], self.regions["entered_before"]
        while region:
            yield int(region)
            region = before[region]

    def _descriptor_settings(self) -> dict[str, object]:
        """The registers that the kernel descriptor asks to find filled, in the order of LLVM's AMDGPU ABI."""
        rsrc1, rsrc2, properties = struct.unpack_from("<IIH", self.launch.kernel.descriptor, 48)
        scratch = abi.region_address(abi.SCRATCH_REGION)
        offers = (
            struct.pack("<Q8x", scratch),  # the scratch buffer's resource
            struct.pack("<Q", abi.region_address(abi.DISPATCH_REGION)),
            bytes(8),  # the queue
            struct.pack("<Q", abi.region_address(abi.KERNARG_REGION)),
            bytes(8),  # the dispatch's number
            struct.pack("<Q", scratch),
            struct.pack("<I", self.scratch_bytes),
        )
        user = b"".join(offer for bit, offer in enumerate(offers) if properties >> bit & 1)
        following = iter(range(rsrc2 >> 1 & 31, abi.VCC))
        *ids, info = (next(following) if rsrc2 >> bit & 1 else abi.NO_SGPR for bit in (7, 8, 9, 10))
        if rsrc1 >> 12 & 15:
            raise InputError(f"{self.launch.kernel.name} sets a rounding mode, and the emulator rounds only to nearest")
        is_rdna2 = self.program.target.generation == "RDNA2"
        return {
            "user_sgprs": np.frombuffer(user.ljust(128, b"\0"), np.uint32),
            "workgroup_id_sgprs": ids,
            "workgroup_info_sgpr": info,
            "set_sgprs": next(following) + (rsrc2 & is_rdna2),  # RDNA2 adds the wave's offset into scratch
            "set_vgprs": 1 + (rsrc2 >> 11 & 3) * is_rdna2,  # later ones pack the thread's x, y and z into one
            "mode": rsrc1 >> 12 & 255,
            "vgprs": min(((rsrc1 & 63) + 1) * 256 // self.core.lanes, abi.FIRST_TEMPORARY),
        }


def _discard(core: abi.Core, state: np.ndarray, _regions: np.ndarray) -> None:
    core.discard(state.ctypes.data)


def _most_resident(launch: Launch, target: devices.Target) -> int:
    """The workgroups that the largest card with this chip holds at once."""
    kernel = launch.kernel
    same_chip = [card for card in devices.CARDS if card.target.name == target.name]
    units = max(card.compute_units for card in same_chip or [devices.get(target.generation)])
    fit = devices.occupancy(
        target, kernel.vgprs, launch.total_lds_bytes, launch.threads, kernel.cu_mode, kernel.wave_size
    )
    return fit.workgroups * units // (1 if kernel.cu_mode else 2)
