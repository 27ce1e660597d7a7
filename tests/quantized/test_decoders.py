"""The device decoders against the NumPy ones, through `dequantize`."""

from itertools import cycle

import numpy as np
import pytest

import workbench as wb
from workbench import formats, toolchain
from workbench.catalog.builtin import decoders

TARGETS = ("gfx1030", "gfx1100", "gfx1151", "gfx1201")
TYPES_AND_TARGETS = list(zip(formats.QUANTIZED, cycle(TARGETS)))


def narrowed(values):
    with np.errstate(over="ignore"):
        return values.astype(np.float16)


@pytest.mark.parametrize(("type", "target"), TYPES_AND_TARGETS)
def test_random_blocks_decode_exactly(type, target):
    format = formats.get(type)
    blocks = format.random_blocks(37, 2304, rng=1)  # enough to reach nearly every entry of the largest grid
    decoded = wb.kernel("dequantize")(blocks, type=type, target=target)
    np.testing.assert_array_equal(decoded, narrowed(format.dequantize(blocks)))


@pytest.mark.parametrize(("type", "target"), TYPES_AND_TARGETS)
def test_golden_blocks_decode_exactly(type, target, shared):
    golden = np.load(shared("golden") / f"{type.lower()}.npz")
    decoded = wb.kernel("dequantize")(golden["blocks"], type=type, target=target)
    np.testing.assert_array_equal(decoded, narrowed(golden["dequantized"]))


@pytest.mark.parametrize("width", [4, 16, 32])
def test_the_width_changes_no_value(width):
    blocks = formats.get("q6_K").random_blocks(5, 768, rng=2)
    decoded = wb.kernel("dequantize")(blocks, type="q6_K", width=width, rows=2, threads=64)
    np.testing.assert_array_equal(decoded, narrowed(formats.get("q6_K").dequantize(blocks)))


def test_the_declarations_describe_the_decoders_truly():
    facts = {
        "block_values": lambda type: formats.get(type).block_values,
        "block_bytes": lambda type: formats.get(type).block_bytes,
        "scale_values": decoders.scale_values,
        "has_minimum": lambda type: int(type in decoders.WITH_MINIMUM),
    }
    claims = [
        f"static_assert(wb::formats::{t}::{name} == {fact(t)});"
        for t in formats.QUANTIZED
        for name, fact in facts.items()
    ]
    source = "\n".join(['#include "formats.h"', *claims, "WB_KERNEL(32) void nothing() {}"])
    assert toolchain.compile_text(source, "gfx1201", headers=decoders.headers("iq2_xxs")).kernels
