"""The base of all problems."""

from dataclasses import dataclass, fields
from functools import cache
from math import prod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import ThreadpoolController

from workbench.formats.tensor import Tensor
from workbench.ops.arrays import poison, read_only
from workbench.ops.memo import MIB, Memo

MANY_OUTPUTS = 64  # enough for their mean square to be near its expectation
Inputs = dict[str, np.ndarray]
_INPUTS: Memo[Inputs] = Memo(128 * MIB, lambda inputs: sum(array.nbytes for array in inputs.values()))
_REFERENCES: Memo[np.ndarray] = Memo(256 * MIB, lambda reference: reference.nbytes)
_thread_pools = cache(ThreadpoolController)


@dataclass(frozen=True)
class Problem:
    """One operation at one shape. Equal problems have equal inputs, in every process.

    A subclass gives `output_shape`, `_make_inputs` and `_compute`, or replaces the methods that call them.
    """

    op: ClassVar[str]
    output_dtype: ClassVar[Any] = np.float32

    type: str
    m: int
    n: int
    k: int

    def __str__(self) -> str:
        usual = {field.name for field in fields(self)[4:] if getattr(self, field.name) == field.default}
        return " ".join([self.op, *(f"{name}={value}" for name, value in self.columns().items() if name not in usual)])

    @property
    def identity(self) -> str:
        """A key for result caches. For a model's tensor it holds the file's path, size and modification time."""
        return repr(self)

    def has_type(self, name: str) -> bool:
        """Whether a tuned row for this type holds for it."""
        return name == self.type

    def columns(self) -> dict[str, Any]:
        """The fields, flat, for a row. Lists are spelled as test-backend-ops prints them."""
        row = {}
        for field in fields(self):
            match value := getattr(self, field.name):
                case Tensor():
                    row[field.name] = value.name
                case tuple():
                    row[field.name] = f"[{','.join(map(str, value))}]"
                case _ if value is not None:
                    row[field.name] = value
        return row

    def inputs(self) -> Inputs:
        """Seeded read-only arrays, by name. While they stay cached, every call returns the same objects."""

        def make() -> Inputs:
            return {name: read_only(array) for name, array in self._make_inputs().items()}

        shared = self._shared_inputs()
        own_bytes = self._input_bytes - sum(array.nbytes for array in shared.values())
        return shared | _INPUTS.get(self, make, own_bytes)

    def new_output(self) -> np.ndarray:
        return poison(self.output_shape, self.output_dtype)

    def decode(self, output: np.ndarray) -> np.ndarray:
        """The numbers in `output`, to compare with the reference."""
        return output

    def reference(self, activations: str | None = None) -> np.ndarray:
        """The whole output for `inputs()`, in float64. `activations` names the rounding that a kernel applies."""

        def make() -> np.ndarray:
            # BLAS's threads spin as they wait for one another, on cores that compilers and the emulator are using.
            with _thread_pools().limit(limits=1, user_api="blas"):
                return read_only(self._compute(activations))

        return _REFERENCES.get((self, activations), make, 8 * prod(self.output_shape))

    def cancellation(self) -> float:
        """How many times the reference's mean square falls short of what its terms promise, and 1 if it does not.

        Rounding errors follow the terms, so a few outputs that happen to be small have a large NMSE in any kernel.
        """
        if prod(self.output_shape) >= MANY_OUTPUTS:
            return 1
        power = float(np.square(self.reference()).mean())
        return max(1, self._expected_power() / power) if power else 1

    @classmethod
    def of(cls, *arrays: ArrayLike, type: str | None = None, **more: Any) -> tuple[Self, Inputs]:
        """The problem that a user's arrays pose, and read-only inputs in the layout that kernels take."""
        raise NotImplementedError

    @property
    def output_shape(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def flops(self) -> int:
        """As test-backend-ops counts them."""
        return 0

    @property
    def weight_bytes(self) -> int:
        """Of the weights, or the keys and values, that the operation reads."""
        return 0

    @property
    def bytes(self) -> int:
        """The least traffic: each input that matters read once, and the output written once."""
        return sum(array.nbytes for array in self.inputs().values()) + self._output_bytes

    @property
    def _input_bytes(self) -> int:
        """What the inputs will occupy, read or not, where that is known before they are made."""
        return 0

    @property
    def _output_bytes(self) -> int:
        return prod(self.output_shape) * np.dtype(self.output_dtype).itemsize

    def _expected_power(self) -> float:
        """The mean square of an output, over all the activations that might have been drawn."""
        return 0

    def _shared_inputs(self) -> Inputs:
        """Inputs that are cached elsewhere, since other problems use them too."""
        return {}

    def _make_inputs(self) -> Inputs:
        return {}

    def _compute(self, rounding: str | None) -> np.ndarray:
        raise NotImplementedError
