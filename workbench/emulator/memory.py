"""What one launch finds in device memory: its code, its arguments and its buffers."""

import struct
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.emulator import abi
from workbench.emulator.space import READ_ONLY, AddressSpace, Allocation
from workbench.errors import InputError
from workbench.launch import Launch, arrays_of, unwritten_bytes

SERVICES = {
    "hidden_hostcall_buffer": abi.region_address(abi.HOST_REGION),
    "hidden_heap_v1": abi.region_address(abi.HOST_REGION) + (1 << 32),  # which stops the launch
    "hidden_printf_buffer": abi.region_address(abi.PRINTF_REGION),
    "hidden_multigrid_sync_arg": abi.region_address(abi.GRID_REGION),
}
PRINTF_BYTES = 16 << 20
DYNAMIC_STACK_BYTES = 16384  # per lane, for a kernel that recurses
MOST_SCRATCH_BYTES = 128 << 20  # per workgroup
KERNARG_PADDING = 64  # compilers read arguments in wide, aligned loads


class Loaded(NamedTuple):
    """An address space that outlives the launch, and the module in it that holds the kernel."""

    space: AddressSpace
    module: Allocation
    is_cooperative: bool = False
    """Whether the runtime sets up a barrier for the whole grid."""


class Memory:
    """Without `loaded`, the launch has a space of its own: a module that was just loaded, and its arrays.

    `blank` are the buffers whose content counts for nothing. A workspace says itself which of its bytes do.
    """

    def __init__(self, launch: Launch, blank: Sequence[np.ndarray], loaded: Loaded | None) -> None:
        self.scratch_bytes = _scratch_bytes(launch)
        self.is_lasting = loaded is not None
        self.is_cooperative = not loaded or loaded.is_cooperative
        self.space = loaded.space if loaded else AddressSpace()
        self.module = loaded.module if loaded else self.space.load(launch.kernel.code, abi.CODE_REGION)
        self.buffers = [self._map(launch, buffer, any(buffer is each for each in blank)) for buffer in launch.buffers]
        self.printf_buffer = _printf_buffer(launch)
        contents: dict[int, tuple[str, bytes | bytearray | memoryview]] = {
            abi.KERNARG_REGION: ("the kernel's arguments", self._arguments(launch)),
            abi.DISPATCH_REGION: ("the dispatch packet", _dispatch_packet(launch, self.scratch_bytes)),
            abi.GRID_REGION: ("the grid's barrier", _grid_barrier(launch)),
            abi.PRINTF_REGION: ("printf's buffer", self.printf_buffer.data),
        }
        self.own = {
            region: Allocation(region, len(content), name, np.frombuffer(content, np.uint8), None)
            for region, (name, content) in contents.items()
        }

    def new_regions(self) -> np.ndarray:
        """For a machine to fill in, from the space's table, as it first comes to each."""
        regions = abi.lazy_zeros(self.space.region_count, abi.REGION)
        for region, each in self.own.items():
            writable_from = 0 if each.data.flags.writeable else READ_ONLY
            regions[region : region + 1].view(np.uint64)[:3] = each.data.ctypes.data, each.size, writable_from
        return regions

    def region_of(self, buffer: np.ndarray) -> int:
        for each in self.buffers:
            if each.data is buffer:
                return each.region
        raise InputError("that array is none of the launch's arguments")

    def address_of(self, buffer: np.ndarray) -> int:
        return abi.region_address(self.region_of(buffer))

    def meant_by(self, address: int) -> Allocation | None:
        return self.own.get(abi.region_of(address)) or self.space.meant_by(address)

    def _map(self, launch: Launch, buffer: np.ndarray, is_blank: bool) -> Allocation:
        position = next(at for at, arg in enumerate(launch.args, 1) if any(each is buffer for each in arrays_of(arg)))
        filled: np.ndarray | None
        if is_blank:
            filled = abi.lazy_zeros(buffer.nbytes)
        else:
            filled = None if (unwritten := unwritten_bytes(buffer)) is None else ~unwritten
        name = f"argument {position} ({buffer.dtype}{list(buffer.shape)})"
        return self.space.map(self.space.free_region(buffer.nbytes, wide=True), buffer, name, filled)

    def _arguments(self, launch: Launch) -> bytes:
        segment = bytearray(launch.pack(self.address_of, hidden=True))
        for slot in launch.kernel.arguments:
            if slot.kind in SERVICES and (self.is_cooperative or slot.kind != "hidden_multigrid_sync_arg"):
                struct.pack_into("<Q", segment, slot.offset, SERVICES[slot.kind])
        return bytes(segment) + bytes(KERNARG_PADDING)


def _scratch_bytes(launch: Launch) -> int:
    """For each lane."""
    kernel = launch.kernel
    per_lane = -(-(kernel.scratch_bytes + kernel.dynamic_stack * DYNAMIC_STACK_BYTES) // 4) * 4
    if per_lane * launch.waves_per_workgroup * kernel.wave_size > MOST_SCRATCH_BYTES:
        raise InputError(
            f"{kernel.name} needs more than the emulator's {MOST_SCRATCH_BYTES >> 20} MiB of scratch a workgroup"
        )
    return per_lane


def _grid_barrier(launch: Launch) -> bytearray:
    """The device library's `mg_info`: this grid is the first of one, and its counter is at 0."""
    return bytearray(
        struct.pack("<8x2I2Q8xI4x", 0, 1, 0, launch.workgroups * launch.threads % 2**64, launch.workgroups % 2**32)
    )


def _printf_buffer(launch: Launch) -> np.ndarray:
    """It begins with how much of it is used, and how much may be."""
    is_wanted = any(slot.kind == "hidden_printf_buffer" for slot in launch.kernel.arguments)
    buffer = abi.lazy_zeros(PRINTF_BYTES if is_wanted else 8)
    buffer.view(np.uint32)[1] = len(buffer)
    return buffer


def _dispatch_packet(launch: Launch, scratch_bytes: int) -> bytes:
    threads = [count * size for count, size in zip(launch.grid, launch.block, strict=True)]
    sizes = (*launch.block, *threads, scratch_bytes, launch.total_lds_bytes)
    return struct.pack("<2xH3H2x5I8xQ16x", 3, *sizes, abi.region_address(abi.KERNARG_REGION))
