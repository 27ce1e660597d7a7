"""The 32-value types that round to nearest. The `gguf` package has their quantizers too."""

import numpy as np

from workbench.formats.standard import Standard, gguf_codec


class Legacy(Standard):
    block_values = 32

    def encode(self, values: np.ndarray) -> np.ndarray:
        # The sign of a zero reaches the stored scale or minimum. ggml's loops start from +0.0 for the one and keep
        # the first zero for the other, where NumPy's reductions may return any.
        zeros = values == 0
        zero = np.take_along_axis(values, zeros.argmax(1)[:, None], 1) if self.offset_per_d else np.float32(0)
        return gguf_codec(self.name).quantize_blocks(np.where(zeros, zero, values))


class Q4_0(Legacy):
    name, ggml_id, block_bytes = "q4_0", 2, 18


class Q4_1(Legacy):
    name, ggml_id, block_bytes = "q4_1", 3, 20
    offset_per_d = -7.5


class Q5_0(Legacy):
    name, ggml_id, block_bytes = "q5_0", 6, 22


class Q5_1(Legacy):
    name, ggml_id, block_bytes = "q5_1", 7, 24
    offset_per_d = -15.5


class Q8_0(Legacy):
    name, ggml_id, block_bytes = "q8_0", 8, 34


class MXFP4(Legacy):
    name, ggml_id, block_bytes = "mxfp4", 39, 17

    def set_d(self, blocks: np.ndarray, d: np.ndarray) -> None:
        blocks[:, :1] = 128 + np.rint(np.log2(np.abs(d)))


FORMATS = (Q4_0(), Q4_1(), Q5_0(), Q5_1(), Q8_0(), MXFP4())
