"""Copies and fills. As in HIP, a copy goes by its pointers, and only some false directions are refused."""

import struct
from functools import partial

from workbench.virtual.calls import HANDLERS, Arguments, Extent, Int, Out, Pitched, entry, queued
from workbench.virtual.card import Card
from workbench.virtual.errors import Misuse, Refusal, Unimplemented
from workbench.virtual.memory import Place, Shape
from workbench.virtual.streams import NodeType, Work

HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE, DEFAULT, DEVICE_TO_DEVICE_BY_DMA = *range(5), 1024
DEVICE_SIDES = {
    HOST_TO_HOST: (),
    HOST_TO_DEVICE: ("destination",),
    DEVICE_TO_HOST: ("source",),
    DEVICE_TO_DEVICE: ("destination", "source"),
    DEFAULT: (),
    DEVICE_TO_DEVICE_BY_DMA: ("destination", "source"),
}
COPY_3D = struct.Struct("<Q3Q4QQ3Q4Q3Qi4x")
DRIVER_COPY_2D, DRIVER_COPY_3D = struct.Struct("<" + "2Qi4x4Q" * 2 + "2Q"), struct.Struct("<" + "4Qi4x5Q" * 2 + "3Q")
HOST_MEMORY, DEVICE_MEMORY, UNIFIED_MEMORY = 1, 2, 11


def _device_sides(kind: int) -> tuple[str, ...]:
    if kind not in DEVICE_SIDES:
        raise Refusal("InvalidMemcpyDirection")
    return DEVICE_SIDES[kind]


def _is_hips(card: Card, address: int) -> bool:
    """Pinned and registered memory pass for the device's. So does what was freed, which is a fault of another kind."""
    return bool(card.memory.space.meant_by(address) or card.memory.block_at(address))


def _copy(card: Card, to: Place, source: Place, shape: Shape, on_device: tuple[str, ...]) -> Work:
    """`on_device` names the sides that may not be the program's own memory."""
    if all(shape) and not (to.address and source.address):
        raise Refusal
    if shape[1] > 1 and shape[2] > min(to.pitch, source.pitch):
        raise Refusal("InvalidPitchValue")
    for side, place in {"destination": to, "source": source}.items():
        if all(shape) and side in on_device and not _is_hips(card, place.address):
            raise Misuse(f"is told that its {side} is on the device, and {place.address:#x} is not", "invalid_copy")
    return Work(NodeType.MEMCPY, "hipMemcpy", partial(card.copy, to, source, shape))


@queued()
def hipMemcpy(card: Card, to: int, source: int, size: int, kind: Int) -> Work:
    """With HIP's memory on either side, any direction will do. HIP 7 excepts the two between host and device."""
    sides = _device_sides(kind)
    is_lenient = len(sides) == 2 or card.host.hip_major() in (5, 6)
    if is_lenient and (_is_hips(card, to) or _is_hips(card, source)):
        sides = ()
    return _copy(card, Place(to), Place(source), (1, 1, size), sides)


HANDLERS["hipMemcpyWithStream"] = HANDLERS["hipMemcpyAsync"]


@queued()
def hipMemcpyHtoD(card: Card, to: int, source: int, size: int) -> Work:
    return hipMemcpy(card, to, source, size, HOST_TO_DEVICE)


@queued()
def hipMemcpyDtoH(card: Card, to: int, source: int, size: int) -> Work:
    return hipMemcpy(card, to, source, size, DEVICE_TO_HOST)


@queued()
def hipMemcpyDtoD(card: Card, to: int, source: int, size: int) -> Work:
    return hipMemcpy(card, to, source, size, DEVICE_TO_DEVICE)


@queued()
def hipMemcpyPeer(card: Card, to: int, to_device: Int, source: int, source_device: Int, size: int) -> Work:
    if to_device or source_device:
        raise Refusal("InvalidDevice")
    return hipMemcpy(card, to, source, size, DEVICE_TO_DEVICE)


@queued()
def hipMemcpy2D(
    card: Card, to: int, to_pitch: int, source: int, source_pitch: int, width: int, height: int, kind: Int
) -> Work:
    return _copy(card, Place(to, to_pitch), Place(source, source_pitch), (1, height, width), _device_sides(kind))


@queued()
def hipMemcpy3D(card: Card, parameters: int) -> Work:
    *fields, width, height, depth, kind = COPY_3D.unpack(card.host.read(parameters, COPY_3D.size))
    places = []
    for array, x, y, z, address, pitch, _, rows in (fields[8:], fields[:8]):
        if array:
            raise Unimplemented("arrays")
        places.append(_corner(address, x, y, z, pitch, rows))
    return _copy(card, places[0], places[1], (depth, height, width), _device_sides(kind))


@queued("hipDrvMemcpy2DUnaligned")
def hipMemcpyParam2D(card: Card, parameters: int) -> Work:
    *fields, width, height = DRIVER_COPY_2D.unpack(card.host.read(parameters, DRIVER_COPY_2D.size))
    source, to = (
        _corner(_driver_address(card, type, host, device), x, y, 0, pitch or width, 0)
        for x, y, type, host, device, _, pitch in (fields[:7], fields[7:])
    )
    return _copy(card, to, source, (1, height, width), _driver_sides(card, fields[9], fields[2]))


@queued()
def hipDrvMemcpy3D(card: Card, parameters: int) -> Work:
    if card.host.hip_major() == 5:
        raise Unimplemented("HIP 5's layout of its parameters")
    *fields, width, height, depth = DRIVER_COPY_3D.unpack(card.host.read(parameters, DRIVER_COPY_3D.size))
    source, to = (
        _corner(_driver_address(card, type, host, device), x, y, z, pitch or width, rows or height)
        for x, y, z, _, type, host, device, _, pitch, rows in (fields[:10], fields[10:])
    )
    return _copy(card, to, source, (depth, height, width), _driver_sides(card, fields[14], fields[4]))


def _corner(address: int, x: int, y: int, z: int, pitch: int, rows: int) -> Place:
    return Place(address + (z * rows + y) * pitch + x, pitch, rows * pitch)


def _driver_type(card: Card, type: int) -> int:
    type += card.host.hip_major() == 5  # which counts from 0
    if type not in (HOST_MEMORY, DEVICE_MEMORY, UNIFIED_MEMORY):
        raise Unimplemented(f"memory type {type}")
    return type


def _driver_address(card: Card, type: int, host: int, device: int) -> int:
    return host if _driver_type(card, type) == HOST_MEMORY else device


def _driver_sides(card: Card, to_type: int, source_type: int) -> tuple[str, ...]:
    types = {"destination": to_type, "source": source_type}
    return tuple(side for side, type in types.items() if _driver_type(card, type) == DEVICE_MEMORY)


@queued()
def hipMemcpyToSymbol(card: Card, call: Arguments, symbol: int, source: int, size: int, offset: int, kind: Int) -> Work:
    _check_variables_side(call, kind, "destination")
    return hipMemcpy(card, _in_variable(card, symbol, size, offset, "writes"), source, size, kind)


@queued()
def hipMemcpyFromSymbol(card: Card, call: Arguments, to: int, symbol: int, size: int, offset: int, kind: Int) -> Work:
    _check_variables_side(call, kind, "source")
    return hipMemcpy(card, to, _in_variable(card, symbol, size, offset, "reads"), size, kind)


def _check_variables_side(call: Arguments, kind: int, side: str) -> None:
    """HIP's own calls refuse even hipMemcpyDefault here. A graph's nodes are left to `hipMemcpy`."""
    if side not in _device_sides(kind) and not call.name.startswith("hipGraph"):
        message = f"needs a direction whose {side} is the device, and has hipMemcpyKind {kind}"
        raise Misuse(message, "invalid_copy", "InvalidMemcpyDirection")


def _in_variable(card: Card, symbol: int, size: int, offset: int, verb: str) -> int:
    address, has = card.modules.variable(symbol)
    if offset + size > has:
        raise Misuse(f"{verb} {size} bytes at byte {offset} of a __device__ variable, which has {has} bytes")
    return address + offset


@entry()
def hipGetSymbolAddress(card: Card, out: Out, symbol: int) -> None:
    out.put(card.modules.variable(symbol)[0])


@entry()
def hipGetSymbolSize(card: Card, out: Out, symbol: int) -> None:
    out.put(card.modules.variable(symbol)[1])


def fill(card: Card, place: Place, shape: Shape, value: int, element_bytes: int = 1) -> Work:
    if all(shape) and (not place.address or (shape[1] > 1 and shape[2] > place.pitch)):
        raise Refusal
    pattern = (value % 2**32).to_bytes(4, "little")[:element_bytes]
    return Work(NodeType.MEMSET, "hipMemset", partial(card.fill, place, shape, pattern))


@queued("hipMemsetD8")
def hipMemset(card: Card, address: int, value: Int, size: int) -> Work:
    return fill(card, Place(address), (1, 1, size), value)


@queued()
def hipMemsetD16(card: Card, address: int, value: Int, count: int) -> Work:
    return fill(card, Place(address), (1, 1, 2 * count), value, 2)


@queued()
def hipMemsetD32(card: Card, address: int, value: Int, count: int) -> Work:
    return fill(card, Place(address), (1, 1, 4 * count), value, 4)


@queued()
def hipMemset2D(card: Card, address: int, pitch: int, value: Int, width: int, height: int) -> Work:
    return fill(card, Place(address, pitch), (1, height, width), value)


@queued()
def hipMemset3D(card: Card, to: Pitched, value: Int, extent: Extent) -> Work:
    return fill(
        card, Place(to.address, to.pitch, to.pitch * to.height), (extent.depth, extent.height, extent.width), value
    )
