"""Arrays that the points of a sweep share, kept within a budget of bytes."""

from collections import OrderedDict
from collections.abc import Callable, Hashable
from threading import RLock
from typing import Generic, TypeVar

T = TypeVar("T")
MIB = 1 << 20
MOST_ENTRIES = 64


class Memo(Generic[T]):
    """Drops the least recently used values first. The latest always stays, whatever its size: it is in use."""

    def __init__(self, budget_bytes: int, size: Callable[[T], int]) -> None:
        self._budget_bytes, self._size = budget_bytes, size
        self._values: OrderedDict[Hashable, T] = OrderedDict()
        self._lock = RLock()

    def get(self, key: Hashable, make: Callable[[], T], expected_bytes: int) -> T:
        with self._lock:
            if key not in self._values:
                # Room is made beforehand, so that the old values and the new one never peak together.
                while self._values and (
                    len(self._values) >= MOST_ENTRIES or self.nbytes + expected_bytes > self._budget_bytes
                ):
                    self._values.popitem(last=False)
                self._values[key] = make()
            self._values.move_to_end(key)
            return self._values[key]

    @property
    def nbytes(self) -> int:
        return sum(map(self._size, self._values.values()))
