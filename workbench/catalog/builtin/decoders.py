"""What a declaration must know of the device decoders in kernels/include/formats/, and their lookup tables."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from workbench import formats
from workbench.catalog.builtin.shape import ceil_div
from workbench.catalog.kernel import Point
from workbench.catalog.parameters import Parameter, Value

TYPES = ("q4_K", *(name for name in formats.QUANTIZED if name != "q4_K"))
WITH_GRID = ("iq1_s", "iq1_m", "iq2_xxs", "iq2_xs", "iq2_s", "iq3_xxs", "iq3_s")
WITH_LEVELS = ("iq4_nl", "iq4_xs", "mxfp4")
WITH_MINIMUM = ("q4_1", "q5_1", "q2_K", "q4_K", "q5_K")
WITH_SCALE_PER_RUN = (
    *("q2_K", "q3_K", "q6_K", "iq1_m", "iq2_xs", "iq2_s"),
    *("q2_0_rocmfp2", "q3_0_rocmfpx", "q4_0_rocmfp4", "q6_0_rocmfpx"),
)
RUN_VALUES, GROUP_VALUES = 16, 32

FP3 = "q3_0_rocmfpx"
DECODER = Parameter("decoder", ("window", "straddle"), f"for {FP3}: a 64-bit window, or words joined at run time")
PREFETCH = Parameter("prefetch", (0, 1, 2, 4), "steps ahead that weights are asked into the L2, on NVIDIA")
RESIDENT = Parameter("resident", (1, 2, 4, 8), "workgroups that must fit a compute unit, which caps the registers")


def scale_values(type: str) -> int:
    return RUN_VALUES if type in WITH_SCALE_PER_RUN else GROUP_VALUES


def term_power(type: str) -> int:
    """A minimum lies two standard deviations out, so it and `scale * code` each have up to 5 times a weight's power."""
    return 5 if type in WITH_MINIMUM else 1


def table_bytes(type: str) -> int:
    """Of a decoder's table in LDS."""
    return formats.tables.get(type).nbytes if type in WITH_GRID else 0


def _words(table: np.ndarray) -> str:
    return ", ".join(map(hex, np.frombuffer(table.tobytes(), np.uint32).tolist()))


@cache
def headers(type: str) -> dict[str, str]:
    """The generated header that a type's decoder needs, if any: pass it to the compiler as `headers`."""
    if type not in WITH_GRID + WITH_LEVELS:
        return {}
    grid = formats.tables.get(type) if type in WITH_GRID else np.zeros(4, np.int8)
    tables = {
        "WB_IQ4_LEVELS": formats.tables.get("iq4_nl"),
        "WB_MXFP4_LEVELS": formats.tables.get("mxfp4"),
        "WB_GRID": 8 * grid + 8 if type.startswith("iq1") else grid,  # see with_delta in grids.h
    }
    return {"lookup_tables.h": "".join(f"#define {name} {_words(table)}\n" for name, table in tables.items())}


def defines(point: Point) -> dict[str, Value]:
    return {"FORMAT": f"{point.type}_straddling" if point.settings.get("decoder") == "straddle" else point.type}


def decoding_rules(point: Point, lane_values: int) -> Iterator[str]:
    """For a kernel whose lanes each decode this many consecutive weights at a time."""
    if point.settings.get("decoder") == "straddle" and point.type != FP3:
        yield f"only {FP3} has a second decoder"
    if point.k % lane_values:
        yield f"a lane takes {lane_values} weights at a time, which does not divide k={point.k}"


def prefetch_rules(point: Point) -> Iterator[str]:
    if point.prefetch and point.target.is_amd:
        yield "RDNA has no prefetch instruction for vector data"
    if point.prefetch > 16:
        yield "prefetch reaches at most 16 steps ahead"


def residency_rules(point: Point) -> Iterator[str]:
    most_waves = 32 if point.target.is_amd else 64
    if point.resident * point.waves > most_waves:
        yield f"{point.resident} workgroups of {point.waves} waves are more than a compute unit's {most_waves}"


def fitting_vdr(vdr: int, k: int) -> int:
    """A tuned vdr, reduced until a lane's weights divide k."""
    while k % (4 * vdr):
        vdr //= 2
    return vdr


def ragged_k(type: str, about: int) -> int:
    """An odd number of blocks."""
    block = formats.get(type).block_values
    return (ceil_div(about, block) | 1) * block
