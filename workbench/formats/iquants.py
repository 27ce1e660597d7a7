"""The IQ types, whose codes index lookup tables. Quantizing to them is a search, left to llama-quantize."""

import numpy as np

from workbench.formats.bits import half_bytes, unpack_stream
from workbench.formats.standard import Standard


class IQ1_S(Standard):
    name, ggml_id, block_values, block_bytes = "iq1_s", 19, 256, 50


class IQ1_M(Standard):
    name, ggml_id, block_values, block_bytes = "iq1_m", 29, 256, 56

    def set_d(self, blocks: np.ndarray, d: np.ndarray) -> None:
        # d is scattered over the top nibbles of the four 16-bit scale words.
        blocks[:, 49::2] = blocks[:, 49::2] & 15 | unpack_stream(half_bytes(d), 4) << 4


class IQ2_XXS(Standard):
    name, ggml_id, block_values, block_bytes = "iq2_xxs", 16, 256, 66


class IQ2_XS(Standard):
    name, ggml_id, block_values, block_bytes = "iq2_xs", 17, 256, 74


class IQ2_S(Standard):
    name, ggml_id, block_values, block_bytes = "iq2_s", 22, 256, 82


class IQ3_XXS(Standard):
    name, ggml_id, block_values, block_bytes = "iq3_xxs", 18, 256, 98


class IQ3_S(Standard):
    name, ggml_id, block_values, block_bytes = "iq3_s", 21, 256, 110


class IQ4_NL(Standard):
    name, ggml_id, block_values, block_bytes = "iq4_nl", 20, 32, 18


class IQ4_XS(Standard):
    name, ggml_id, block_values, block_bytes = "iq4_xs", 23, 256, 136


FORMATS = (IQ1_S(), IQ1_M(), IQ2_XXS(), IQ2_XS(), IQ2_S(), IQ3_XXS(), IQ3_S(), IQ4_NL(), IQ4_XS())
