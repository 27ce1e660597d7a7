"""FLASH_ATTN_EXT: attention over float16 keys and values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from workbench.errors import InputError, choose
from workbench.ops.arrays import as_floats, expect_axes, named, read_only, seeded, uniform
from workbench.ops.ggml_problem import GgmlProblem
from workbench.ops.problem import Inputs
from workbench.ops.rounding import rounded

MASKS = {name: name for name in ("causal", "none", "random")}
SCORES_PER_CHUNK = 1 << 21
HIDDEN_KEYS, HIDDEN_QUERIES, HIDDEN_SHARE = 64, 16, 0.2  # the patches that a random mask hides


@dataclass(frozen=True)
class FlashAttn(GgmlProblem):
    """softmax(q K^T / sqrt(k) + mask) V for n queries and m keys, with heads of size k, giving [n, heads * group, k].

    `heads` counts key and value heads; each serves `group` consecutive query heads. Under a causal mask the queries
    are the last n positions. A random mask adds values in [-1, 1] and hides patches. Every query sees some key.
    """

    op = "flash_attn"

    type: str = "f16"
    m: int = 4096
    n: int = 1
    k: int = 128
    heads: int = 1
    group: int = 1
    mask: str = "causal"

    def _validate(self) -> None:
        self._set(type=self.format.name, mask=choose("mask", self.mask, MASKS))
        self._set_sizes("heads", "group")
        if self.type != "f16":
            raise InputError(f"flash_attn takes f16 keys and values, not {self.type}")

    @property
    def scale(self) -> float:
        return self.k**-0.5

    @property
    def output_shape(self) -> tuple[int, ...]:
        return self.n, self.heads * self.group, self.k

    @property
    def flops(self) -> int:
        return 4 * self.heads * self.group * self.n * self.m * self.k

    @property
    def weight_bytes(self) -> int:
        return 2 * 2 * self.heads * self.m * self.k

    @property
    def bytes(self) -> int:
        return self._input_bytes + self._query_bytes

    @property
    def _input_bytes(self) -> int:
        return self.weight_bytes + self._query_bytes + (0 if self.mask == "none" else 2 * self.n * self.m)

    @property
    def _query_bytes(self) -> int:
        return 4 * self.heads * self.group * self.n * self.k

    def _make_inputs(self) -> Inputs:
        inputs = {"q": uniform("q", (self.heads * self.group, self.n, self.k))}
        inputs |= {name: uniform(name, (self.heads, self.m, self.k)).astype(np.float16) for name in ("k", "v")}
        return inputs | self._mask_input()

    def _mask_input(self) -> Inputs:
        if self.mask == "none":
            return {}
        return {"mask": self._causal_mask() if self.mask == "causal" else self._random_mask()}

    def _causal_mask(self) -> np.ndarray:
        position = np.maximum(np.arange(self.m - self.n, self.m), 0)
        return np.where(np.arange(self.m) <= position[:, None], np.float16(0), np.float16(-np.inf))

    def _random_mask(self) -> np.ndarray:
        rng = seeded("hidden", self.n, self.m)
        hidden = rng.random((-(-self.n // HIDDEN_QUERIES), -(-self.m // HIDDEN_KEYS))) < HIDDEN_SHARE
        hidden[np.arange(len(hidden)), rng.integers(hidden.shape[1], size=len(hidden))] = False
        mask = uniform("mask", (self.n, self.m)).astype(np.float16)
        mask[hidden[np.ix_(np.arange(self.n) // HIDDEN_QUERIES, np.arange(self.m) // HIDDEN_KEYS)]] = -np.inf
        return mask

    def _compute(self, rounding: str | None) -> np.ndarray:
        inputs = self.inputs()
        output = np.empty(self.output_shape)
        step = max(1, SCORES_PER_CHUNK // (self.m * self.group))
        for head in range(self.heads):
            keys, values = (inputs[name][head].astype(np.float64) for name in ("k", "v"))
            group = slice(head * self.group, (head + 1) * self.group)
            for start in range(0, self.n, step):
                queries = slice(start, start + step)
                scores = rounded(inputs["q"][group, queries], rounding) * self.scale @ keys.T
                if "mask" in inputs:
                    scores += inputs["mask"][queries].astype(np.float64)
                scores -= scores.max(-1, keepdims=True)
                np.exp(scores, out=scores)
                output[queries, group] = (scores @ values / scores.sum(-1, keepdims=True)).swapaxes(0, 1)
        return output

    @classmethod
    def of(cls, *arrays: ArrayLike, type: str | None = None, mask: Any = None, **more: Any) -> tuple[Self, Inputs]:
        """The mask is a fourth array, or `mask`: an array too, or the name of one to make."""
        if not isinstance(mask, str):
            return super().of(*arrays, *(() if mask is None else (mask,)), type=type, **more)
        if len(arrays) == 4:
            return super().of(*arrays, type=type, mask=mask, **more)
        unmasked, inputs = super().of(*arrays, type=type, **more)
        problem = replace(unmasked, mask=mask)
        return problem, inputs | {name: read_only(array) for name, array in problem._mask_input().items()}

    @classmethod
    def _from_arrays(cls, arrays: tuple[ArrayLike, ...], type: str | None) -> tuple[Self, Inputs]:
        q, k, v = named(arrays[:3] if len(arrays) == 4 else arrays, "q", "k", "v")
        mask = arrays[3] if len(arrays) == 4 else None
        inputs = {"q": as_floats("q", q), "k": as_floats("k", k, np.float16), "v": as_floats("v", v, np.float16)}
        for name, array in inputs.items():
            expect_axes(name, array, "[heads, positions, head size]", 3)
        (query_heads, n, size), (heads, m, _) = inputs["q"].shape, inputs["k"].shape
        if not inputs["k"].shape == inputs["v"].shape == (heads, m, size):
            raise InputError(f"k {inputs['k'].shape} and v {inputs['v'].shape} must both be {(heads, m, size)}")
        if not heads or query_heads % heads:
            raise InputError(f"{heads} key heads do not divide {query_heads} query heads")
        problem = cls(type or "f16", m, n, size, heads, query_heads // heads, "none" if mask is None else "random")
        if mask is not None:
            if np.shape(mask) != (n, m) or np.asarray(mask).dtype == bool:
                raise InputError(f"mask must be {(n, m)} numbers to add to the scores, with -inf for a hidden key")
            inputs["mask"] = as_floats("mask", mask, np.float16)
            if np.array_equal(inputs["mask"], problem._causal_mask()):
                problem = replace(problem, mask="causal")
        return problem, inputs
