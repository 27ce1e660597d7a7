"""Stream-ordered allocations, and their pools."""

import struct

from workbench.virtual.api.devices import hipSetDevice
from workbench.virtual.api.memory import hipFree
from workbench.virtual.calls import Arguments, Int, IntOut, Out, accepted, entry
from workbench.virtual.card import Card
from workbench.virtual.errors import Refusal
from workbench.virtual.memory import Pool
from workbench.virtual.streams import Stream

PROPERTIES = struct.Struct("<iiii8xQ")
LOCATION = struct.Struct("<ii")
PINNED = ON_DEVICE = 1
READ_WRITE = 3
REUSE_SWITCHES = 1, 2, 3
RELEASE_THRESHOLD, RESERVED, MOST_RESERVED, USED, MOST_USED = range(4, 9)

accepted("hipMemPoolSetAccess hipMemPoolTrimTo")


@entry()
def hipMallocFromPoolAsync(card: Card, call: Arguments, out: Out, size: int, pool: Pool) -> None:
    out.put(0)
    if pool.limit and pool.used + size > pool.limit:
        raise Refusal("OutOfMemory")
    if size:
        block = card.memory.allocate(size, "device", call.name)
        pool.add(block)
        out.put(block.allocation.address)


@entry()
def hipMallocAsync(card: Card, call: Arguments, out: Out, size: int) -> None:
    hipMallocFromPoolAsync(card, call, out, size, card.memory.pool)


@entry()
def hipFreeAsync(card: Card, address: int, stream: Stream) -> None:
    """What a graph allocates lasts as long as the process, so that it can be launched again."""
    if not stream.capture:
        hipFree(card, address)


@entry()
def hipDeviceGetDefaultMemPool(card: Card, out: Out, device: Int) -> None:
    hipSetDevice(card, device)
    out.put_handle(card.memory.default_pool)


@entry()
def hipDeviceGetMemPool(card: Card, out: Out, device: Int) -> None:
    hipSetDevice(card, device)
    out.put_handle(card.memory.pool)


@entry()
def hipDeviceSetMemPool(card: Card, device: Int, pool: Pool) -> None:
    hipSetDevice(card, device)
    card.memory.pool = pool


@entry()
def hipMemPoolCreate(card: Card, out: Out, properties: int) -> None:
    if not properties:
        raise Refusal
    type, _, place, device, limit = PROPERTIES.unpack(card.host.read(properties, PROPERTIES.size))
    if (type, place, device) != (PINNED, ON_DEVICE, 0):
        raise Refusal
    out.put_handle(Pool(limit))


@entry()
def hipMemPoolDestroy(card: Card, pool: Pool) -> None:
    """Its allocations last until they are freed."""
    if pool is card.memory.default_pool:
        raise Refusal
    if pool is card.memory.pool:
        card.memory.pool = card.memory.default_pool
    card.destroy(pool)


@entry()
def hipMemPoolGetAttribute(card: Card, pool: Pool, attribute: Int, out: Out) -> None:
    answers = dict.fromkeys(REUSE_SWITCHES, 1) | {RELEASE_THRESHOLD: 0} | pool.settings
    answers |= {RESERVED: pool.used, USED: pool.used, MOST_RESERVED: pool.most_reserved, MOST_USED: pool.most_used}
    if attribute not in answers:
        raise Refusal
    out.write(answers[attribute].to_bytes(_width(attribute), "little"))


@entry()
def hipMemPoolSetAttribute(card: Card, pool: Pool, attribute: Int, address: int) -> None:
    if not address:
        raise Refusal
    value = int.from_bytes(card.host.read(address, _width(attribute)), "little")
    if attribute in (*REUSE_SWITCHES, RELEASE_THRESHOLD):
        pool.settings[attribute] = value
    elif (attribute, value) == (MOST_RESERVED, 0):
        pool.most_reserved = 0
    elif (attribute, value) == (MOST_USED, 0):
        pool.most_used = 0
    else:
        raise Refusal


def _width(attribute: int) -> int:
    return 4 if attribute in REUSE_SWITCHES else 8


@entry()
def hipMemPoolGetAccess(card: Card, out: IntOut, pool: Pool, location: int) -> None:
    if not location or LOCATION.unpack(card.host.read(location, LOCATION.size)) != (ON_DEVICE, 0):
        raise Refusal
    out.put(READ_WRITE)
