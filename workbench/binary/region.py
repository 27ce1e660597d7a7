"""A run of bytes, in memory or in a file, that is read piece by piece and never past its end."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from workbench.errors import InputError

LONGEST_MAGIC = 24


@dataclass(frozen=True)
class Region:
    """Files are read on demand and not mapped, so that a library of any size costs only the piece in hand."""

    fetch: Callable[[int, int], bytes]
    start: int
    size: int

    @classmethod
    def of_bytes(cls, data: bytes | memoryview) -> Self:
        return cls(lambda offset, size: bytes(data[offset : offset + size]), 0, len(data))

    @classmethod
    def of_file(cls, path: Path) -> Self:
        def fetch(offset: int, size: int) -> bytes:
            with path.open("rb") as file:
                file.seek(offset)
                data = file.read(size)
            if len(data) < size:
                raise InputError("the file shrank while it was being read")
            return data

        return cls(fetch, 0, path.stat().st_size)

    def __len__(self) -> int:
        return self.size

    def part(self, offset: int, size: int, what: str) -> "Region":
        self._require(offset, size, what)
        return Region(self.fetch, self.start + offset, size)

    def read(self, offset: int, size: int, what: str) -> bytes:
        self._require(offset, size, what)
        return self.fetch(self.start + offset, size)

    def peek(self, offset: int, most: int) -> bytes:
        """Up to `most` bytes, fewer at the end."""
        return self.fetch(self.start + offset, max(0, min(most, self.size - offset)))

    def unpack(self, layout: struct.Struct, offset: int, what: str) -> tuple[Any, ...]:
        return layout.unpack(self.read(offset, layout.size, what))

    def startswith(self, magic: bytes | tuple[bytes, ...]) -> bool:
        return self.peek(0, LONGEST_MAGIC).startswith(magic)

    def _require(self, offset: int, size: int, what: str) -> None:
        if offset < 0 or size < 0 or offset + size > self.size:
            raise InputError(f"truncated or corrupt: {what} would end at byte {offset + size:,} of {self.size:,}")
