"""The C++ core as Python sees it: the structs of core/machine.h, and its exported functions."""

import ctypes
from collections.abc import Sequence
from enum import IntEnum
from functools import cache
from struct import Struct
from threading import Lock

import numpy as np

from workbench.emulator.build import build_core

LANES = 32
LINE_BYTES = 128
PAGE_BYTES = 4096
MOST_FAULTS = 256
VCC, TTMP, M0, EXEC, NO_SGPR, SHARED_BASE, PRIVATE_BASE = 106, 108, 125, 126, 128, 144, 146
FIRST_TEMPORARY = 256

REGION_SHIFT, REGION_START = 37, 1 << 36
MOST_REGIONS = 1 << (48 - REGION_SHIFT)  # a buffer resource holds 48 bits of address
NULL_REGION, LDS_REGION, SCRATCH_REGION, HOST_REGION = range(4)  # these hold no bytes
CODE_REGION, KERNARG_REGION, DISPATCH_REGION, FIRST_BUFFER_REGION = range(4, 8)


def region_address(region: int) -> int:
    return (region << REGION_SHIFT) + REGION_START


class Cause(IntEnum):
    GLOBAL_READ = 0
    GLOBAL_WRITE = 1
    READ_ONLY = 2
    LDS_READ = 3
    LDS_WRITE = 4
    SCRATCH_ACCESS = 5
    BAD_JUMP = 6
    UNWRITTEN_LDS = 7
    READ_AFTER_WRITE = 8
    WRITE_AFTER_READ = 9
    WRITE_AFTER_WRITE = 10
    UNMIRRORED_A = 11
    UNMIRRORED_B = 12
    BUDGET = 13
    UNSUPPORTED = 14
    TRAP = 15
    HOST_CALL = 16


def _struct(**fields: object) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


COUNTERS = (
    *("executions", "lds_cycles", "lds_conflict_cycles", "lds_misaligned"),
    *("global_load_bytes", "global_store_bytes", "line_bytes", "used_bytes", "scratch_traffic_bytes"),
    *("memory_waits", "first_touch_waits", "memory_wait_cover_cycles", "lds_waits", "scalar_waits"),
)
OPERAND = Struct("<6B3HI")
STEP = Struct("<Q16s64s16sQiiIBBbB32s")  # the part of an Instruction that its text decides
INSTRUCTION = _struct(
    step=f"V{STEP.size}", address="u4", next_address="u4", link="u4", reported="u4", counters=("u8", len(COUNTERS))
)
EXAMPLE = _struct(offsets=("u4", LANES), lanes="u4", cost="u4", lowest_complement="u4", end="u4", padding="V16")
PAGE = np.dtype("V16")
REGION = _struct(data="u8", size="u8", pages="u8", writable="u8", footprint_lines="u8")
FAULT = _struct(address="u8", cause="u4", row="u4", other_row="u4", workgroup=("u4", 3), wave="u4", lane="u4")
SETUP = _struct(
    **dict.fromkeys(("program", "examples", "regions", "faults", "scratch", "budget"), "u8"),
    **dict.fromkeys(("rows", "entry", "region_count", "fault_count", "generation"), "u4"),
    block=("u4", 3),
    **dict.fromkeys(("vgprs", "lds_bytes", "scratch_bytes", "mode"), "u4"),
    user_sgprs=("u4", 32),
    workgroup_id_sgprs=("u4", 3),
    **dict.fromkeys(("workgroup_info_sgpr", "finished", "stopped"), "u4"),
)


def aligned_zeros(count: int, dtype: np.dtype) -> np.ndarray:
    """Zeros at an address that suits the core's vector loads."""
    block = np.zeros(count * dtype.itemsize + 64, np.uint8)
    start = -block.ctypes.data % 64
    return block[start : start + count * dtype.itemsize].view(dtype)


class Core:
    """One build of the core. It has no state of its own, so threads share it."""

    def __init__(self, extra_flags: Sequence[str] = ()) -> None:
        ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
        self.library = ctypes.CDLL(str(build_core(extra_flags)))
        self.run = self.library.run
        self.run.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_uint32, ctypes.c_int64]
        self.run.restype = None
        self.machine_bytes: int = self.library.machine_bytes()
        self.function = cache(self._function)

    def _function(self, name: str) -> int:
        """The address of a handler or an atomic operation, or 0 if the core has none of that name."""
        return ctypes.cast(getattr(self.library, name, 0), ctypes.c_void_p).value or 0


_loading = Lock()
_core = cache(Core)


def load_core(extra_flags: tuple[str, ...] = ()) -> Core:
    with _loading:
        return _core(extra_flags)
