"""A product's sizes, and the `Shape` argument of kernels/include/shape.h that carries them."""

import struct
from collections.abc import Sequence

from workbench.errors import InputError
from workbench.ops import MulMat

MOST_BATCHES = 65535  # NVIDIA's limit for a grid's second and third axes
LLAMA_3_8B = {"m": 4096, "k": 14336}
QWEN3_30B_A3B = {"m": 768, "n": 1, "k": 2048, "n_mats": 128, "n_used": 8}  # its experts' up projection


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def divisor(value: int) -> bytes:
    """A `Divisor`, by Granlund and Montgomery's method."""
    shift = (value - 1).bit_length()
    return struct.pack("<3I", value, (1 << 32) * ((1 << shift) - value) // value + 1, shift)


def pack_shape(
    m: int,
    n: int,
    k: int,
    weight_strides: Sequence[int],
    activation_strides: Sequence[int],
    batches2: int = 1,
    repeats: Sequence[int] = (1, 1),
) -> bytes:
    """Strides are in bytes: row, inner batch, outer batch."""
    if max(m * weight_strides[0], n * activation_strides[0], n * m * 4) >= 1 << 32:
        raise InputError(f"m={m}, n={n}, k={k}: one batch of each operand must span less than 4 GiB")
    return b"".join(
        [
            struct.pack("<3I", m, n, k),
            *map(divisor, (batches2, *repeats)),
            struct.pack("<I4x2Q", *weight_strides),
            struct.pack("<I4x2Q", *activation_strides),
        ]
    )


def shape_of(problem: MulMat, activation_strides: Sequence[int] | None = None) -> bytes:
    """A kernel that reads converted activations passes their strides in place of the problem's."""
    batches2 = problem.bs[0] * problem.nr[0]
    if batches2 * problem.bs[1] * problem.nr[1] > MOST_BATCHES:
        raise InputError(f"bs={problem.bs} with nr={problem.nr} makes more than {MOST_BATCHES} batches")
    strides = activation_strides or problem.activation_strides
    return pack_shape(problem.m, problem.n, problem.k, problem.weight_strides, strides, batches2, problem.nr)
