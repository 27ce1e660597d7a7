"""What a session has put on the card."""

from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from workbench.launch import Launch
from workbench.runtime.connection import Connection
from workbench.runtime.work import Step

MOST_MODULES_KEPT = 256
COPY_ALIGNMENT = 4096

Span = tuple[int, int]


def span(array: np.ndarray) -> Span:
    """Views of the same bytes are one buffer."""
    return array.ctypes.data, array.nbytes


class Memory:
    """Read-only arrays and modules stay between requests, the least recently used going first. The rest lasts one."""

    def __init__(self, connection: Connection, most_bytes_kept: int) -> None:
        self._connection = connection
        self._most_bytes_kept = most_bytes_kept
        # Each entry holds on to its array, so that no other array can take over its host address.
        self._kept: OrderedDict[Span, tuple[np.ndarray, int]] = OrderedDict()
        self._modules: OrderedDict[str, None] = OrderedDict()
        self._writable: dict[Span, tuple[np.ndarray, int]] = {}
        self._scratch: list[int] = []
        self._copies: dict[tuple[Span, int], list[int]] = {}

    def stage(self, steps: Iterable[Step]) -> None:
        steps = list(steps)
        for digest, code in {s.kernel.code.digest: s.kernel.code for s in steps if isinstance(s, Launch)}.items():
            if digest not in self._modules:
                self._connection.call("load", digest, code.image)
                self._modules[digest] = None
            self._modules.move_to_end(digest)
        buffers = [array for step in steps for array in step.buffers]
        for array in sorted(buffers, key=lambda array: not array.flags.writeable):
            key = span(array)
            if key in self._writable:
                continue
            if array.flags.writeable:
                self._writable[key] = array, self._upload(array)
            else:
                if key not in self._kept:
                    self._kept[key] = array, self._upload(array)
                self._kept.move_to_end(key)

    def address(self, array: np.ndarray) -> int:
        return (self._writable.get(span(array)) or self._kept[span(array)])[1]

    def copies(self, array: np.ndarray, count: int) -> list[int]:
        """The addresses of `count` copies of a staged array."""
        key = span(array), count
        if key not in self._copies:
            stride = -(-array.nbytes // COPY_ALIGNMENT) * COPY_ALIGNMENT
            first = self._connection.call("replicate", self.address(array), array.nbytes, stride, count)
            self._scratch.append(first)
            self._copies[key] = [first + copy * stride for copy in range(count)]
        return self._copies[key]

    def scratch(self, size: int) -> int:
        self._scratch.append(self._connection.call("allocate", size))
        return self._scratch[-1]

    def copy_back(self) -> None:
        for array, address in self._writable.values():
            array.reshape(-1).view(np.uint8)[:] = self._connection.call("download", address, array.nbytes)

    def finish_request(self, keep: bool) -> None:
        addresses = self._scratch + [address for _, address in self._writable.values()]
        self._scratch, self._writable, self._copies = [], {}, {}
        while self._kept and (not keep or sum(size for _, size in self._kept) > self._most_bytes_kept):
            addresses.append(self._kept.popitem(last=False)[1][1])
        digests = [self._modules.popitem(last=False)[0] for _ in range(len(self._modules) - MOST_MODULES_KEPT)]
        self._connection.call("release", addresses, digests)

    def _upload(self, array: np.ndarray) -> int:
        return self._connection.call("upload", array.reshape(-1).view(np.uint8))
