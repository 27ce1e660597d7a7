"""The problem of a user's own kernel, made from its declaration's `inputs` and `reference`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from workbench.ops import Problem

SEED = 0
POISON_BYTE = 0xFF  # NaN in every float type


@dataclass(frozen=True)
class Recipe:
    inputs: Callable[..., Mapping[str, np.ndarray]]
    reference: Callable[..., np.ndarray]
    output_dtype: Any

    def problem(self, type: str, shape: Mapping[str, Any]) -> Problem:
        raise NotImplementedError
