"""Plain floating-point weights: blocks of one value."""

import ml_dtypes
import numpy as np

from workbench.formats.base import Format


class Float(Format):
    block_values = 1
    takes_non_finite = True

    def __init__(self, name: str, ggml_id: int, dtype: type) -> None:
        self.name, self.ggml_id, self.dtype = name, ggml_id, np.dtype(dtype)
        self.block_bytes = self.dtype.itemsize

    def decode(self, blocks: np.ndarray) -> np.ndarray:
        return blocks.view(self.dtype).astype(np.float32)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.dtype).view(np.uint8)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.encode(2 * rng.random((count, 1), np.float32) - 1)


FORMATS = (Float("f32", 0, np.float32), Float("f16", 1, np.float16), Float("bf16", 30, ml_dtypes.bfloat16))
