"""An argument from which an H100's copy engine takes whole tiles: `TensorMap` in kernels/include/arch/tensor_copy.h."""

from dataclasses import dataclass

import numpy as np

MAP_BYTES = 128
BOX_ROW_BYTES = 128
STRIDE_ALIGNMENT = 16
VALUE_BYTES = {"f16": 2, "bf16": 2, "tf32": 4, "raw": 8}
MOST_BOX_SIDE = 256


@dataclass(frozen=True)
class Boxes:
    """How an array of four axes is cut into boxes of `rows` rows. Floats land under wgmma's swizzle."""

    type: str
    """`f16`, `bf16`, `tf32` for f32 values that are rounded on their way, or `raw` for words of 8 bytes."""
    sizes: tuple[int, int, int, int]
    """In values, the contiguous axis first."""
    strides: tuple[int, ...]
    """In bytes, of the other three axes: multiples of 16."""
    rows: int
    row_bytes: int = BOX_ROW_BYTES
    """Of a box. Only `raw` ones may have another."""


@dataclass(frozen=True, eq=False)
class TensorMap:
    """The driver encodes it at each launch, since it holds the array's address."""

    array: np.ndarray
    boxes: Boxes
