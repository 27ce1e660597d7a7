"""A process's allocations, and the copies and fills between them and its own memory."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count, product
from math import prod
from typing import Literal, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from workbench.emulator import AddressSpace, Allocation, abi
from workbench.emulator.space import SpaceFull
from workbench.progress import warn
from workbench.virtual import marks
from workbench.virtual.errors import Misuse, Refusal
from workbench.virtual.process.host import Host

Kind = Literal["device", "pinned", "managed", "registered", "module"]
Shape = tuple[int, int, int]  # slices, rows, and the bytes of a row
SHARED = ("pinned", "managed")
TEXT_BYTES = 1 << 16
_stamps = count(1)


@dataclass(eq=False)
class Block:
    """`stamp` changes whenever the content does. The program changes all but device memory and modules unseen."""

    allocation: Allocation
    kind: Kind
    flags: int = 0
    original: int = 0
    """Where a registered range is in the program. The allocation is a copy that launches keep in step with it."""
    stamp: int = field(default_factory=_stamps.__next__)
    last_fill: object = None
    pool: "Pool | None" = None

    def note_change(self) -> None:
        self.stamp, self.last_fill = next(_stamps), None


@dataclass(eq=False)
class Pool:
    """It keeps nothing that was freed, so that a use after that is a fault. So it reserves just what is used."""

    limit: int = 0
    used: int = 0
    most_used: int = 0
    most_reserved: int = 0
    settings: dict[int, int] = field(default_factory=dict)

    def add(self, block: Block) -> None:
        block.pool = self
        self.used += block.allocation.size
        self.most_used, self.most_reserved = max(self.most_used, self.used), max(self.most_reserved, self.used)


class Place(NamedTuple):
    """Where a box of bytes begins, and how far apart its rows and slices are."""

    address: int
    pitch: int = 0
    slice_pitch: int = 0

    def extent(self, shape: Shape) -> int:
        return (shape[0] - 1) * self.slice_pitch + (shape[1] - 1) * self.pitch + shape[2]

    def box(self, array: np.ndarray, shape: Shape) -> np.ndarray:
        if shape[:2] == (1, 1):
            return array[None, None]
        return as_strided(array, shape, (self.slice_pitch, self.pitch, 1))


class Span(NamedTuple):
    """Some bytes of a block."""

    block: Block
    start: int
    end: int

    @property
    def data(self) -> np.ndarray:
        return self.block.allocation.data[self.start : self.end]

    @property
    def filled(self) -> np.ndarray | None:
        filled = self.block.allocation.filled
        return None if filled is None else filled[self.start : self.end]


class Memory:
    def __init__(self, host: Host, capacity: int) -> None:
        self.host, self.capacity = host, capacity
        self.space = AddressSpace()
        self.blocks: dict[int, Block] = {}  # by region
        self.registered: dict[int, Block] = {}  # by the program's address
        self.in_step: list[Block] = []  # those of them that kernels know of
        self.used = 0
        self.pool = self.default_pool = Pool()
        self._numbers = count(1)
        self._texts: dict[str, int] = {}
        self._text_room = range(0)

    def allocate(self, size: int, kind: Kind, call: str, flags: int = 0) -> Block:
        on_card = size * (kind == "device")
        if self.used + on_card > self.capacity or (kind in SHARED and size > _host_bytes()):
            raise Refusal("OutOfMemory")
        name = f"allocation {next(self._numbers)} ({call})"
        try:
            if kind == "registered":
                allocation = self.space.map(self.space.free_region(size), abi.lazy_zeros(size), name)
            else:
                allocation = self._share(size, name) if kind in SHARED else self.space.allocate(size, name)
        except (SpaceFull, OSError, MemoryError) as error:
            warn(f"{call} of {size:,} bytes fails on the virtual card: {error}")
            raise Refusal("OutOfMemory") from None
        self.used += on_card
        return self.adopt(Block(allocation, kind, flags))

    def adopt(self, block: Block) -> Block:
        self.blocks[block.allocation.region] = block
        return block

    def free(self, address: int, kinds: tuple[Kind, ...]) -> None:
        allocation = self.space.meant_by(address)
        if not allocation:
            raise Misuse(f"frees address {address:#x}, which is no allocation")
        if allocation.is_freed:
            raise Misuse(f"frees {allocation.name}, which was freed")
        if address != allocation.address or self.blocks[allocation.region].kind not in kinds:
            raise Misuse(f"cannot free byte {address - allocation.address} of {allocation.name}")
        self.release(self.blocks[allocation.region])

    def release(self, block: Block) -> None:
        allocation = block.allocation
        del self.blocks[allocation.region]
        self.space.free(allocation)
        block.allocation = self.space.allocations[allocation.region]  # a remembered launch must not keep the bytes
        self.used -= allocation.size * (block.kind == "device")
        if block.pool:
            block.pool.used -= allocation.size
        block.note_change()
        if block.kind in SHARED:
            self.host.unshare(allocation.address, allocation.data)
        self.registered.pop(block.original, None)
        if block in self.in_step:
            self.in_step.remove(block)

    def block_at(self, address: int) -> Block | None:
        """The live block that holds an address, be that the card's or the program's."""
        allocation = self.space.at(address)
        if allocation and not allocation.is_freed and 0 <= address - allocation.address < allocation.size:
            return self.blocks[allocation.region]
        return next((each for at, each in self.registered.items() if 0 <= address - at < each.allocation.size), None)

    def for_kernels(self, address: int) -> int:
        """The address by which a kernel reaches the same byte."""
        block = self.block_at(address)
        if not block or not 0 <= address - block.original < block.allocation.size or block.kind != "registered":
            return address
        if block not in self.in_step:
            self.in_step.append(block)
        return block.allocation.address + address - block.original

    @contextmanager
    def registered_in_step(self) -> Iterator[None]:
        """Around a launch. Only what it has changed goes back."""
        for block in self.in_step:
            self.host.read_into(block.allocation.data, block.original)
        before = [block.allocation.data.copy() for block in self.in_step]
        yield
        for block, was in zip(self.in_step, before, strict=True):
            if len(changed := np.flatnonzero(block.allocation.data != was)):
                self.host.write(block.original + int(changed[0]), block.allocation.data[changed[0] : changed[-1] + 1])

    def span(self, address: int, size: int, verb: str) -> Span | None:
        """None for the program's own memory."""
        if not (allocation := self.space.meant_by(address)):
            return None
        start = address - allocation.address
        if allocation.is_freed or not 0 <= start <= allocation.size - size:
            why = "was freed" if allocation.is_freed else f"has {allocation.size} bytes"
            raise Misuse(f"{verb} {size} bytes at byte {start} of {allocation.name}, which {why}")
        return Span(self.blocks[allocation.region], start, start + size)

    def read(self, place: Place, shape: Shape) -> tuple[np.ndarray, np.ndarray | None]:
        """A box of bytes, and which of them were ever written, if not all."""
        span, address = self._find(place, shape, "reads")
        if span:
            return place.box(span.data, shape), None if span.filled is None else place.box(span.filled, shape)
        if not self.host.peek(address + place.extent(shape) - 1, 1):  # before a wild size takes our memory
            self.host.read(address + place.extent(shape) - 1, 1)
        data = np.empty(shape, np.uint8)
        for row, at in _rows(data, place, address):
            self.host.read_into(row, at)
        return data, None

    def write(self, place: Place, data: np.ndarray, filled: np.ndarray | None = None) -> None:
        shape: Shape = data.shape
        span, address = self._find(place, shape, "writes")
        if not span:
            for row, at in _rows(np.ascontiguousarray(data), place, address):
                self.host.write(at, row)
            return
        place.box(span.data, shape)[...] = data
        if span.filled is not None:
            place.box(span.filled, shape)[...] = 1 if filled is None else filled
            marks.shrink(span.block.allocation, span.start, span.end)
        span.block.note_change()

    def copy(self, to: Place, source: Place, shape: Shape) -> None:
        if prod(shape):
            self._find(to, shape, "writes")
            self.write(to, *self.read(source, shape))

    def fill(self, place: Place, shape: Shape, pattern: bytes) -> None:
        if not prod(shape):
            return
        span, _ = self._find(place, shape, "writes")
        if not span and not self.block_at(place.address):
            raise Misuse(f"writes address {place.address:#x}, which is in no allocation")
        if span and span.block.kind == "device" and span.block.last_fill == (place, shape, pattern):
            return
        row = np.frombuffer(pattern, np.uint8)
        self.write(place, np.broadcast_to(np.tile(row, shape[2] // len(row)) if len(row) > 1 else row, shape))
        if span:
            span.block.last_fill = place, shape, pattern

    def lasting_text(self, text: str) -> int:
        """The address at which the program finds a string, for as long as it runs."""
        if text not in self._texts:
            data = os.fsencode(text) + b"\0"
            if len(data) > len(self._text_room):
                room = self._share(max(len(data), TEXT_BYTES), "the runtime's strings")
                self.adopt(Block(room, "module"))
                self._text_room = range(room.address, room.address + room.size)
            self._texts[text], self._text_room = self._text_room[0], self._text_room[len(data) :]
            self.host.write(self._texts[text], data)
        return self._texts[text]

    def _find(self, place: Place, shape: Shape, verb: str) -> tuple[Span | None, int]:
        """The bytes of a block, or else their address in the program."""
        span = self.span(place.address, place.extent(shape), verb)
        if span and span.block.kind == "registered":
            return None, span.block.original + span.start
        return span, place.address

    def _share(self, size: int, name: str) -> Allocation:
        while True:
            region = self.space.free_region(size, mappable=True)
            if (data := self.host.share(abi.region_address(region), size)) is not None:
                return self.space.map(region, data[:size], name)


def _rows(data: np.ndarray, place: Place, address: int) -> list[tuple[np.ndarray, int]]:
    """The unbroken runs of a box, each with its address."""
    if place.extent(data.shape) == data.size:
        return [(data.reshape(-1), address)]
    indices = product(*map(range, data.shape[:2]))
    return [(data[z, y], address + z * place.slice_pitch + y * place.pitch) for z, y in indices]


def _host_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
