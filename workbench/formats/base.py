"""What all formats share: shapes, checks and chunking. A subclass sees only arrays of whole blocks."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from workbench.errors import InputError

VALUES_PER_CHUNK = 1 << 17  # keeps a codec's temporaries in the CPU's cache


class Format(ABC):
    """A way to store a row of weights as consecutive blocks, each of `block_values` in `block_bytes`."""

    name: str
    ggml_id: int
    block_values: int
    block_bytes: int
    takes_non_finite = False

    def __repr__(self) -> str:
        return f"<format {self.name}: {self.block_values} values in {self.block_bytes} bytes>"

    def row_bytes(self, k: int) -> int:
        if k % self.block_values:
            raise InputError(f"k={k} is not a multiple of {self.name}'s block of {self.block_values} values")
        return k // self.block_values * self.block_bytes

    def row_values(self, row_bytes: int) -> int:
        if row_bytes % self.block_bytes:
            raise InputError(f"a row of {row_bytes} bytes is not whole {self.name} blocks of {self.block_bytes} bytes")
        return row_bytes // self.block_bytes * self.block_values

    def quantize(self, weights: ArrayLike) -> np.ndarray:
        """float32 [..., k] to uint8 [..., bytes]. Other real types are converted to float32 first."""
        weights = np.asarray(weights)
        if not weights.ndim or not np.can_cast(weights.dtype, np.float64):
            raise InputError(f"quantize takes rows of real numbers, not {weights.dtype} of shape {weights.shape}")
        row_bytes = self.row_bytes(weights.shape[-1])
        blocks = self._in_chunks(self._encode_checked, weights, self.block_values, self.block_bytes, np.uint8)
        return blocks.reshape(*weights.shape[:-1], row_bytes)

    def dequantize(self, blocks: ArrayLike) -> np.ndarray:
        """uint8 [..., bytes] to float32 [..., k]."""
        blocks = np.asarray(blocks)
        if not blocks.ndim or blocks.dtype not in (np.uint8, np.int8):
            raise InputError(f"dequantize takes rows of uint8, not {blocks.dtype} of shape {blocks.shape}")
        k = self.row_values(blocks.shape[-1])
        weights = self._in_chunks(self.decode, blocks.view(np.uint8), self.block_bytes, self.block_values, np.float32)
        return weights.reshape(*blocks.shape[:-1], k)

    def random_blocks(self, m: int, k: int, rng: np.random.Generator | int | None = None) -> np.ndarray:
        """uint8 [m, bytes] of valid blocks: every code is as likely as any other, and weights are of order one."""
        row_bytes = self.row_bytes(k)
        return self.draw(m * k // self.block_values, np.random.default_rng(rng)).reshape(m, row_bytes)

    @abstractmethod
    def decode(self, blocks: np.ndarray) -> np.ndarray:
        """uint8 [count, block_bytes] to float32 [count, block_values]."""

    def encode(self, values: np.ndarray) -> np.ndarray:
        """float32 [count, block_values] to uint8 [count, block_bytes]."""
        raise InputError(
            f"{self.name} has no quantizer here: make the weights with llama-quantize, or use random_blocks"
        )

    @abstractmethod
    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Random valid blocks, uint8 [count, block_bytes]."""

    def _encode_checked(self, values: np.ndarray) -> np.ndarray:
        values = values.astype(np.float32, copy=False)
        if not self.takes_non_finite and not np.isfinite(values).all():
            raise InputError(f"{self.name} cannot hold the NaN or infinity among these weights")
        return self.encode(values)

    def _in_chunks(
        self, codec: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, width: int, new_width: int, dtype: DTypeLike
    ) -> np.ndarray:
        source = np.ascontiguousarray(rows).reshape(-1, width)
        result = np.empty((len(source), new_width), dtype)
        step = VALUES_PER_CHUNK // self.block_values
        for start in range(0, len(source), step):
            result[start : start + step] = codec(source[start : start + step])
        return result


class BlockFormat(Format):
    """A format in which any bytes are valid codes, so that a random block needs only its scales set."""

    scales_per_block = 1

    @abstractmethod
    def set_scales(self, blocks: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> None:
        """Store valid scales near `scales` [count, scales_per_block], which are positive."""

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        # Two octaves: enough to expose a neighbour's scale, and no block drowns the rest.
        spread = np.exp2(rng.uniform(-1, 1, (count, self.scales_per_block)))
        return self._with_random_codes(spread * self._unit_scale, rng)

    @cached_property
    def _unit_scale(self) -> float:
        """The scale at which random codes decode to a root mean square of one."""
        blocks = self._with_random_codes(np.ones((256, self.scales_per_block)), np.random.default_rng(0))
        return float(np.mean(np.square(self.decode(blocks), dtype=np.float64)) ** -0.5)

    def _with_random_codes(self, scales: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        blocks = rng.integers(0, 256, (len(scales), self.block_bytes), np.uint8)
        self.set_scales(blocks, scales, rng)
        return blocks
