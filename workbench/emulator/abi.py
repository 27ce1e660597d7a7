"""The C++ core as Python sees it: the structs of core/abi.h, and its exported functions."""

import ctypes
import mmap
from contextlib import suppress
from enum import IntEnum
from functools import cache
from struct import Struct
from threading import Lock
from types import SimpleNamespace
from typing import TypeVar

import numpy as np

from workbench.emulator.build import build_core

Addresses = TypeVar("Addresses", int, np.ndarray)

MAP_NORESERVE = 0x4000
FEWEST_MAPPED_BYTES = 1 << 17
BYTE = np.dtype(np.uint8)
NO_BYTES = np.zeros(0, BYTE)

SIMD_LANES = 32
LINE_BYTES = 128
PAGE_BYTES = 4096
MOST_WAVES, MOST_FAULTS = 32, 256
VCC, TTMP, M0, EXEC, NO_SGPR, SHARED_BASE, PRIVATE_BASE = 106, 108, 125, 126, 128, 144, 146
FIRST_TEMPORARY = FIRST_SGPR_SLOT = 256

REGION_SHIFT, NARROW_SHIFT, REGION_START, FIRST_NARROW_REGION = 37, 32, 1 << 36, 128
NARROW_START = FIRST_NARROW_REGION << REGION_SHIFT
NULL_REGION, LDS_REGION, SCRATCH_REGION, HOST_REGION = range(4)  # these hold no bytes
GRID_REGION, CODE_REGION, KERNARG_REGION, DISPATCH_REGION, PRINTF_REGION, FIRST_BUFFER_REGION = range(4, 10)


def region_address(region: int) -> int:
    if region < FIRST_NARROW_REGION:
        return (region << REGION_SHIFT) + REGION_START
    return ((region - FIRST_NARROW_REGION) << NARROW_SHIFT) + NARROW_START


def region_of(address: Addresses) -> Addresses:
    narrow = (address >> NARROW_SHIFT) + FIRST_NARROW_REGION - (NARROW_START >> NARROW_SHIFT)
    return (address < NARROW_START) * (address >> REGION_SHIFT) + (address >= NARROW_START) * narrow


MOST_REGIONS = region_of(1 << 48)  # a buffer resource holds 48 bits of address

Cause = IntEnum(
    "Cause",
    """GLOBAL_READ GLOBAL_WRITE READ_ONLY LDS_READ LDS_WRITE OUTSIDE_ARRAY SCRATCH_ACCESS DEAD_RESOURCE BAD_JUMP
    UNWRITTEN_LDS UNWRITTEN_REGISTER UNWRITTEN_SCRATCH UNWRITTEN_GLOBAL
    READ_AFTER_WRITE WRITE_AFTER_READ WRITE_AFTER_WRITE GLOBAL_RACE STALE_READ
    READ_BEFORE_WAIT WRITE_BEFORE_WAIT BARRIER_BEFORE_WAIT WMMA_TOO_SOON LANE_LEFT_OUT LANE_ABSENT
    UNMIRRORED_A UNMIRRORED_B BUDGET DEADLOCK UNSUPPORTED TRAP HOST_CALL TOO_MANY_EVENTS OUT_OF_MEMORY""",
    start=0,
)
Role = IntEnum("Role", "OPAQUE LANEWISE CROSS_LANE SCALAR MEMORY", start=0)
Counter = IntEnum("Counter", "NONE LOAD LDS", start=0)
EventKind = IntEnum("EventKind", "READ OBSERVATION STORE COHERENT_STORE UPDATE SWAP", start=0)


def struct(**fields: object) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


COUNTERS = (
    *("executions", "lds_cycles", "lds_conflict_cycles", "lds_misaligned"),
    *("global_load_bytes", "global_store_bytes", "line_bytes", "used_bytes", "scratch_traffic_bytes"),
    *("memory_waits", "lds_waits", "scalar_waits"),
)
OPERAND = Struct("<6B3HI")
STEP = Struct("<Q16s64s16sQiiIBBbB32s4B4x")  # the part of an Instruction that its text decides
INSTRUCTION = struct(
    step=f"V{STEP.size}",
    **dict.fromkeys(("address", "next_address", "link", "first_extent", "end_extent", "is_volatile_data"), "u4"),
    kept_by_the_core="V160",
    counters=("u8", len(COUNTERS)),
)
ALLOCATION = struct(data="u8", size="u8", writable_from="u8", filled="u8")
REGION = struct(
    **dict.fromkeys((*(ALLOCATION.names or ()), "pages", "touched", "touched_count", "entered_before"), "u8"),
    **dict.fromkeys(("footprint_lines", "was_read", "was_written", "was_changed", "has_readers"), "u8"),
    **dict.fromkeys(("has_unmarked_reads", "writers", "readers", "cell_shift"), "u8"),
)
SAVED_PAGE = struct(**dict.fromkeys(("order", "size", "from", "copy"), "u8"))
EVENT = struct(workgroup="u8", row="u4", release="u2", wave="u1", kind="u1")
PACKET = struct(workgroup="u8", wave="u4", lane="u4", descriptor="u8", words="V56")
FAULT = struct(address="u8", workgroup="u8", **dict.fromkeys(("cause", "row", "wave", "lane", "other"), "u4"))
TRACED_STEP = struct(instruction="u4", bank_cycles="u2", misaligned="u1", lines="u1")
TRACK = struct(steps="u8", addresses="u8", step_count="u4", address_count="u4", is_cut="u8")
TRACE = struct(tracks=(TRACK, MOST_WAVES), memory="u8", workgroup="u8", length="u8")
SETUP = struct(
    **dict.fromkeys(("program", "examples", "extents", "allocations", "regions", "faults", "events"), "u8"),
    **dict.fromkeys(
        ("saved", "packets", "packet_count", "saved_count", "steps", "code_start", "last_entered", "budget"), "u8"
    ),
    retries_end="u4",
    **dict.fromkeys(("rows", "entry", "region_count", "fault_count", "event_count", "generation"), "u4"),
    grid=("u4", 3),
    block=("u4", 3),
    **dict.fromkeys(("vgprs", "lds_bytes", "scratch_bytes", "mode", "cu_mode"), "u4"),
    user_sgprs=("u4", 32),
    workgroup_id_sgprs=("u4", 3),
    **dict.fromkeys(("workgroup_info_sgpr", "set_sgprs", "set_vgprs"), "u4"),
    **dict.fromkeys(("most_resident", "admitted", "resident", "stopped", "is_lasting", "has_observers"), "u4"),
    **dict.fromkeys(("has_observed", "gave_up", "is_untraced", "is_cooperative"), "u4"),
    lengths=("u4", 32),
    trace=TRACE,
)


def view(address: int, count: int, dtype: np.dtype) -> np.ndarray:
    """Memory that the core owns."""
    # Not through ctypes, which makes a class for each length and keeps it for good.
    interface = {"version": 3, "data": (int(address), False), "shape": (int(count) * dtype.itemsize,), "typestr": "|u1"}
    return np.asarray(SimpleNamespace(__array_interface__=interface)).view(dtype)


def copied(address: int, count: int, dtype: np.dtype) -> np.ndarray:
    """As bytes: NumPy copies records field by field, which takes a hundred times as long."""
    return view(address, int(count) * dtype.itemsize, BYTE).copy().view(dtype)


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros at an address that suits the core's vector loads."""
    block = np.zeros(count * dtype.itemsize + 64, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + count * dtype.itemsize].view(dtype)


def lazy_zeros(count: int, dtype: np.dtype = BYTE, is_dense: bool = False) -> np.ndarray:
    """Aligned zeros, which cost only for the pages that are used. Those are large ones if it `is_dense`."""
    if count * dtype.itemsize < FEWEST_MAPPED_BYTES:
        return aligned_zeros(count, dtype)
    memory = mmap.mmap(-1, count * dtype.itemsize, mmap.MAP_PRIVATE | MAP_NORESERVE)
    if is_dense:
        with suppress(OSError):  # a kernel without them
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, dtype)


class Core:
    """The build of the core for waves of so many lanes. It has no state of its own, so threads share it."""

    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        self.event_shift = lanes.bit_length()  # of the number in a cell
        costliest = {"offsets": ("u4", lanes), "lanes": "u8", "cost": "u4"}
        self.example = struct(**costliest, lowest_complement="u4", end="u4", padding="V12")
        ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
        self.library = ctypes.CDLL(str(build_core(["-DWAVE64"] * (lanes == 64))))
        of_machine, pointer = ctypes.CFUNCTYPE(None, ctypes.c_void_p), ctypes.c_void_p
        self.prepare, self.keep_writes, self.stop_saving, self.finish, self.discard = (
            of_machine((name, self.library)) for name in ("prepare", "keep_writes", "stop_saving", "finish", "discard")
        )
        signature = ctypes.CFUNCTYPE(ctypes.c_bool, pointer, pointer, ctypes.c_uint32, ctypes.c_bool, ctypes.c_int64)
        self.run = signature(("run", self.library))
        number = ctypes.c_uint32
        signature = ctypes.CFUNCTYPE(None, pointer, pointer, number, pointer, number, number, pointer)
        self.find_addresses = signature(("find_addresses", self.library))
        self.start_saving = ctypes.CFUNCTYPE(ctypes.c_bool, pointer, pointer)(("start_saving", self.library))
        self.absorb = ctypes.CFUNCTYPE(ctypes.c_bool, pointer, pointer, number)(("absorb", self.library))
        self.machine_bytes: int = self.library.machine_bytes()
        self.function = cache(self._function)

    def _function(self, name: str) -> int:
        """The address of a handler or an atomic operation, or 0 if the core has none of that name."""
        return ctypes.cast(getattr(self.library, name, 0), ctypes.c_void_p).value or 0


_loading = Lock()
_core = cache(Core)


def load_core(lanes: int = SIMD_LANES) -> Core:
    with _loading:
        return _core(lanes)
