"""The C++ replay as Python sees it: the structs of replay/abi.h, and its two functions."""

import ctypes
from enum import IntEnum, IntFlag
from functools import cache
from pathlib import Path
from struct import Struct
from threading import Lock

import numpy as np

from workbench.emulator.abi import struct
from workbench.emulator.build import build_library

LINE_BYTES = 128
FIRST_SGPR = 256
NO_WAIT = 255
MOST_READS = 8

Unit = IntEnum("Unit", "SCALAR VECTOR LDS MEMORY SCALAR_MEMORY BRANCH WAIT BARRIER PAUSE", start=0)
Flag = IntFlag(
    "Flag",
    """TRANSCENDENTAL MATRIX STORE RETURNS PAST_L0 SCRATCH SIGNALS AWAITS AFTER_SCALAR_WRITES AFTER_MASK_WRITES
    STREAMING""",
)
CAUSES = ("issue", "dependency", "valu", "scalar", "branch", "lds", "memory", "spills", "barrier", "fetch")
LEVELS = ("l1", "l2", "mall", "dram")

PACKED_OPERATION = Struct(f"<4BH6B{MOST_READS}H4H4x")
OPERATION = struct(
    **dict.fromkeys(("unit", "cycles", "latency", "dwords"), "u1"),
    flags="u2",
    **dict.fromkeys(("read_count", "lost_cycles"), "u1"),
    outstanding=("u1", 4),
    reads=("u2", MOST_READS),
    writes=("u2", 4),
    address="u4",
)
LINE = struct(number="u8", stream="u4", fresh="f4")
TRACK = struct(first="u8", end="u8", lines="u8")
EVENT = struct(
    **dict.fromkeys(("wave", "instruction", "reached", "ready", "issued"), "u4"), waited_for="u1", queued_for="u1"
)
CHIP = struct(
    **dict.fromkeys(("cycles_per_line", "latency"), ("f4", len(LEVELS))),
    **dict.fromkeys(
        (
            "fill_cycles",
            "slack_cycles",
            "l0_dword_cycles",
            "l0_bank_cycles",
            "l0_tag_cycles",
            "register_port_cycles",
            "vector_loss_cycles",
            "lds_dword_cycles",
            "lds_conflict_cycles",
        ),
        "f4",
    ),
    **dict.fromkeys(("l0_latency", "store_latency", "lds_latency", "scalar_load_latency"), "u4"),
    **dict.fromkeys(("to_other_unit", "scalar_to_branch", "scalar_write_wait"), "u4"),
    **dict.fromkeys(("taken_branch", "untaken_branch", "barrier_latency"), "u4"),
    **dict.fromkeys(("transcendental_cycles", "misaligned_lds_cycles", "start_cycles", "dispatch_cycles"), "u4"),
    **dict.fromkeys(("l0_lines", "scalar_cache_lines", "code_lines", "lines_in_flight"), "u4"),
    **dict.fromkeys(("lds_queue_cycles", "memory_queue_cycles", "returns_in_order", "l0_hashes"), "u4"),
)
JOB = struct(
    **dict.fromkeys(("operations", "tracks", "offsets", "shares", "debts", "arrivals"), "u8"),
    **dict.fromkeys(("stalls", "starts", "events"), "u8"),
    **dict.fromkeys(("waves", "workgroups", "resident", "streams", "cu_mode", "fetches"), "u4"),
    **dict.fromkeys(("most_events", "event_count", "end"), "u4"),
    chip=CHIP,
    **dict.fromkeys(("vector_cycles", "scalar_cycles", "lds_cycles", "l0_cycles", "spill_cycles"), "f8"),
    lines=("f8", len(LEVELS)),
)

_loading = Lock()


@cache
def _load() -> ctypes.CDLL:
    library = ctypes.CDLL(str(build_library("timing's replay", Path(__file__).with_name("replay"))))
    library.replay.argtypes = [ctypes.c_void_p]
    library.find_misses.argtypes = [ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_void_p]
    return library


def _library() -> ctypes.CDLL:
    with _loading:
        return _load()


def replay(job: np.ndarray) -> None:
    _library().replay(job.ctypes.data)


def misses(lines: np.ndarray, capacity_lines: float) -> np.ndarray:
    """Which of the lines, in this order, miss a cache that starts empty."""
    lines, missed = np.ascontiguousarray(lines), np.empty(len(lines), bool)
    _library().find_misses(lines.ctypes.data, len(lines), round(capacity_lines), missed.ctypes.data)
    return missed
