"""What ggml's operations share: a weight format, checked sizes and a limit on memory."""

import operator
from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench import formats
from workbench.errors import InputError, unknown
from workbench.ops.problem import Inputs, Problem

GIB = 1 << 30
MOST_BYTES = 4 * GIB  # inputs, output and reference together
LARGEST_SIZE = 2**31 - 1  # kernels take sizes as int


class TooLarge(InputError):
    """A problem past the limit on memory."""


def whole_number(name: str, value: Any, least: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}") from None
    if not least <= number <= LARGEST_SIZE:
        raise InputError(f"{name} must be from {least} to {LARGEST_SIZE}, not {number}")
    return number


@dataclass(frozen=True)
class GgmlProblem(Problem, ABC):
    def __post_init__(self) -> None:
        self._set_sizes("m", "n", "k")
        self._validate()
        needed = self._input_bytes + self._output_bytes + 8 * prod(self.output_shape)
        if needed > MOST_BYTES:
            raise TooLarge(
                f"{self} needs {needed / GIB:,.1f} GiB for its inputs, output and reference; "
                f"the limit is {MOST_BYTES // GIB} GiB"
            )

    @classmethod
    def of(cls, *arrays: ArrayLike, type: str | None = None, **more: Any) -> tuple[Self, Inputs]:
        problem, inputs = cls._from_arrays(arrays, type)
        for name, value in more.items():
            if name not in problem.columns():
                raise unknown(f"{cls.op} argument", name, problem.columns())
            if not np.array_equal(value, getattr(problem, name)):
                raise InputError(f"{name}={value!r} does not fit these arrays, which are {problem}")
        return problem, inputs

    @property
    def format(self) -> formats.Format:
        return formats.get(self.type)

    @abstractmethod
    def _validate(self) -> None:
        """Refuse what cannot be, and spell the fields so that equal problems compare equal."""

    @classmethod
    @abstractmethod
    def _from_arrays(cls, arrays: tuple[ArrayLike, ...], type: str | None) -> tuple[Self, Inputs]: ...

    def _set(self, **values: object) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def _set_sizes(self, *names: str) -> None:
        self._set(**{name: whole_number(name, getattr(self, name)) for name in names})
