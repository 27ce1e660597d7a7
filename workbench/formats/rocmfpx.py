"""The ROCmFPX family: 32 codes, then one or two scale bytes. A weight is an integer level times its scale."""

from abc import abstractmethod

import numpy as np

from workbench.formats.base import BlockFormat
from workbench.formats.bits import divide_or_zero, pack_planes, pack_stream, round_away, unpack_planes, unpack_stream

LAST_SCALE_BYTE = 0x7E


def _scale_table() -> np.ndarray:
    """UE4M3: half of what the byte means in FP8 E4M3. Bytes past the last valid one decode as zero."""
    exponent, mantissa = np.divmod(np.arange(256), 8)
    scales = np.where(exponent == 0, mantissa * 2.0**-10, (8 + mantissa) * 2.0 ** (exponent - 11))
    scales[LAST_SCALE_BYTE + 1 :] = 0
    return scales.astype(np.float32)


SCALES = _scale_table()
_MIDPOINTS = (SCALES[1:LAST_SCALE_BYTE] + SCALES[2 : LAST_SCALE_BYTE + 1]) / 2


def nearest_scale_byte(scales: np.ndarray) -> np.ndarray:
    """Never zero, and the lower byte on a tie."""
    return 1 + np.searchsorted(_MIDPOINTS, scales)


def sign_and_magnitude(*magnitudes: int) -> np.ndarray:
    return np.array([*magnitudes, *(-each for each in magnitudes)], np.float32)


class RocmFpx(BlockFormat):
    block_values = 32
    scales_per_block = 2
    takes_non_finite = True
    bits: int
    levels: np.ndarray  # by code

    @abstractmethod
    def nearest_codes(self, scaled: np.ndarray) -> np.ndarray:
        """The codes for weights that have been divided by their scale."""

    def pack(self, codes: np.ndarray) -> np.ndarray:
        return pack_stream(codes, self.bits)

    def unpack(self, qs: np.ndarray) -> np.ndarray:
        return unpack_stream(qs, self.bits)

    def decode(self, blocks: np.ndarray) -> np.ndarray:
        qs, scale_bytes = np.hsplit(blocks, [-self.scales_per_block])
        levels = self.levels[self.unpack(qs)].reshape(len(blocks), self.scales_per_block, -1)
        return (levels * SCALES[scale_bytes][..., None]).reshape(len(blocks), -1)

    def encode(self, values: np.ndarray) -> np.ndarray:
        groups = np.where(np.isfinite(values), values, 0).reshape(len(values) * self.scales_per_block, -1)
        largest = np.abs(groups).max(1)
        with np.errstate(over="ignore"):
            scale_bytes = np.where(largest == 0, 0, self.choose_scales(groups, largest))
            codes = self._codes_at(groups, scale_bytes).reshape(len(values), -1)
        return np.hstack([self.pack(codes), scale_bytes.astype(np.uint8).reshape(len(values), -1)])

    def choose_scales(self, groups: np.ndarray, largest: np.ndarray) -> np.ndarray:
        """Each group's byte of least squared error, the lowest on a tie, searched outwards from the obvious one.

        The order matters to FP6 alone: its bound ignores the level -32, so it drops a few bytes that would have won,
        and the reference drops the same ones.
        """
        top = self.levels.max()
        start = nearest_scale_byte(largest / top)
        best, least = start.copy(), self._squared_error(groups, start)
        falling = rising = np.arange(len(groups))

        def consider(which: np.ndarray, step: int) -> None:
            error = self._squared_error(groups[which], start[which] + step)
            wins = error <= least[which] if step < 0 else error < least[which]
            best[which[wins]], least[which[wins]] = start[which[wins]] + step, error[wins]

        for step in range(1, LAST_SCALE_BYTE):
            # Downwards, until clipping the largest weight alone costs more than the best so far.
            falling = falling[start[falling] - step >= 1]
            clipped = np.maximum(largest[falling] - top * SCALES[start[falling] - step], 0)
            falling = falling[clipped * clipped <= least[falling]]
            # Upwards, until every weight would round to zero.
            rising = rising[start[rising] + step <= LAST_SCALE_BYTE]
            rising = rising[SCALES[start[rising] + step] <= 2 * largest[rising]]
            if not len(falling) + len(rising):
                break
            consider(falling, -step)
            consider(rising, step)
        return best

    def set_scales(self, blocks: np.ndarray, scales: np.ndarray, rng: np.random.Generator) -> None:
        usual = nearest_scale_byte(scales)
        # Trained weights are small enough to use the subnormal bytes, so a few groups go all the way down.
        rare = rng.random(scales.shape) < 1 / 16
        blocks[:, -self.scales_per_block :] = np.where(rare, rng.integers(0, usual), usual)

    def _codes_at(self, groups: np.ndarray, scale_bytes: np.ndarray) -> np.ndarray:
        return self.nearest_codes(groups * divide_or_zero(np.float32(1), SCALES[scale_bytes, None]))

    def _squared_error(self, groups: np.ndarray, scale_bytes: np.ndarray) -> np.ndarray:
        residuals = groups - self.levels.take(self._codes_at(groups, scale_bytes)) * SCALES[scale_bytes, None]
        # One weight after another, as the reference adds them: NumPy's own sum is pairwise, and settles ties otherwise.
        return sum(np.square(residuals).T, np.zeros(len(groups), np.float32))


class FP2(RocmFpx):
    name, ggml_id, block_bytes, bits = "q2_0_rocmfp2", 107, 10, 2
    levels = np.array([-1, 0, 1, 2], np.float32)

    def nearest_codes(self, scaled: np.ndarray) -> np.ndarray:
        return (scaled > -0.5).astype(np.uint8) + (scaled > 0.5) + (scaled > 1.5)


class SignAndMagnitude(RocmFpx):
    def nearest_codes(self, scaled: np.ndarray) -> np.ndarray:
        sign_bit = np.uint8(len(self.levels) // 2)
        size, codes = np.abs(scaled), np.zeros(scaled.shape, np.uint8)
        for midpoint in (self.levels[: sign_bit - 1] + self.levels[1:sign_bit]) / 2:
            codes += size > midpoint
        return codes + sign_bit * (scaled < -0.5)


class FP3(SignAndMagnitude):
    name, ggml_id, block_bytes, bits = "q3_0_rocmfpx", 104, 14, 3
    levels = sign_and_magnitude(0, 1, 2, 4)


class FP4(SignAndMagnitude):
    name, ggml_id, block_bytes, bits = "q4_0_rocmfp4", 100, 18, 4
    levels = sign_and_magnitude(0, 1, 2, 3, 4, 6, 8, 10)

    def pack(self, codes: np.ndarray) -> np.ndarray:
        return pack_planes(codes, 4, 16)

    def unpack(self, qs: np.ndarray) -> np.ndarray:
        return unpack_planes(qs, 4, 16)


class FP4Fast(FP4):
    name, ggml_id, block_bytes = "q4_0_rocmfp4_fast", 101, 17
    scales_per_block = 1


class FP6(RocmFpx):
    name, ggml_id, block_bytes, bits = "q6_0_rocmfpx", 102, 26, 6
    levels = np.array([*range(32), -32, *range(-1, -32, -1)], np.float32)  # what would be minus zero is -32

    def nearest_codes(self, scaled: np.ndarray) -> np.ndarray:
        level = round_away(np.clip(scaled, -32, 31)).astype(np.int8)
        return np.abs(level) & 31 | level >> 7 & 32


class FP8(RocmFpx):
    name, ggml_id, block_bytes, bits = "q8_0_rocmfpx", 103, 33, 8
    scales_per_block = 1
    levels = np.arange(256).astype(np.int8).astype(np.float32)

    def nearest_codes(self, scaled: np.ndarray) -> np.ndarray:
        return round_away(np.clip(scaled, -127, 127)).astype(np.int8).view(np.uint8)

    def choose_scales(self, groups: np.ndarray, largest: np.ndarray) -> np.ndarray:
        return nearest_scale_byte(largest / 127)


FORMATS = (FP2(), FP3(), FP4(), FP4Fast(), FP6(), FP8())
