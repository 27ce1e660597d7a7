"""The conversions around a product: weights to float16, and activations to q8_1."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.errors import InputError
from workbench.formats.tensor import Tensor
from workbench.ops.arrays import as_blocks, as_floats, expect_axes, named, uniform
from workbench.ops.ggml_problem import GgmlProblem
from workbench.ops.problem import Inputs
from workbench.ops.rounding import Q8_1_BLOCK, Q8_1_VALUES, in_blocks, rounded
from workbench.ops.weights import check_tensor, weights_for


@dataclass(frozen=True)
class Dequantize(GgmlProblem):
    """m rows of k weights to float16 [m, k]. n plays no part, and is always 1."""

    op = "dequantize"
    output_dtype = np.float16

    n: int = field(default=1, kw_only=True)
    tensor: Tensor | None = field(default=None, kw_only=True)

    def _validate(self) -> None:
        self._set(type=self.format.name, n=1)
        self.format.row_bytes(self.k)
        check_tensor(self.tensor, self.type, self.m, self.k)

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.m, self.k

    @property
    def weight_bytes(self) -> int:
        return self.m * self.format.row_bytes(self.k)

    @property
    def bytes(self) -> int:
        return self.weight_bytes + self._output_bytes

    @property
    def _input_bytes(self) -> int:
        return self.weight_bytes

    def _shared_inputs(self) -> Inputs:
        return {"weights": weights_for(self.type, self.m, self.k, self.tensor).blocks}

    def _compute(self, rounding: str | None) -> np.ndarray:
        return weights_for(self.type, self.m, self.k, self.tensor).values(slice(None))

    @classmethod
    def _from_arrays(cls, arrays: tuple[ArrayLike, ...], type: str | None) -> tuple[Self, Inputs]:
        format, blocks = as_blocks(named(arrays, "weights")[0], type)
        expect_axes("weights", blocks, "one row or [m, bytes]", 1, 2)
        blocks = np.atleast_2d(blocks)
        return cls(format.name, len(blocks), format.row_values(blocks.shape[1])), {"weights": blocks}


@dataclass(frozen=True)
class QuantizeActivations(GgmlProblem):
    """n rows of k float32 values to uint8 [n, bytes] of q8_1 blocks. The type is always q8_1, and m is 1.

    The reference and `decode` give 33 numbers a block: its 32 values, then the sum of its inputs.
    """

    op = "quantize_q8_1"
    output_dtype = np.uint8

    type: str = field(default="q8_1", kw_only=True)
    m: int = field(default=1, kw_only=True)

    def _validate(self) -> None:
        self._set(type="q8_1", m=1)
        if self.k % Q8_1_VALUES:
            raise InputError(f"k={self.k} is not a multiple of q8_1's block of {Q8_1_VALUES} values")

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.n, self.k // Q8_1_VALUES * Q8_1_BLOCK.itemsize

    @property
    def bytes(self) -> int:
        return self._input_bytes + self._output_bytes

    @property
    def _input_bytes(self) -> int:
        return 4 * self.n * self.k

    def decode(self, output: np.ndarray) -> np.ndarray:
        blocks = output.view(Q8_1_BLOCK)
        return self._with_sums(blocks["qs"] * blocks["d"][..., None].astype(np.float64), blocks["s"])

    def _make_inputs(self) -> Inputs:
        return {"activations": uniform("activations", (self.n, self.k))}

    def _compute(self, rounding: str | None) -> np.ndarray:
        activations = self.inputs()["activations"]
        sums = in_blocks(activations).sum(-1, dtype=np.float64).astype(np.float16)
        return self._with_sums(in_blocks(rounded(activations, "q8_1")), sums)

    def _with_sums(self, values: np.ndarray, sums: np.ndarray) -> np.ndarray:
        return np.concatenate([values, sums[..., None]], axis=-1).reshape(self.n, -1)

    @classmethod
    def _from_arrays(cls, arrays: tuple[ArrayLike, ...], type: str | None) -> tuple[Self, Inputs]:
        activations = as_floats("activations", named(arrays, "activations")[0])
        expect_axes("activations", activations, "[k] or [n, k]", 1, 2)
        activations = np.atleast_2d(activations)
        return cls(n=len(activations), k=activations.shape[1]), {"activations": activations}
