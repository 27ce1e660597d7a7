"""One launch inside the core: its memory, its first registers, and the calls that run it."""

import struct
from collections.abc import Iterator

import numpy as np

from workbench.binary import CodeObject
from workbench.emulator import abi
from workbench.emulator.program import Program
from workbench.errors import InputError
from workbench.launch import Launch

STEPS_PER_CALL = 1 << 20  # some tens of milliseconds, after which Python sees Ctrl-C
GENERATIONS = {"RDNA2": 10, "RDNA3": 11, "RDNA3.5": 11, "RDNA4": 12}
DYNAMIC_STACK_BYTES = 16384  # per lane, for a kernel that recurses
MOST_SCRATCH_BYTES = 128 << 20  # per workgroup
MOST_CODE_OBJECT_BYTES = 1 << 31
MOST_RDNA4_GRID_YZ = 1 << 16  # the two share a register
HOST_SERVICES = ("hidden_hostcall_buffer", "hidden_printf_buffer", "hidden_heap_v1", "hidden_multigrid_sync_arg")
KERNARG_PADDING = 64  # compilers read arguments in wide, aligned loads


class Machine:
    def __init__(self, launch: Launch, program: Program, core: abi.Core, budget: int) -> None:
        self.launch, self.program, self.core, self.budget = launch, program, core, budget
        if program.target.generation == "RDNA4" and max(launch.grid[1:]) > MOST_RDNA4_GRID_YZ:
            raise InputError(f"grid {launch.grid}: RDNA4 has at most {MOST_RDNA4_GRID_YZ} workgroups along y and z")
        self.table = program.table.copy()
        self.examples = abi.aligned_zeros(program.example_count, abi.EXAMPLE)
        self._faults = np.zeros(abi.MOST_FAULTS, abi.FAULT)
        self._map_memory()
        self.counters = np.zeros(self.table["counters"].shape)
        self.footprint_lines = np.zeros(len(self.regions))
        self._state = abi.aligned_zeros(core.machine_bytes, np.dtype(np.uint8))
        self._setup = self._state[: abi.SETUP.itemsize].view(abi.SETUP)[0]
        arrays = {"program": self.table, "examples": self.examples, "regions": self.regions, "faults": self._faults}
        settings = {
            **{name: array.ctypes.data for name, array in arrays.items()},
            **self._descriptor_settings(),
            "scratch": self._scratch.ctypes.data,
            "scratch_bytes": self.scratch_bytes,
            "budget": budget,
            "rows": len(self.table),
            "entry": program.entry,
            "region_count": len(self.regions),
            "generation": GENERATIONS[program.target.generation],
            "block": launch.block,
            "lds_bytes": launch.total_lds_bytes,
        }
        for name, value in settings.items():
            self._setup[name] = value

    @property
    def stopped(self) -> bool:
        return bool(self._setup["stopped"])

    @property
    def faults(self) -> np.ndarray:
        return self._faults[: self._setup["fault_count"]]

    def run(self, workgroups: np.ndarray) -> Iterator[int]:
        """Runs the workgroups at these (x, y, z) a slice of time at a time, and yields how many ended in each."""
        places = np.ascontiguousarray(workgroups, np.uint32)
        self._setup["finished"] = finished = 0
        while finished < len(places) and not self.stopped:
            self.core.run(self._state.ctypes.data, places.ctypes.data, len(places), STEPS_PER_CALL)
            before, finished = finished, int(self._setup["finished"])
            yield finished - before

    def tally(self, weight: float) -> None:
        """Adds what was counted since the last call to `counters` and `footprint_lines`, `weight` times."""
        self.counters += weight * self.table["counters"]
        self.footprint_lines += weight * self.regions["footprint_lines"]
        self.table["counters"] = self.regions["footprint_lines"] = 0

    def _map_memory(self) -> None:
        launch, kernel = self.launch, self.launch.kernel
        buffers = launch.buffers
        if len(buffers) > abi.MOST_REGIONS - abi.FIRST_BUFFER_REGION:
            raise InputError(f"the emulator takes at most {abi.MOST_REGIONS - abi.FIRST_BUFFER_REGION} buffers")
        stack_bytes = kernel.scratch_bytes + kernel.dynamic_stack * DYNAMIC_STACK_BYTES
        self.scratch_bytes = -(-stack_bytes // 4) * 4
        lanes = -(-launch.threads // abi.LANES) * abi.LANES
        if self.scratch_bytes * lanes > MOST_SCRATCH_BYTES:
            raise InputError(
                f"{kernel.name} needs more than the emulator's {MOST_SCRATCH_BYTES >> 20} MiB of scratch a workgroup"
            )
        self._scratch = np.zeros(self.scratch_bytes * lanes, np.uint8)

        constants = [np.frombuffer(data, np.uint8) for data in (self._arguments(), self._dispatch_packet())]
        self._memory = [*[np.zeros(0, np.uint8)] * abi.CODE_REGION, _load_image(kernel.code), *constants, *buffers]
        self._pages = [np.zeros(array.nbytes // abi.PAGE_BYTES + 1, abi.PAGE) for array in self._memory]
        self.regions = np.array(
            [
                (array.ctypes.data, array.nbytes, pages.ctypes.data, array.flags.writeable, 0)
                for array, pages in zip(self._memory, self._pages, strict=True)
            ],
            abi.REGION,
        )

    def _arguments(self) -> bytes:
        regions = {id(buffer): region for region, buffer in enumerate(self.launch.buffers, abi.FIRST_BUFFER_REGION)}
        segment = bytearray(self.launch.pack(lambda buffer: abi.region_address(regions[id(buffer)]), hidden=True))
        for slot in self.launch.kernel.arguments:
            if slot.kind in HOST_SERVICES:
                segment[slot.offset : slot.offset + slot.size] = struct.pack("<Q", abi.region_address(abi.HOST_REGION))
        return bytes(segment) + bytes(KERNARG_PADDING)

    def _dispatch_packet(self) -> bytes:
        launch = self.launch
        threads = [count * size for count, size in zip(launch.grid, launch.block, strict=True)]
        sizes = (*launch.block, *threads, self.scratch_bytes, launch.total_lds_bytes)
        return struct.pack("<2xH3H2x5I8xQ16x", 3, *sizes, abi.region_address(abi.KERNARG_REGION))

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
        return {
            "user_sgprs": np.frombuffer(user.ljust(128, b"\0"), np.uint32),
            "workgroup_id_sgprs": ids,
            "workgroup_info_sgpr": info,
            "mode": rsrc1 >> 12 & 255,
            "vgprs": min(((rsrc1 & 63) + 1) * 8, abi.FIRST_TEMPORARY),
        }


def _load_image(code: CodeObject) -> np.ndarray:
    """Constant tables and `__device__` variables, as a launch finds them in a module that was just loaded."""
    base = abi.region_address(abi.CODE_REGION)
    segments = code.segments(base)
    size = max((segment.address - base + max(segment.size, len(segment.data)) for segment in segments), default=0)
    if size > MOST_CODE_OBJECT_BYTES:
        raise InputError(f"the code object takes {size} bytes of memory, past the emulator's limit of 2 GiB")
    image = np.zeros(size, np.uint8)
    for segment in segments:
        start = segment.address - base
        image[start : start + len(segment.data)] = np.frombuffer(segment.data, np.uint8)
    return image
