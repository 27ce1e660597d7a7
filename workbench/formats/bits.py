"""Bit fields and rounding, on arrays with a row per block."""

import numpy as np


def pack_stream(codes: np.ndarray, width: int) -> np.ndarray:
    """Consecutive `width`-bit fields, least significant bit first."""
    bits = np.unpackbits(codes.astype(np.uint8)[..., None], axis=-1, count=width, bitorder="little")
    return np.packbits(bits.reshape(len(codes), -1), axis=-1, bitorder="little")


def unpack_stream(data: np.ndarray, width: int) -> np.ndarray:
    byte, shift = np.divmod(np.arange(0, 8 * data.shape[1], width), 8)
    padded = np.pad(data, ((0, 0), (0, 1))).astype(np.uint16)
    return (padded[:, byte] | padded[:, byte + 1] << 8) >> shift.astype(np.uint16) & (1 << width) - 1


def pack_planes(codes: np.ndarray, width: int, span: int) -> np.ndarray:
    """ggml's usual order: `span` codes fill the lowest field of `span` bytes, the next ones the field above."""
    planes = codes.astype(np.uint8).reshape(len(codes), -1, 8 // width, span)
    shifts = np.arange(0, 8, width, dtype=np.uint8)[:, None]
    return np.bitwise_or.reduce(planes << shifts, axis=2).reshape(len(codes), -1)


def unpack_planes(data: np.ndarray, width: int, span: int) -> np.ndarray:
    shifts = np.arange(0, 8, width, dtype=np.uint8)[:, None]
    return (data.reshape(len(data), -1, 1, span) >> shifts & (1 << width) - 1).reshape(len(data), -1)


def half_bytes(values: np.ndarray) -> np.ndarray:
    """A value per block as the two bytes of a float16."""
    return values.astype(np.float16).reshape(-1, 1).view(np.uint8)


def round_away(values: np.ndarray) -> np.ndarray:
    """C's roundf. NumPy rounds ties to even, and adding a half first goes wrong just below one."""
    whole = np.trunc(values)
    return whole + np.trunc(2 * (values - whole))


def divide_or_zero(numerator: np.ndarray | np.floating, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator == 0, np.inf, denominator)
