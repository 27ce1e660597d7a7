"""BLAS's products, computed on the host with NumPy. Matrices are column-major, and every access is checked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import ml_dtypes
import numpy as np

from workbench.virtual.errors import Misuse
from workbench.virtual.ledger import Finding
from workbench.virtual.memory import Memory, Place, Shape

DTYPES = {
    name: np.dtype(dtype)
    for name, dtype in {
        "f16": "f2",
        "bf16": ml_dtypes.bfloat16,
        "f32": "f4",
        "f64": "f8",
        "int8": "i1",
        "i32": "i4",
    }.items()
}
Scalar = Callable[[Memory], float]
STRIP_ELEMENTS, FEWEST_STRIP_COLUMNS = 1 << 18, 256


class Matrix(NamedTuple):
    """As the product sees it, but in its stored type. `unwritten` is None if every element was written."""

    values: np.ndarray
    unwritten: np.ndarray | None

    def widened(self, columns: slice = slice(None)) -> np.ndarray:
        """What nothing wrote is NaN."""
        is_narrow = self.values.dtype in (DTYPES["f16"], DTYPES["bf16"], DTYPES["f32"])
        wide = self.values[:, columns].astype(np.float32 if is_narrow else np.float64)
        if self.unwritten is not None:
            wide[self.unwritten[:, columns]] = np.nan
        return wide


class Operand(NamedTuple):
    """A batch of matrices, each `rows` by `columns` as it is stored.

    They are `stride` elements apart or, if that is None, `address` is a table of pointers to them.
    """

    name: str
    address: int
    type: str
    rows: int
    columns: int
    leading: int
    stride: int | None = 0
    is_transposed: bool = False

    @property
    def bytes(self) -> int:
        return self.rows * self.columns * DTYPES[self.type].itemsize

    def addresses(self, memory: Memory, batch: int) -> Sequence[int]:
        if self.stride is not None:
            return [self.address + index * self.stride * DTYPES[self.type].itemsize for index in range(batch)]
        table, filled = memory.read(self._on_card(memory, self.address), (1, 1, 8 * batch))
        if filled is not None and not filled.all():
            raise Misuse(f"reads the pointers to {self.name}, which nothing wrote", "uninitialized")
        return table.reshape(-1).view(np.uint64).tolist()

    def read(self, memory: Memory, address: int) -> Matrix:
        data, filled = memory.read(self._on_card(memory, address), self._shape)
        axes = (0, 1) if self.is_transposed else (1, 0)
        values = data[0].view(DTYPES[self.type]).transpose(axes)
        if filled is None or filled.min():
            return Matrix(values, None)
        return Matrix(values, ~filled[0].reshape(self.columns, self.rows, -1).all(-1).transpose(axes))

    def write(self, memory: Memory, address: int, columns: np.ndarray) -> None:
        memory.write(self._on_card(memory, address), columns.view(np.uint8).reshape(self._shape))

    @property
    def _shape(self) -> Shape:
        return 1, self.columns, self.rows * DTYPES[self.type].itemsize

    def _on_card(self, memory: Memory, address: int) -> Place:
        if not memory.space.meant_by(address) and not memory.block_at(address):
            raise Misuse(f"has {self.name} at address {address:#x}, which is in no allocation")
        return Place(address, self.leading * DTYPES[self.type].itemsize)


@dataclass(frozen=True)
class Product:
    """D = alpha A B + beta C, for each of a batch."""

    a: Operand
    b: Operand
    c: Operand
    d: Operand
    alpha: Scalar
    beta: Scalar
    batch: int

    @property
    def depth(self) -> int:
        return self.a.rows if self.a.is_transposed else self.a.columns

    @property
    def type(self) -> str:
        return self.a.type

    @property
    def shape(self) -> str:
        return f"{self.c.rows}x{self.c.columns}x{self.depth}" + f"x{self.batch}" * (self.batch > 1)

    @property
    def operations(self) -> int:
        return 2 * self.c.rows * self.c.columns * self.depth * self.batch

    @property
    def bytes(self) -> int:
        return (self.a.bytes + self.b.bytes + self.c.bytes) * self.batch

    def run(self, memory: Memory) -> tuple[Finding, ...]:
        if not self.c.bytes or not self.batch:
            return ()
        alpha, beta = self.alpha(memory), self.beta(memory)
        multiplies, unwritten = bool(alpha and self.depth), set()
        inputs = [self.a, self.b] * multiplies + [self.c] * bool(beta)
        for *sources, to in zip(*(each.addresses(memory, self.batch) for each in (*inputs, self.d)), strict=True):
            matrices = [operand.read(memory, address) for operand, address in zip(inputs, sources, strict=True)]
            for operand, matrix in zip(inputs, matrices, strict=True):
                if matrix.unwritten is not None and (matrix.unwritten & self._matters(operand)).any():
                    unwritten.add(operand.name)
            result = np.empty((self.d.columns, self.d.rows), DTYPES[self.d.type])
            a = matrices[0].widened() if multiplies else None
            with np.errstate(all="ignore"):
                for strip in self._strips():
                    total = beta * matrices[-1].widened(strip) if beta else np.zeros((1, 1), np.float32)
                    if a is not None:
                        total = total + alpha * self._combine(a, matrices[1].widened(strip))
                    result[strip] = total.T
            self.d.write(memory, to, result)
        return tuple(Finding("uninitialized", name, f"reads part of {name} that nothing wrote") for name in unwritten)

    def _strips(self) -> list[slice]:
        """Some columns at a time, so that a huge product needs no wide copy of B or D."""
        width = max(STRIP_ELEMENTS // (self.depth + self.c.rows), FEWEST_STRIP_COLUMNS)
        return [slice(first, first + width) for first in range(0, self.c.columns, width)]

    def _matters(self, operand: Operand) -> np.ndarray | bool:
        return True

    def _combine(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return (b.T @ a.T).T  # column-major, as it will be stored


@dataclass(frozen=True)
class Solution(Product):
    """B becomes the X of A X = alpha B, or of X A = alpha B. A is triangular, and `c` and `d` are B too."""

    is_left: bool
    is_upper: bool
    has_unit_diagonal: bool

    def _strips(self) -> list[slice]:
        return [slice(None)]

    def _triangle(self, diagonal: bool) -> np.ndarray:
        lower = np.tri(self.depth, k=0 if diagonal else -1, dtype=bool)
        return lower.T if self.is_upper != self.a.is_transposed else lower

    def _matters(self, operand: Operand) -> np.ndarray | bool:
        return operand is not self.a or self._triangle(not self.has_unit_diagonal)

    def _combine(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        strict, diagonal = (
            np.where(self._triangle(False), a, 0),
            np.ones(len(a)) if self.has_unit_diagonal else a.diagonal(),
        )
        strict, x = (strict, b.astype(float)) if self.is_left else (strict.T, b.T.astype(float))
        upwards = (self.is_upper != self.a.is_transposed) == self.is_left
        for row in range(len(x))[:: -1 if upwards else 1]:
            known = slice(row + 1, None) if upwards else slice(row)
            x[row] = (x[row] - strict[row, known] @ x[known]) / diagonal[row]
        return x if self.is_left else x.T
