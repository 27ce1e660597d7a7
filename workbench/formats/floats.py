"""Plain floating-point weights: blocks of one value."""

from functools import cached_property

import numpy as np

from workbench.formats.base import Format


class Float(Format):
    block_values = 1
    takes_non_finite = True

    def __init__(self, name: str, ggml_id: int, block_bytes: int) -> None:
        self.name, self.ggml_id, self.block_bytes = name, ggml_id, block_bytes

    @cached_property
    def dtype(self) -> np.dtype:
        if self.name != "bf16":
            return np.dtype(f"f{self.block_bytes}")
        import ml_dtypes  # takes most of a second, which every command would pay

        return np.dtype(ml_dtypes.bfloat16)

    def decode(self, blocks: np.ndarray) -> np.ndarray:
        return blocks.view(self.dtype).astype(np.float32)

    def encode(self, values: np.ndarray) -> np.ndarray:
        return values.astype(self.dtype).view(np.uint8)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.encode(2 * rng.random((count, 1), np.float32) - 1)


F32, F16, BF16 = FORMATS = Float("f32", 0, 4), Float("f16", 1, 2), Float("bf16", 30, 2)
