"""The record of which bytes were written has a byte for each. A long run of ones in it need take no memory."""

import mmap
import os
from functools import cache

from workbench.emulator import Allocation
from workbench.virtual.process.host import LIBC, READ_WRITE

SHORTEST_RUN, PIECE = 256 << 20, 8 << 20
MAP_FIXED = 0x10


def shrink(allocation: Allocation, start: int, end: int) -> None:
    """After a write to some of these bytes. Each full piece becomes the same pages, which are copied if one changes."""
    if end - start < SHORTEST_RUN or allocation.filled is None:
        return
    for first in range(-(-start // PIECE) * PIECE, end - PIECE + 1, PIECE):
        piece = allocation.filled[first : first + PIECE]
        if (
            piece.min()
            and LIBC.mmap(piece.ctypes.data, PIECE, READ_WRITE, mmap.MAP_PRIVATE | MAP_FIXED, _ones(), 0) < 0
        ):
            raise MemoryError


@cache
def _ones() -> int:
    file = os.memfd_create("ones")
    os.write(file, b"\1" * PIECE)
    return file
