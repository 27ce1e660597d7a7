"""dequantize, and dequantize_gemm: the route to large batches that ggml takes through BLAS, and mmq's rival."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workbench.catalog.builtin import decoders, error_limits, rules
from workbench.catalog.builtin.gemm import GEMM
from workbench.catalog.builtin.shape import LLAMA_3_8B, ceil_div
from workbench.catalog.kernel import Axes, Kernel, Point, Settings
from workbench.catalog.operation import Precision
from workbench.catalog.parameters import Parameter
from workbench.devices import Device
from workbench.launch import Launch, workspace
from workbench.ops import Dequantize, MulMat, Problem
from workbench.paths import KERNELS as SOURCES

WIDTHS = (4, 8, 16, 32)
WIDTH = Parameter("width", WIDTHS, "consecutive weights per thread", default=8)


def grid(point: Point) -> tuple[int, int]:
    return ceil_div(point.m, point.rows), ceil_div(point.k, point.threads * point.width)


def constraints(point: Point) -> Iterator[str]:
    yield from rules.one_of(point, "width", WIDTHS)
    yield from rules.whole_waves(point)
    if point.rows > 32:
        yield "a thread's loads for more than 32 rows would not fit its registers"
    yield from rules.grid(point, grid(point))


def launch(point: Point, weights: np.ndarray, output: np.ndarray) -> Launch:
    args: list[np.ndarray | np.uint32] = [
        weights,
        output,
        *map(np.uint32, (point.m, point.k, weights.shape[-1], output.shape[-1])),
    ]
    code = point.kernel("dequantize", decoders.defines(point), headers=decoders.headers(point.type))
    return Launch(code, grid(point), point.threads, args, overlaps_previous=True)


def rounding_limit(point: Point) -> float:
    return error_limits.limit(point, error_limits.roundings(1, "f16"))


DEQUANTIZE = Kernel(
    name="dequantize",
    summary="Quantized weights to f16",
    source=SOURCES / "dequantize.hip",
    op=Dequantize,
    types=decoders.TYPES,
    shape=LLAMA_3_8B,
    check_shapes=lambda type: [{"m": 21, "k": decoders.ragged_k(type, 4400)}],
    parameters=[
        WIDTH,
        Parameter("rows", (1, 2, 4, 8), "rows per thread", default=4),
        Parameter("threads", (64, 128, 256), "threads per workgroup", default=256),
    ],
    constraints=constraints,
    tolerance=rounding_limit,
    launch=launch,
)


def as_f16(problem: Problem) -> MulMat:
    assert isinstance(problem, MulMat)
    return replace(problem, type="f16", tensor=None)


def of_gemm(settings: Settings) -> Settings:
    return {name: value for name, value in settings.items() if name != WIDTH.name}


def gemm_point(point: Point) -> Point:
    return GEMM.point(as_f16(point.problem), point.device, of_gemm(point.settings), point.compiler, point.flags)


def dequantize_point(point: Point) -> Point:
    """Every row in memory is expanded where it lies, so that the product's strides carry over."""
    rows = Dequantize(point.type, point.m * point.bs[0] * point.bs[1], point.k)
    return DEQUANTIZE.point(rows, point.device, {"width": point.width}, point.compiler, point.flags)


def both_constraints(point: Point) -> Iterator[str]:
    yield from filter(None, (dequantize_point(point).objection(), gemm_point(point).objection()))


def launch_both(point: Point, weights: np.ndarray, activations: np.ndarray, output: np.ndarray) -> list[Launch]:
    expanded = workspace((len(weights), point.k_v or point.k), np.float16)
    product = GEMM.launch(gemm_point(point), weights=expanded, activations=activations, output=output)
    assert not isinstance(product, Launch)
    return [launch(dequantize_point(point), weights, expanded), *product]


def both_precision(point: Point) -> Precision:
    return Precision(rounding_limit(point) + gemm_point(point).precision.tolerance, "scaled_f16")


def both_defaults(problem: Problem, device: Device, given: Settings | None = None) -> Settings:
    return GEMM.point(as_f16(problem), device, of_gemm(given or {})).settings


def both_space(problem: Problem, device: Device) -> list[Axes]:
    """gemm has its own sweep, which is far cheaper than one that expands the weights at every point."""
    return [{"width": WIDTHS}]


DEQUANTIZE_GEMM = Kernel(
    name="dequantize_gemm",
    summary="dequantize to an f16 copy, then gemm: mmq's rival at large batches",
    source=GEMM.source,
    op=MulMat,
    types=decoders.TYPES,
    shape=GEMM.shape,
    check_shapes=lambda type: [
        {"m": 140, "n": 70, "k": 768, "nr": (2, 1), "per": (0, 2, 1, 3), "k_v": 1024},
    ],
    parameters=[WIDTH, *GEMM.parameters],
    constraints=both_constraints,
    defaults=both_defaults,
    adapt=both_defaults,
    space=both_space,
    tolerance=both_precision,
    launch=launch_both,
)

KERNELS = (DEQUANTIZE, DEQUANTIZE_GEMM)
