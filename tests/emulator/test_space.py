"""An address space that outlives its launches."""

import resource
import struct
from pathlib import Path

import numpy as np
import pytest

from tests.emulator.support import build
from workbench import emulator
from workbench.emulator import abi, space
from workbench.launch import RawLaunch

SOURCE = """
struct Node { Node* next; int value; };
struct List { int scale; Node* first; };
DEVICE int calls;
KERNEL total(List list, int* out) {
    int sum = 0;
    for (Node* node = list.first; node; node = node->next) sum += node->value;
    *out = list.scale * sum + ++calls;
}
KERNEL fill(int* out) { out[TID] = TID; }
KERNEL copy(const int* from, int* to) { to[TID] = from[TID]; }
KERNEL clear(VECTOR(int, 4)* out) { out[BID * 256 + TID] = 0; }
KERNEL widths(char* bytes) { ((long*)bytes)[TID] = TID, bytes[4096 + TID] = 1; }
"""


class Card:
    def __init__(self):
        self.code, self.space = build(SOURCE, "gfx1201"), emulator.AddressSpace()
        self.loaded = emulator.Loaded(self.space, self.space.load(self.code))

    def run(self, name, threads, *args):
        args = [struct.pack("<Q", arg) if isinstance(arg, int) else arg for arg in args]
        launch = RawLaunch(self.code.kernel(name), 1, threads, args)
        return [fault.message for fault in emulator.run(launch, loaded=self.loaded).faults]


@pytest.fixture
def card():
    return Card()


def test_pointers_are_followed_through_thousands_of_allocations_and_variables_last(card):
    first = 0
    for value in range(3000):
        node = card.space.allocate(16, "a node")
        node.data[:], node.filled[:] = np.frombuffer(struct.pack("<Qi4x", first, value), np.uint8), 1
        first = node.address
    out = card.space.allocate(4, "the sum")
    for calls in (1, 2):
        assert card.run("total", 1, struct.pack("<i4xQ", 2, first), out.address) == []
        assert out.data.view(np.int32)[0] == 2 * sum(range(3000)) + calls


def test_what_one_launch_wrote_counts_as_written_in_the_next(card):
    a, b = card.space.allocate(128, "a"), card.space.allocate(128, "b")
    assert card.run("fill", 20, a.address) == card.run("copy", 20, a.address, b.address) == []
    assert b.data.view(np.int32)[:20].tolist() == list(range(20))
    assert b.filled.tolist() == [1] * 80 + [0] * 48
    (message,) = card.run("copy", 21, a.address, b.address)
    assert "reads byte 80 of a, which nothing wrote" in message


def test_a_stray_address_is_named_after_its_allocation(card):
    a, b = card.space.allocate(128, "a"), card.space.allocate(64, "b")
    assert "byte -4 of a, which has 128 bytes" in card.run("fill", 1, a.address - 4)[0]
    assert f"byte {2**34} of a, which has 128 bytes" in card.run("fill", 1, a.address + 2**34)[0]
    card.space.free(b)
    for _ in range(100):
        card.space.free(card.space.allocate(64, "later"))
    assert "byte 8 of b, which was freed" in card.run("fill", 1, b.address + 8)[0]


def test_a_launch_pays_nothing_for_memory_that_it_leaves_alone(card):
    vast = card.space.allocate(48 << 30, "vast")
    card.run("widths", 32, vast.address)
    before = resource.getrusage(resource.RUSAGE_THREAD).ru_minflt
    assert card.run("widths", 32, vast.address + (40 << 30)) == []
    assert resource.getrusage(resource.RUSAGE_THREAD).ru_minflt - before < 1000
    assert vast.data[40 << 30 :][:256].view(np.int64).tolist() == list(range(32))


def test_every_region_is_handed_out_once_and_a_freed_one_last():
    everything = emulator.AddressSpace()
    regions = [everything.free_region(1) for _ in range(len(space.DEVICE_REGIONS) + len(space.MAPPABLE_REGIONS))]
    assert sorted(regions) == [*space.MAPPABLE_REGIONS, *space.DEVICE_REGIONS]
    assert abi.region_of(np.array(list(map(abi.region_address, regions)), np.uint64)).tolist() == regions
    with pytest.raises(space.SpaceFull, match="48,384 places"):
        everything.free_region(1)
    everything.free(everything.map(regions[7], np.zeros(1), "one"))
    assert everything.free_region(1) == regions[7]


def test_zeros_stored_on_fresh_memory_count_as_written_and_take_none_of_the_hosts(card):
    size = 16 << 20
    padding = card.space.allocate(size, "padding")
    padding.data[size - 3] = 7
    launch = RawLaunch(card.code.kernel("clear"), size // 4096, 256, [struct.pack("<Q", padding.address)])
    assert not emulator.run(launch, loaded=card.loaded).faults
    assert padding.filled.all() and not padding.data.any()
    with Path("/proc/self/pagemap").open("rb", buffering=0) as pages:
        pages.seek(padding.data.ctypes.data // 4096 * 8)
        entries = np.frombuffer(pages.read(size // 4096 * 8), np.uint64)
    is_own_page = entries >> np.uint64(56) & np.uint64(1)
    assert is_own_page[-1] and not is_own_page[: len(entries) // 2].any()
