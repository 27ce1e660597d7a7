"""The problem of a user's own kernel, made from its declaration's `inputs` and `reference`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.cache import digest
from workbench.errors import InputError
from workbench.ops.problem import Inputs, Problem, whole_number

SEED = 0


class Recipe(NamedTuple):
    inputs: Callable[..., Mapping[str, np.ndarray]]
    reference: Callable[..., np.ndarray]
    output_dtype: Any


@dataclass(frozen=True)
class CustomProblem(Problem):
    """Its dimensions read as attributes. Those of m, n and k that the declaration lacks are 1, and stay out of rows."""

    op = "custom"

    recipe: Recipe
    shape: tuple[tuple[str, Any], ...]

    @classmethod
    def declared(cls, recipe: Recipe, type: str, shape: Mapping[str, Any]) -> Self:
        m, n, k = (whole_number(name, shape.get(name, 1)) for name in "mnk")
        return cls(type, m, n, k, recipe, tuple(shape.items()))

    def __post_init__(self) -> None:
        self._set(**dict(self.shape))

    def __str__(self) -> str:
        return " ".join(f"{name}={value}" for name, value in self.columns().items())

    def columns(self) -> dict[str, Any]:
        return {"type": self.type, **dict(self.shape)}

    @cached_property
    def identity(self) -> str:  # type: ignore[override]
        """The data itself: the functions that made it can be edited without a trace."""
        return digest(*(array.tobytes() for array in [*self.inputs().values(), self.reference()]))

    @cached_property
    def _expected(self) -> np.ndarray:
        return np.asarray(self.recipe.reference(**self.inputs()))

    def new_output(self) -> np.ndarray:
        exact = self._expected.dtype
        output = np.empty(self.output_shape, self.recipe.output_dtype or (exact if exact.kind in "iub" else np.float32))
        output.reshape(-1).view(np.uint8).fill(0xFF)
        return output

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self._expected.shape

    @property
    def flops(self) -> int:
        """Unknown."""
        return 0

    @property
    def weight_bytes(self) -> int:
        return sum(array.nbytes for array in self.inputs().values())

    @property
    def bytes(self) -> int:
        return self.weight_bytes + self.new_output().nbytes

    @property
    def _input_bytes(self) -> int:
        """Unknown until they are made."""
        return 0

    def _validate(self) -> None:
        """Any shape that the declaration's functions accept is valid."""

    def _make_inputs(self) -> Inputs:
        arrays = self.recipe.inputs(self, np.random.default_rng(SEED))
        if not isinstance(arrays, Mapping) or not all(isinstance(each, np.ndarray) for each in arrays.values()):
            raise InputError("a kernel's inputs must return a dict of NumPy arrays, by name")
        return {name: np.array(array, order="C") for name, array in arrays.items()}

    def _compute(self, rounding: str | None) -> np.ndarray:
        start = self.inputs().get("output")
        if start is not None and start.shape != self.output_shape:
            raise InputError(f"the output's shape is {start.shape}, and its reference's is {self.output_shape}")
        return self._expected.astype(np.float64)

    @classmethod
    def _from_arrays(cls, arrays: tuple[ArrayLike, ...], type: str | None) -> tuple[Self, Inputs]:
        raise InputError("arrays do not tell a declared kernel's dimensions: pass them as keywords")
