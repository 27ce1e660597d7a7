"""Allocations, and what can be asked of a pointer."""

import struct

from workbench.virtual.calls import (
    Arguments,
    Extent,
    Int,
    IntOut,
    Out,
    Unsigned,
    accepted,
    entry,
)
from workbench.virtual.card import Card
from workbench.virtual.errors import Refusal, Unimplemented
from workbench.virtual.memory import Block, Kind

PITCH_ALIGNMENT = 256
MEMORY_TYPES = {"pinned": 1, "registered": 1, "device": 2, "module": 2, "managed": 3}
POINTER_ATTRIBUTES = struct.Struct("<iiQQiI")

accepted("hipMemAdvise hipMemPrefetchAsync hipStreamAttachMemAsync")


def _allocate(card: Card, call: Arguments, out: Out, size: int, kind: Kind, flags: int = 0) -> None:
    out.put(0)
    if size:
        out.put(card.memory.allocate(size, kind, call.name, flags).allocation.address)


@entry("hipExtMallocWithFlags")
def hipMalloc(card: Card, call: Arguments, out: Out, size: int) -> None:
    _allocate(card, call, out, size, "device")


@entry("hipHostAlloc")
def hipHostMalloc(card: Card, call: Arguments, out: Out, size: int, flags: Unsigned) -> None:
    _allocate(card, call, out, size, "pinned", flags)


@entry("hipMemAllocHost")
def hipMallocHost(card: Card, call: Arguments, out: Out, size: int) -> None:
    _allocate(card, call, out, size, "pinned")


@entry()
def hipMallocManaged(card: Card, call: Arguments, out: Out, size: int) -> None:
    _allocate(card, call, out, size, "managed")


@entry("hipMemAllocPitch")
def hipMallocPitch(card: Card, call: Arguments, out: Out, pitch: Out, width: int, height: int) -> None:
    pitch.put(_pitch(width))
    _allocate(card, call, out, _pitch(width) * height, "device")


@entry()
def hipMalloc3D(card: Card, call: Arguments, out: Out, extent: Extent) -> None:
    out.write(struct.pack("<4Q", 0, _pitch(extent.width), extent.width, extent.height))
    _allocate(card, call, out, _pitch(extent.width) * extent.height * extent.depth, "device")


def _pitch(width: int) -> int:
    return -(-width // PITCH_ALIGNMENT) * PITCH_ALIGNMENT


@entry("hipHostFree", "hipFreeHost")
def hipFree(card: Card, address: int) -> None:
    if address:
        card.memory.free(address, ("device", "pinned", "managed"))


@entry()
def hipHostRegister(card: Card, address: int, size: int, flags: Unsigned) -> None:
    if not size or not card.host.peek(address, 1) or not card.host.peek(address + size - 1, 1):
        raise Refusal
    if card.memory.block_at(address):
        raise Refusal("HostMemoryAlreadyRegistered")
    block = card.memory.registered[address] = card.memory.allocate(size, "registered", "hipHostRegister", flags)
    block.original = address


@entry()
def hipHostUnregister(card: Card, address: int) -> None:
    if address not in card.memory.registered:
        raise Refusal("HostMemoryNotRegistered")
    card.memory.release(card.memory.registered[address])


@entry()
def hipHostGetDevicePointer(card: Card, out: Out, address: int) -> None:
    if _block(card, address).kind == "device":
        raise Refusal
    out.put(card.memory.for_kernels(address))


@entry()
def hipHostGetFlags(card: Card, out: IntOut, address: int) -> None:
    out.write(_block(card, address).flags.to_bytes(4, "little"))


@entry()
def hipMemGetInfo(card: Card, free: Out, total: Out) -> None:
    free.offer(card.memory.capacity - card.memory.used)
    total.offer(card.memory.capacity)


@entry()
def hipMemGetAddressRange(card: Card, base: Out, size: Out, address: int) -> None:
    allocation = _block(card, address, "NotFound").allocation
    base.offer(allocation.address)
    size.offer(allocation.size)


@entry()
def hipMemPtrGetInfo(card: Card, address: int, size: Out) -> None:
    size.put(_block(card, address).allocation.size)


@entry()
def hipPointerGetAttributes(card: Card, out: Out, address: int) -> None:
    """HIP 5 has no type for the program's own memory, and counts the others from 0."""
    is_old = card.host.hip_major() == 5
    if not is_old and not card.memory.block_at(address):
        return out.write(POINTER_ATTRIBUTES.pack(0, -2, 0, 0, 0, 0))
    block = _block(card, address)
    kind = MEMORY_TYPES[block.kind] - is_old + 2 * (is_old and block.kind == "managed")
    pointers = card.memory.for_kernels(address), _host_pointer(block, address)
    return out.write(POINTER_ATTRIBUTES.pack(kind, 0, *pointers, block.kind == "managed", block.flags))


@entry()
def hipPointerGetAttribute(card: Card, out: Out, attribute: Int, address: int) -> None:
    block = _block(card, address)
    answers = {
        2: ("<I", MEMORY_TYPES[block.kind]),
        3: ("<Q", card.memory.for_kernels(address)),
        4: ("<Q", _host_pointer(block, address)),
        7: ("<I", block.allocation.region),
        8: ("<?", block.kind == "managed"),
        9: ("<i", 0),
        11: ("<Q", block.original or block.allocation.address),
        12: ("<I", block.allocation.size % 2**32),
        13: ("<?", True),
    }
    if attribute not in answers:
        raise Unimplemented(f"attribute {attribute}")
    out.write(struct.pack(*answers[attribute]))


def _block(card: Card, address: int, error: str = "InvalidValue") -> Block:
    if not (block := card.memory.block_at(address)):
        raise Refusal(error)
    return block


def _host_pointer(block: Block, address: int) -> int:
    if block.original and address >= block.allocation.address:
        return block.original + address - block.allocation.address
    return 0 if block.kind in ("device", "module") else address
