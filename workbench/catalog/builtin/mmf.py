"""mmf and mmf_ids: float weights times a small batch, dense or through a mixture of experts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from workbench.catalog.builtin import fitting, floats, lds, routing, rules, tiles
from workbench.catalog.builtin.floats import VALUE_BYTES
from workbench.catalog.builtin.shape import LLAMA_3_8B, QWEN3_30B_A3B, ceil_div, divisor, pack_shape, shape_of
from workbench.catalog.builtin.tiles import FRAGMENT
from workbench.catalog.kernel import Axes, Kernel, Point, Settings
from workbench.catalog.operation import Build
from workbench.catalog.parameters import Parameter, swizzle_parameter
from workbench.devices import Device
from workbench.devices.targets import WAVE_LANES
from workbench.launch import Launch
from workbench.ops import MulMat, MulMatId, Problem
from workbench.paths import KERNELS as SOURCES

TUNED = fitting.tuned("mmf")
TUNED_IDS = fitting.tuned("mmf_ids")


def teams(point: Point) -> int:
    """Groups of waves that share out a tile's k: those left when each wave of a team has 32 rows or more."""
    team_waves = 1
    while team_waves < point.waves and point.tile_m // team_waves >= 64 and point.tile_m // team_waves % 32 == 0:
        team_waves *= 2
    return min(point.waves // team_waves, point.tile_k // point.k_step)


def constraints(point: Point) -> Iterator[str]:
    yield from rules.workgroup(point)
    yield from tiles.whole_fragments(point, "tile_m", "tile_n")
    yield from rules.powers_of_two(point, "tile_k")
    yield from rules.one_of(point, "k_step", (16, 32))
    yield from rules.one_of(point, "load_bytes", (4, 8, 16))
    yield from rules.one_of(point, "lds_load_bytes", (4, 8, 16))
    if point.tile_k < point.k_step:
        yield f"tile_k must hold a whole k_step of {point.k_step}"
    if point.sums == "f16" and point.type != "f16":
        yield f"f16 sums need f16 weights, not {point.type}"
    if point.tile_m % (point.waves // teams(point) * FRAGMENT):
        yield f"a {point.tile_m} x {point.tile_k} tile does not give each of {point.waves} waves whole fragments"
    yield from floats.layout_rules(point, (point.tile_n, point.tile_k), (point.tile_m, point.tile_k))
    threads = point.waves * WAVE_LANES
    yield from rules.lane_sums(point.tile_m * point.tile_n * teams(point) // threads)
    step_bytes = point.tile_k * (point.tile_m * VALUE_BYTES[point.type] + point.tile_n * 4)
    if (loads := step_bytes // threads // 4) >= rules.MOST_LANE_VALUES:
        yield f"a lane would have {loads} registers of loads in flight, and has {rules.MOST_LANE_VALUES}"
    yield from rules.grid(point, tiles.grid(point))


def build(point: Point) -> Build:
    derived = {"TEAMS": teams(point), "EXPERTS": isinstance(point.problem, MulMatId)}
    return tiles.build(point, {**floats.row_defines(point, point.tile_k), **derived})


def product(point: Point, name: str, operands: Sequence[np.ndarray], *rest: np.ndarray | bytes) -> Launch:
    args = [*operands, *tiles.partials(point, point.tile_m * point.tile_n), *rest]
    return tiles.launch(point, lds.compiled(point, name, build(point)), tiles.grid(point), args)


def launch(point: Point, weights: np.ndarray, activations: np.ndarray, output: np.ndarray) -> Launch:
    assert isinstance(point.problem, MulMat)
    return product(point, "mmf", (weights, activations, output), shape_of(point.problem))


def launch_ids(
    point: Point, weights: np.ndarray, activations: np.ndarray, ids: np.ndarray, output: np.ndarray
) -> list[Launch]:
    routed = routing.route(point, ids, point.tile_n)
    row_bytes = point.k * VALUE_BYTES[point.type]
    shape = pack_shape(point.m, ids.size, point.k, (row_bytes, point.m * row_bytes, 0), (point.k * 4, 0, 0))
    sharing = divisor(point.n_used if point.b else 1)
    operands = weights, activations, output
    return [routed.launch, product(point, "mmf_ids", operands, routed.pairs, routed.tiles, shape, sharing)]


def adapt(kernel: Kernel, problem: Problem, device: Device, given: Settings) -> Settings:
    movable = "waves", "k_step", "tile_k", "tile_m", "tile_n"
    return fitting.nearest_valid(kernel, problem, device, kernel.defaults(problem, device), given, movable, build)


def space(problem: Problem, device: Device) -> list[Axes]:
    """Layouts, tiles and the remaining choices in turn, each around the default."""
    wide = min(64, ceil_div(problem.n, FRAGMENT) * FRAGMENT)
    depths = [bytes // VALUE_BYTES[problem.type] for bytes in (128, 256, 512)]
    return [
        {"pad": (0, 8, 16, 32, 48, 64), "swizzle": ("none", "b3m3s3", "b2m4s2", "b3m3s4")},
        {"tile_m": (32, 64, 128), "tile_k": depths, "waves": (4, 8), "split_k": (1, 4), "tile_n": (wide,)},
        {"stage_weights": (True, False), "k_step": (16, 32), "waves": (2, 4, 8)},
        {"load_bytes": (4, 8, 16), "lds_load_bytes": (4, 8, 16)},
        {"tile_n": (16, 32, 64), "split_k": (1, 2, 4, 8)},
    ]


MMF: Kernel = Kernel(
    name="mmf",
    summary="Float weights times a small batch, on WMMA where there is one",
    source=SOURCES / "mmf.hip",
    op=MulMat,
    types=floats.TYPES,
    shape={**LLAMA_3_8B, "n": 8},
    check_shapes=lambda type: [
        {"m": 150, "n": 19, "k": 1187},
        {"m": 70, "n": 5, "k": 2088, "bs": (1, 2), "nr": (2, 1)},
    ],
    parameters=[
        Parameter("tile_m", (16, 32, 64, 128, 256), "rows of weights per workgroup"),
        Parameter("tile_n", (16, 32, 48, 64), "columns of activations per workgroup"),
        Parameter("tile_k", (32, 64, 128, 256, 512), "values of k per step"),
        Parameter("waves", (1, 2, 4, 8, 16), "waves per workgroup"),
        tiles.SPLIT_K,
        tiles.PAD,
        swizzle_parameter(floats.SWIZZLES),
        Parameter("load_bytes", (4, 8, 16), "bytes per load from memory into a tile", default=16),
        Parameter("lds_load_bytes", (4, 8, 16), "bytes per load from LDS into a fragment", default=16),
        Parameter("stage_weights", (True, False), "weights go through LDS, or else straight to registers"),
        Parameter("k_step", (16, 32), "values of k per fragment; 32 permutes k so that each lane's run is longer"),
        Parameter("sums", ("f32", "f16"), "the type that sums are kept in"),
    ],
    constraints=constraints,
    defaults=lambda problem, device: fitting.with_useful_split(TUNED(problem, device), problem, device),
    adapt=lambda *arguments: adapt(MMF, *arguments),
    space=space,
    tolerance=lambda point: floats.product_precision(point, teams(point)),
    launch=launch,
)

MMF_IDS: Kernel = replace(
    MMF,
    name="mmf_ids",
    summary="mmf through a mixture of experts",
    op=MulMatId,
    shape={**QWEN3_30B_A3B, "n": 32},
    check_shapes=lambda type: [
        {"m": 70, "n": 37, "k": 333, "n_mats": 6, "n_used": 3, "b": shared} for shared in (False, True)
    ],
    defaults=lambda problem, device: fitting.with_useful_split(TUNED_IDS(problem, device), problem, device),
    adapt=lambda *arguments: adapt(MMF_IDS, *arguments),
    launch=launch_ids,
)

KERNELS = (MMF, MMF_IDS)
