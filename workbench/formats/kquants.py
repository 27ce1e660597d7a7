"""The K types: 256 values in groups, whose scales are themselves quantized under one float16.

The quantizers fit each group's range and round to nearest. llama-quantize searches, and errs a little less.
"""

import numpy as np

from workbench.formats.bits import divide_or_zero, half_bytes, pack_planes
from workbench.formats.standard import Standard


def nearest(values: np.ndarray, step: np.ndarray, low: int, high: int) -> np.ndarray:
    return np.clip(np.rint(divide_or_zero(values, step)), low, high)


def extreme(values: np.ndarray, axis: int) -> np.ndarray:
    """The value of the largest magnitude, with its sign."""
    return np.take_along_axis(values, np.abs(values).argmax(axis, keepdims=True), axis)


def share_scale(scales: np.ndarray, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    """Group scales [count, groups, 1] as a float16 per block times integers in [low, high]."""
    exact = extreme(scales, 1) / (low or high)
    d = exact.astype(np.float16)
    # Rounding away from zero matters among float16's subnormals, where a smaller d would clip or erase the block.
    d = np.where(np.abs(d) < np.abs(exact), np.nextafter(d, np.copysign(np.inf, exact).astype(np.float16)), d)
    return d.astype(np.float32), nearest(scales, d.astype(np.float32), low, high)


def as_integers(values: np.ndarray) -> np.ndarray:
    return values.astype(np.int16).reshape(len(values), -1)


def fit_symmetric(values: np.ndarray, bits: int, scale_bits: int) -> tuple[np.ndarray, ...]:
    """The bytes of d, the signed scales and the biased codes of `d * scale * (code - bias)`, in groups of 16."""
    groups = values.reshape(len(values), -1, 16)
    bias, scale_bias = 1 << bits - 1, 1 << scale_bits - 1
    d, scales = share_scale(extreme(groups, 2) / -bias, -scale_bias, scale_bias - 1)
    codes = nearest(groups, d * scales, -bias, bias - 1) + bias
    return half_bytes(d), as_integers(scales), as_integers(codes)


def fit_affine(values: np.ndarray, group: int, bits: int, scale_bits: int) -> tuple[np.ndarray, ...]:
    """The bytes of d and dmin, and the scales, mins and codes of `d * scale * code - dmin * min`."""
    groups = values.reshape(len(values), -1, group)
    top, top_scale = (1 << bits) - 1, (1 << scale_bits) - 1
    dmin, mins = share_scale(np.maximum(-groups.min(2, keepdims=True), 0), 0, top_scale)
    lifted = groups + dmin * mins
    d, scales = share_scale(np.maximum(lifted.max(2, keepdims=True), 0) / top, 0, top_scale)
    codes = nearest(lifted, d * scales, 0, top)
    return np.hstack([half_bytes(d), half_bytes(dmin)]), as_integers(scales), as_integers(mins), as_integers(codes)


def pack_six_bit(scales: np.ndarray, mins: np.ndarray) -> np.ndarray:
    """Eight of each in 12 bytes. The first four are stored whole, under the top two bits of the last four."""
    whole = [each[:, :4] | each[:, 4:] >> 4 << 6 for each in (scales, mins)]
    return np.hstack([*whole, scales[:, 4:] & 15 | (mins[:, 4:] & 15) << 4]).astype(np.uint8)


class KQuant(Standard):
    block_values = 256


class Q2_K(KQuant):
    name, ggml_id, block_bytes = "q2_K", 10, 84
    d_at, offset_per_d = 80, 1.5

    def encode(self, values: np.ndarray) -> np.ndarray:
        d_dmin, scales, mins, codes = fit_affine(values, group=16, bits=2, scale_bits=4)
        return np.hstack([(scales | mins << 4).astype(np.uint8), pack_planes(codes, 2, 32), d_dmin])


class Q3_K(KQuant):
    name, ggml_id, block_bytes = "q3_K", 11, 110
    d_at = 108

    def encode(self, values: np.ndarray) -> np.ndarray:
        d, scales, codes = fit_symmetric(values, bits=3, scale_bits=6)
        hmask, qs = pack_planes(codes >> 2, 1, 32), pack_planes(codes & 3, 2, 32)
        scales += 32
        return np.hstack([hmask, qs, pack_planes(scales & 15, 4, 8), pack_planes(scales >> 4, 2, 4), d])


class Q4_K(KQuant):
    name, ggml_id, block_bytes = "q4_K", 12, 144
    offset_per_d = 7.5

    def encode(self, values: np.ndarray) -> np.ndarray:
        d_dmin, scales, mins, codes = fit_affine(values, group=32, bits=4, scale_bits=6)
        return np.hstack([d_dmin, pack_six_bit(scales, mins), pack_planes(codes, 4, 32)])


class Q5_K(KQuant):
    name, ggml_id, block_bytes = "q5_K", 13, 176
    offset_per_d = 15.5

    def encode(self, values: np.ndarray) -> np.ndarray:
        d_dmin, scales, mins, codes = fit_affine(values, group=32, bits=5, scale_bits=6)
        qh, qs = pack_planes(codes >> 4, 1, 32), pack_planes(codes & 15, 4, 32)
        return np.hstack([d_dmin, pack_six_bit(scales, mins), qh, qs])


class Q6_K(KQuant):
    name, ggml_id, block_bytes = "q6_K", 14, 210
    d_at = 208

    def encode(self, values: np.ndarray) -> np.ndarray:
        d, scales, codes = fit_symmetric(values, bits=6, scale_bits=8)
        ql, qh = pack_planes(codes & 15, 4, 64), pack_planes(codes >> 4, 2, 32)
        return np.hstack([ql, qh, scales.astype(np.uint8), d])


FORMATS = (Q2_K(), Q3_K(), Q4_K(), Q5_K(), Q6_K())
