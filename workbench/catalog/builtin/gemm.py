"""gemm: float weights times a large batch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from workbench.catalog.builtin import fitting, floats, lds, rules, tiles
from workbench.catalog.builtin.floats import VALUE_BYTES
from workbench.catalog.builtin.shape import LLAMA_3_8B, ceil_div, shape_of
from workbench.catalog.builtin.tiles import FRAGMENT
from workbench.catalog.kernel import Axes, Kernel, Point, Settings
from workbench.catalog.operation import Build
from workbench.catalog.parameters import Parameter, swizzle_parameter
from workbench.devices import Device
from workbench.devices.targets import WAVE_LANES
from workbench.launch import Boxes, Launch, TensorMap, workspace
from workbench.launch.tensor_map import STRIDE_ALIGNMENT
from workbench.ops import MulMat, Problem
from workbench.paths import KERNELS as SOURCES

TUNED = fitting.tuned("gemm")
CONVERT_THREADS, CONVERT_TURN_VALUES, MOST_HELD_TURNS = 512, 4096, 4
MOST_BOX_ROWS, MOST_WGMMA_SUMS = 256, 128 * 256
SMALLER_BATCHES = 256, 128, 64
LEAST_SPLIT_DEPTH = 2048  # with less of k each, workgroups lose more by adding up than a larger tile gains


def waves_m(point: Point) -> int | None:
    """Waves along m, so that each has whole fragments and reads the fewest of them from LDS."""
    if point.wgmma:
        return point.tile_m // FRAGMENT
    counts = [1 << power for power in reversed(range(point.waves.bit_length()))]
    shares = {count: (point.tile_m / count, point.tile_n * count / point.waves) for count in counts}
    whole = [count for count in counts if not any(size % FRAGMENT for size in shares[count])]
    return min(whole, key=lambda count: sum(shares[count]), default=None)


def wgmma_layout(type: str) -> Settings:
    """Rows of 128 bytes, swizzled in runs of 16."""
    return {"tile_k": 128 // VALUE_BYTES[type], "pad": 0, "swizzle": "b3m2s3" if type == "f32" else "b3m3s3"}


def wgmma_rules(point: Point) -> Iterator[str]:
    if point.target.name != tiles.WGMMA_TARGET:
        yield f"wgmma is for {tiles.WGMMA_TARGET}"
    if point.type == "f32" and not point.tma:
        yield "wgmma takes f32 only with tma, which rounds it"
    if not (layout := wgmma_layout(point.type)).items() <= point.settings.items():
        yield "wgmma reads one layout: tile_k {tile_k}, pad {pad} and swizzle {swizzle}".format(**layout)
    if point.buffers < 3:
        yield "wgmma needs 3 buffers or more: two in use, and one being filled"
    if point.tile_m % 64 or point.waves * FRAGMENT % point.tile_m:
        yield "wgmma gives each wave 16 rows, in groups of four waves"
    if point.tile_n * point.tile_m / (point.waves * FRAGMENT) not in (64, 128, 256):
        yield "wgmma gives each wave 64, 128 or 256 columns"
    if point.tile_m * point.tile_n > MOST_WGMMA_SUMS:
        yield f"wgmma's sums must fit the registers: at most {MOST_WGMMA_SUMS} in a tile"


def has_aligned_rows(problem: Problem) -> bool:
    """As tensor copies need them. The batches' strides are multiples of the rows'."""
    assert isinstance(problem, MulMat)
    return not any(values * VALUE_BYTES[problem.type] % STRIDE_ALIGNMENT for values in (problem.k, problem.k_v))


def tma_rules(point: Point) -> Iterator[str]:
    if not point.wgmma:
        yield "tma feeds wgmma alone"
    if point.type != "f32" and not point.preconvert:
        yield "tma cannot narrow the activations: it needs preconvert"
    if not has_aligned_rows(point.problem):
        yield f"tma needs rows of a multiple of {STRIDE_ALIGNMENT} bytes"
    if max(point.tile_m, point.tile_n) > MOST_BOX_ROWS or point.waves * WAVE_LANES == rules.MOST_THREADS:
        yield f"tma copies at most {MOST_BOX_ROWS} rows, and needs room for a wave of its own"


def constraints(point: Point) -> Iterator[str]:
    yield from rules.workgroup(point)
    yield from tiles.whole_fragments(point, "tile_m", "tile_n", "tile_k")
    yield from rules.powers_of_two(point, "tile_k")
    if point.preconvert and point.type == "f32":
        yield "f32 weights need no conversion of the activations"
    if point.cu_mode and not point.target.is_amd:
        yield "CU mode is RDNA's"
    if point.wgmma:
        yield from wgmma_rules(point)
    if point.tma:
        yield from tma_rules(point)
    if waves_m(point) is None:
        yield f"a {point.tile_m} x {point.tile_n} tile does not give each of {point.waves} waves whole fragments"
    yield from floats.layout_rules(point, (point.tile_m, point.tile_k), (point.tile_n, point.tile_k))
    yield from rules.lane_sums(point.tile_m * point.tile_n // (point.waves * WAVE_LANES))
    yield from rules.grid(point, tiles.grid(point))


def is_paired(point: Point) -> bool:
    """Whether the two workgroups of a tile add up through each other's LDS, and not through global memory.

    The smallest tile has little to add up, and measures slower in pairs.
    """
    return point.tma and point.split_k == 2 and point.tile_m * point.tile_n > 64 * 64


def build(point: Point) -> Build:
    defines = {**floats.row_defines(point, point.tile_k), "WAVES_M": waves_m(point) or 1, "PAIRED": is_paired(point)}
    return tiles.build(point, defines, flags=["-mcumode"] * point.cu_mode)


def conversion(point: Point, activations: np.ndarray, converted: np.ndarray, inverses: np.ndarray | None) -> Launch:
    assert isinstance(point.problem, MulMat)
    defines = {
        **floats.row_defines(point, 1),
        "HELD_TURNS": min(ceil_div(point.k, CONVERT_TURN_VALUES), MOST_HELD_TURNS),
    }
    code = point.kernel("convert_rows", defines, source=SOURCES / "convert_rows.hip")
    arguments = activations, converted, inverses, shape_of(point.problem)
    return Launch(code, (point.n, point.batches), CONVERT_THREADS, arguments, overlaps_previous=True)


def tensor_maps(
    point: Point, weights: np.ndarray, activations: np.ndarray, strides: Sequence[int]
) -> tuple[TensorMap, TensorMap]:
    """`strides` are the activations'."""
    type, (inner, outer) = "tf32" if point.type == "f32" else point.type, point.batch_shape
    return (
        TensorMap(weights, Boxes(type, (point.k, point.m, *point.bs), tuple(point.weight_strides), point.tile_m)),
        TensorMap(activations, Boxes(type, (point.k, point.n, inner, outer), tuple(strides), point.tile_n)),
    )


def launch(point: Point, weights: np.ndarray, activations: np.ndarray, output: np.ndarray) -> list[Launch]:
    problem, launches, inverses = point.problem, [], None
    assert isinstance(problem, MulMat)
    strides: Sequence[int] = problem.activation_strides
    if point.preconvert:
        converted = workspace((*problem.batch_shape[::-1], point.n, point.k), np.uint16)
        inverses = workspace((point.batches, point.n), np.float32) if point.type == "f16" else None
        launches.append(conversion(point, activations, converted, inverses))
        activations, strides = converted, converted.strides[2::-1]

    operands = tensor_maps(point, weights, activations, strides) if point.tma else (weights, activations)
    partials = (None, None) if is_paired(point) else tiles.partials(point, point.tile_m * point.tile_n)
    args = [*operands, inverses, output, *partials, shape_of(problem, strides)]
    code = lds.compiled(point, "gemm", build(point))
    return [*launches, tiles.launch(point, code, tiles.grid(point), args, loaders=int(point.tma))]


def tma_defaults(problem: Problem, device: Device) -> Settings:
    """An SM holds one workgroup. Where that would leave half of them idle, a smaller batch's smaller tile serves."""
    for n in (problem.n, *(each for each in SMALLER_BATCHES if each < problem.n)):
        tuned = TUNED(replace(problem, n=n), device)
        count, split_k = fitting.tile_count(tuned, problem), int(tuned["split_k"])
        if count * split_k > device.compute_units or problem.k < split_k * LEAST_SPLIT_DEPTH:
            split_k = 1
        if 2 * count * split_k > device.compute_units:
            return {**tuned, "split_k": split_k}
    return fitting.with_useful_split({**tuned, "split_k": 1}, problem, device)


def defaults_without_tma(problem: Problem, device: Device) -> Settings:
    if device.target.is_amd:
        return fitting.with_useful_split(TUNED(problem, device), problem, device)
    step, is_narrow = 128 // VALUE_BYTES[problem.type], problem.type != "f32"
    settings: Settings = {"tile_m": 128, "tile_n": 128, "waves": 8, "tile_k": step, "preconvert": is_narrow}
    if problem.n <= 64:
        settings = {**settings, "tile_n": 64, "tile_k": 2 * step, "buffers": 4, "split_k": 4}
    elif is_narrow:
        settings = {**settings, **wgmma_layout(problem.type), "wgmma": True, "buffers": 6, "split_k": 1}
    else:
        settings = {**settings, "waves": 4, "buffers": 3, "split_k": 2}
    settings = fitting.with_useful_split(settings, problem, device)
    if fitting.is_tuned(device.target):
        return settings
    # Those were tuned on an H100. NVIDIA's other chips have no wgmma, and less LDS.
    return {**settings, "wgmma": False, "waves": 8, "tile_k": step, "buffers": 2}


def defaults(problem: Problem, device: Device) -> Settings:
    return adapt(problem, device, {})


def adapt(problem: Problem, device: Device, given: Settings) -> Settings:
    sizes = "buffers", "waves", "tile_k", "tile_m", "tile_n"
    layout = {**wgmma_layout(problem.type), "tile_n": 128} if given.get("wgmma") else {}
    starts: list[tuple[Settings, Sequence[str]]] = [
        ({**defaults_without_tma(problem, device), **layout}, ("wgmma", *sizes))
    ]
    if device.target.name == tiles.WGMMA_TARGET and has_aligned_rows(problem) and given.get("tma", True):
        starts.insert(0, (tma_defaults(problem, device), sizes))
    return fitting.first_valid(GEMM, problem, device, starts, given, build)


def space(problem: Problem, device: Device) -> list[Axes]:
    """Tiles, layouts and the remaining choices in turn, each around the default."""
    depths = [bytes // VALUE_BYTES[problem.type] for bytes in (64, 128)]
    plain: Axes = {"wgmma": (False,)}
    conversions = (False,) if problem.type == "f32" else (False, True)
    modes = (False, True) if device.target.is_amd else (False,)
    return [
        {**plain, "tile_m": (64, 128, 256), "tile_n": (64, 128), "tile_k": depths, "waves": (4, 8), "buffers": (1, 2)},
        {**plain, "pad": (0, 16, 32), "swizzle": ("none", "b3m3s3", "b2m3s3")},
        {"split_k": (1, 2, 4), "preconvert": conversions, "cu_mode": modes},
    ]


GEMM: Kernel = Kernel(
    name="gemm",
    summary="Float weights times a large batch, which ggml leaves to rocBLAS",
    source=SOURCES / "gemm.hip",
    op=MulMat,
    types=floats.TYPES,
    shape={**LLAMA_3_8B, "n": 512},
    check_shapes=lambda type: [
        {"m": 290, "n": 261, "k": 171},
        {"m": 270, "n": 140, "k": 296, "nr": (2, 1)},
        {"m": 520, "n": 1300, "k": 40},  # a whole band of columns, and a ragged one
    ],
    parameters=[
        Parameter("tile_m", (64, 128, 256), "rows of weights per workgroup"),
        Parameter("tile_n", (16, 32, 64, 128, 256), "columns of activations per workgroup"),
        Parameter("tile_k", (16, 32, 64, 128), "values of k per step"),
        Parameter("waves", (2, 4, 8, 16), "waves per workgroup"),
        Parameter("buffers", (1, 2, 3, 4, 6), "copies of the tiles in LDS; more than 2 helps only NVIDIA's copies"),
        tiles.SPLIT_K,
        tiles.PAD,
        swizzle_parameter(floats.SWIZZLES),
        Parameter("preconvert", (False, True), "round the activations in a launch of their own, or else in every tile"),
        Parameter("cu_mode", (False, True), "keep a workgroup on one CU, or else spread it over a WGP"),
        Parameter("wgmma", (False, True), "on an H100, multiply by warpgroups straight from LDS"),
        Parameter("tma", (False, True), "with wgmma, one more wave has the copy engine load the tiles"),
    ],
    constraints=constraints,
    defaults=defaults,
    adapt=adapt,
    space=space,
    tolerance=floats.product_precision,
    launch=launch,
)

KERNELS = (GEMM,)
