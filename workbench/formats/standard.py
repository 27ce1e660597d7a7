"""The base of ggml's own quantized types, which the `gguf` package decodes."""

from typing import Any

import numpy as np

from workbench.formats.base import BlockFormat
from workbench.formats.bits import half_bytes


def gguf_codec(name: str) -> Any:
    """The `gguf` package's class for a type. Imported late: the package takes a tenth of a second to load."""
    from gguf import quants

    codec = getattr(quants, name.upper())
    codec.init_grid()
    return codec


class Standard(BlockFormat):
    """Blocks with a float16 scale `d` and, in some types, a float16 offset right after it."""

    d_at = 0
    offset_per_d = 0.0  # the offset that centres random codes on zero; 0 in a type that has none

    def decode(self, blocks: np.ndarray) -> np.ndarray:
        return gguf_codec(self.name).dequantize_blocks(blocks)

    def set_scales(self, blocks: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> None:
        d = scales * rng.choice([-1, 1], scales.shape)
        self.set_d(blocks, d)
        if self.offset_per_d:
            offset = d * self.offset_per_d * rng.uniform(0.5, 1.5, d.shape)
            blocks[:, self.d_at + 2 : self.d_at + 4] = half_bytes(offset)

    def set_d(self, blocks: np.ndarray, d: np.ndarray) -> None:
        blocks[:, self.d_at : self.d_at + 2] = half_bytes(d)
