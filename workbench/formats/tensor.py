"""A tensor in a GGUF file, as a small value that can be hashed and sent to another process."""

from dataclasses import dataclass
from math import prod
from pathlib import Path

import numpy as np

from workbench.errors import InputError


@dataclass(frozen=True)
class Tensor:
    """`shape` is in NumPy's order, with k last. The file's size and time tell this tensor from a rewritten one."""

    name: str
    type: str
    shape: tuple[int, ...]
    path: str
    offset: int
    nbytes: int
    file_bytes: int
    file_mtime_ns: int

    def rows(self) -> np.ndarray:
        """Read-only uint8 [rows, bytes], mapped from the file: nothing is read until it is touched."""
        count = prod(self.shape[:-1])
        try:
            status = Path(self.path).stat()
            if (status.st_size, status.st_mtime_ns) != (self.file_bytes, self.file_mtime_ns):
                raise InputError(f"{self.path} has changed since it was opened")
            return np.asarray(np.memmap(self.path, np.uint8, "r", self.offset, (count, self.nbytes // count)))
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from error
