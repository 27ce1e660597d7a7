"""mmq and mmq_ids: quantized weights times any batch, dense or through a mixture of experts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workbench.catalog.builtin import decoders, fitting, lds, quantize, routing, rules, tiles
from workbench.catalog.builtin.decoders import GROUP_VALUES
from workbench.catalog.builtin.shape import LLAMA_3_8B, QWEN3_30B_A3B, shape_of
from workbench.catalog.kernel import Axes, Kernel, Point, Settings
from workbench.catalog.operation import Build
from workbench.catalog.parameters import Parameter, Swizzle, swizzle_parameter
from workbench.devices import Device
from workbench.devices.targets import WAVE_LANES
from workbench.launch import Launch
from workbench.ops import MulMat, MulMatId, Problem
from workbench.paths import KERNELS as SOURCES

TUNED = fitting.tuned("mmq")
SWIZZLES = ("none", "b3m4s3", "b3m4s4", "b2m4s3", "b3m3s3")  # offsets count bytes, so m=4 keeps 16-byte loads whole
# On NVIDIA, for experts with up to 5 tokens on average, and with more. Measured on an H100.
FEW_TOKENS: Settings = {"tile_m": 64, "tile_n": 8, "tile_k": 256, "waves": 4, "split_k": 1, "vdr": 16}
MANY_TOKENS: Settings = {"tile_m": 128, "tile_n": 32, "tile_k": 128, "waves": 4, "split_k": 1, "vdr": 8}


def fragment(point: Point) -> tuple[int, int]:
    """The rows and columns of one `IntegerProduct`."""
    if point.unit == "dot4":
        return 8, 4
    return 16, 16 if point.target.is_amd else 8


def waves_n(point: Point) -> int | None:
    """Waves along n, so that each has whole fragments and reads the least from LDS. Rows bring scales with them."""
    rows, columns = fragment(point)
    counts = [1 << power for power in range(point.waves.bit_length())]
    shares = {count: (point.tile_m * count / point.waves, point.tile_n / count) for count in counts}
    whole = [count for count, (m, n) in shares.items() if m % rows == 0 and n % columns == 0]
    scales = GROUP_VALUES // decoders.scale_values(point.type) * (1 + (point.type in decoders.WITH_MINIMUM))
    row_cost = 1 + scales if point.unit == "matrix" and point.target.is_amd else 0.9
    return min(whole, key=lambda count: row_cost * shares[count][0] + shares[count][1], default=None)


def grid(point: Point) -> tuple[int, int, int]:
    columns, rows, rest = tiles.grid(point)
    return (rows, columns, rest) if isinstance(point.problem, MulMatId) else (columns, rows, rest)


def layout_rules(point: Point) -> Iterator[str]:
    swizzle = Swizzle.parse(point.swizzle)
    piece, reader = (16, "ldmatrix") if point.unit == "matrix" and not point.target.is_amd else (4, "a register")
    if point.pad % piece:
        yield f"pad must be a multiple of {piece} bytes, which {reader} takes at a time"
    if swizzle.bits and 1 << swizzle.base < piece:
        yield f"swizzle {point.swizzle} would part the {piece} bytes that {reader} takes at a time"
    for rows in (point.tile_m, point.tile_n):
        if swizzle.bits and rows * point.tile_k % (1 << swizzle.base + swizzle.bits):
            yield f"swizzle {point.swizzle} would move values out of a {rows} x {point.tile_k} tile"


def constraints(point: Point) -> Iterator[str]:
    yield from rules.workgroup(point)
    if point.unit == "matrix" and not point.target.has_matrix:
        yield f"{point.target.generation} has no matrix instructions: use unit=dot4"
    yield from rules.one_of(point, "vdr", (8, 16, 32))
    yield from rules.one_of(point, "tile_k", (32, 64, 128, 256, 512))
    threads, (rows, columns) = point.waves * WAVE_LANES, fragment(point)
    if point.tile_k < 4 * point.vdr:
        yield f"tile_k must hold the {4 * point.vdr} weights that a lane decodes at vdr={point.vdr}"
    if point.tile_m * (point.tile_k // (4 * point.vdr)) % threads:
        yield f"{threads} threads cannot share a {point.tile_m} x {point.tile_k} tile in runs of {4 * point.vdr}"
    if point.tile_n > threads:
        yield f"each of the {point.tile_n} columns needs a thread to copy it, and there are {threads}"
    if waves_n(point) is None:
        yield (
            f"a {point.tile_m} x {point.tile_n} tile does not give each of {point.waves} waves "
            f"whole fragments of {rows} x {columns}"
        )
    sums = point.tile_m * point.tile_n // threads
    yield from rules.lane_sums(sums)
    if point.split_k > 1 and sums % 4:
        yield f"split_k passes a lane's sums on in fours, and it has {sums}"
    yield from layout_rules(point)
    yield from decoders.decoding_rules(point, 4 * point.vdr)
    yield from decoders.residency_rules(point)
    yield from rules.grid(point, grid(point))


def build(point: Point) -> Build:
    derived = {"WAVES_N": waves_n(point) or 1, "EXPERTS": isinstance(point.problem, MulMatId)}
    return tiles.build(point, {**decoders.defines(point), **derived}, decoders.headers(point.type))


def product(point: Point, name: str, operands: list[np.ndarray], *rest: bytes | np.uint32) -> Launch:
    args = [*operands, *tiles.partials(point, point.tile_m * point.tile_n), *rest]
    return tiles.launch(point, lds.compiled(point, name, build(point)), grid(point), args)


def launch(point: Point, weights: np.ndarray, activations: np.ndarray, output: np.ndarray) -> list[Launch]:
    assert isinstance(point.problem, MulMat)
    x = quantize.for_mmq(point, activations, point.tile_k)
    shape = shape_of(point.problem, x.strides)
    return [x.launch, product(point, "mmq", [weights, x.buffer, output], x.layout, shape)]


def launch_ids(
    point: Point, weights: np.ndarray, activations: np.ndarray, ids: np.ndarray, output: np.ndarray
) -> list[Launch]:
    routed, x = routing.route(point, ids, point.tile_n), quantize.for_mmq(point, activations, point.tile_k)
    operands = [weights, x.buffer, routed.pairs, routed.tiles, output]
    last = product(point, "mmq_ids", operands, x.layout, *quantize.expert_shape(point, weights, x))
    return [routed.launch, x.launch, last]


def defaults(problem: Problem, device: Device) -> Settings:
    share = fitting.for_one_expert(problem)
    tuned = TUNED(share, device)
    if isinstance(problem, MulMatId) and not device.target.is_amd:
        tuned = {**tuned, **(FEW_TOKENS if share.n <= 5 else MANY_TOKENS)}
    tuned = fitting.with_useful_split(tuned, problem, device)
    return {**tuned, "vdr": decoders.fitting_vdr(int(tuned["vdr"]), problem.k)}


def adapt(kernel: Kernel, problem: Problem, device: Device, given: Settings) -> Settings:
    movable = "vdr", "waves", "tile_k", "tile_m", "tile_n"
    return fitting.nearest_valid(kernel, problem, device, defaults(problem, device), given, movable, build)


def space(problem: Problem, device: Device) -> list[Axes]:
    """Layouts, tiles and the remaining choices in turn, each around the default."""
    widths = (16, 32) if problem.n <= 32 else (64, 128)
    units = ("matrix", "dot4") if device.target.has_matrix else ("dot4",)
    return [
        {"pad": (0, 16, 32, 48), "swizzle": SWIZZLES[:4]},
        {"tile_m": (64, 128), "tile_n": widths, "tile_k": (128, 256), "waves": (4, 8)},
        {"unit": units, "unroll": (1, 2, 4)},
        {"split_k": (1, 2, 4, 8), "vdr": (8, 16)},
    ]


MMQ: Kernel = Kernel(
    name="mmq",
    summary="Quantized weights times any batch, on int8 WMMA or dot4",
    source=SOURCES / "mmq.hip",
    op=MulMat,
    types=decoders.TYPES,
    shape={**LLAMA_3_8B, "n": 512},
    check_shapes=lambda type: [
        {"m": 275, "n": 150, "k": decoders.ragged_k(type, 600)},
        {"m": 70, "n": 13, "k": decoders.ragged_k(type, 1200), "bs": (1, 2), "nr": (2, 1), "per": (0, 2, 1, 3)},
    ],
    parameters=[
        Parameter("tile_m", (32, 64, 128, 256), "rows of weights per workgroup"),
        Parameter("tile_n", (8, 16, 32, 48, 64, 96, 128), "columns of activations per workgroup"),
        Parameter("tile_k", (64, 128, 256, 512), "values of k per step"),
        Parameter("waves", (1, 2, 4, 8, 16), "waves per workgroup"),
        Parameter("unit", ("matrix", "dot4"), "int8 matrix instructions, or dot4"),
        tiles.SPLIT_K,
        tiles.PAD,
        swizzle_parameter(SWIZZLES),
        Parameter("unroll", (1, 2, 4, 8), "groups of 32 values of k per turn of the product loop"),
        Parameter("vdr", (8, 16, 32), "words, of four consecutive weights each, that a lane decodes at a time"),
        decoders.RESIDENT,
    ],
    constraints=constraints,
    defaults=defaults,
    adapt=lambda *arguments: adapt(MMQ, *arguments),
    space=space,
    tolerance=quantize.product_precision,
    launch=launch,
)

MMQ_IDS: Kernel = replace(
    MMQ,
    name="mmq_ids",
    summary="mmq through a mixture of experts",
    op=MulMatId,
    shape={**QWEN3_30B_A3B, "n": 512},
    check_shapes=lambda type: [
        {"m": 150, "n": 37, "k": decoders.ragged_k(type, 600), "n_mats": 8, "n_used": 2, "b": shared}
        for shared in (False, True)
    ],
    sampled_workgroups=48,
    adapt=lambda *arguments: adapt(MMQ_IDS, *arguments),
    launch=launch_ids,
)

KERNELS = (MMQ, MMQ_IDS)
