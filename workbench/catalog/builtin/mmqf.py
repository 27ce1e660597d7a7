"""mmqf and mmqf_ids: quantized weights, decoded to f16 in registers, times f16 activations."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from workbench import devices
from workbench.binary import KernelCode
from workbench.catalog.builtin import decoders, error_limits, fitting, lds, mmqf_tiles, routing, rules, tiles
from workbench.catalog.builtin.mmqf_tiles import PIECE_BYTES
from workbench.catalog.builtin.shape import LLAMA_3_8B, QWEN3_30B_A3B, ceil_div, divisor, pack_shape, shape_of
from workbench.catalog.builtin.tiles import FRAGMENT
from workbench.catalog.kernel import Axes, Kernel, Point, Settings
from workbench.catalog.operation import Build, Precision
from workbench.catalog.parameters import Parameter
from workbench.devices import Device, Target
from workbench.devices.targets import WAVE_LANES
from workbench.launch import Boxes, Launch, TensorMap, workspace
from workbench.launch.tensor_map import MAP_BYTES, MOST_BOX_SIDE, STRIDE_ALIGNMENT, VALUE_BYTES
from workbench.ops import MulMat, MulMatId, Problem
from workbench.paths import KERNELS as SOURCES

TUNED = fitting.tuned("mmqf")
TILING_THREAD_VALUES = 8
SM_REGISTERS = 65536
WGMMA_OTHER_REGISTERS = 32  # beside its sums. With fewer, the compiler gives up


def has_bulk_copy(target: Target) -> bool:
    return not target.is_amd and int(target.name.removeprefix("sm_")) >= 90


def lanes_per_row(point: Point) -> int:
    """The matrix unit's `k_groups`."""
    return {"NVIDIA": 4, "RDNA4": 2}.get(point.target.generation, 1)


def activation_tile_bytes(point: Point) -> int:
    return point.tile_n * (2 * point.tile_k + point.pad)


def tile_sums(point: Point) -> int:
    return point.tile_m * max(point.tile_n, FRAGMENT)


def wgmma_rules(point: Point) -> Iterator[str]:
    if point.target.name != tiles.WGMMA_TARGET:
        yield f"wgmma is for {tiles.WGMMA_TARGET}"
    yield from rules.one_of(point, "tile_n", (16, 32, 64, 128))
    if point.pad:
        yield "wgmma reads a layout of its own, which has no pad"
    if point.waves % (tiles.WARPGROUP_WAVES * point.teams):
        yield f"wgmma needs teams of a multiple of {tiles.WARPGROUP_WAVES} waves"
    registers = SM_REGISTERS // (point.resident * (point.waves + point.loaders) * WAVE_LANES) // 8 * 8
    if registers < (least := point.tile_n // 2 + WGMMA_OTHER_REGISTERS):
        yield f"one wgmma takes {least} registers, and {point.resident} resident workgroups leave a lane {registers}"


def constraints(point: Point) -> Iterator[str]:
    yield from rules.workgroup(point)
    yield from tiles.whole_fragments(point, "tile_m")
    if point.tile_n != FRAGMENT // 2 or point.target.is_amd:  # mma.sync alone takes half a fragment
        yield from tiles.whole_fragments(point, "tile_n")
    if point.wgmma:
        yield from wgmma_rules(point)
    if point.loaders and not has_bulk_copy(point.target):
        yield f"loaders start bulk copies, which {point.target} does not have"
    if point.loaders not in (0, 1, 2, 4) or (point.waves + point.loaders) * WAVE_LANES > rules.MOST_THREADS:
        yield f"loaders must be 0, 1, 2 or 4, in a workgroup of at most {rules.MOST_THREADS // WAVE_LANES} waves"
    yield from rules.powers_of_two(point, "tile_k", "teams")
    yield from rules.one_of(point, "vdr", (8, 16, 32))
    if point.buffers < 2:
        yield "one buffer is filled while another is read, so there must be at least 2"
    if point.teams > point.waves or point.tile_m * point.teams % (point.waves * FRAGMENT):
        yield f"{point.waves} waves in {point.teams} teams cannot share {point.tile_m} rows in whole fragments"
    if point.tile_k < (least := max(point.format.block_values, point.teams * lanes_per_row(point) * 4 * point.vdr)):
        yield f"tile_k must be at least {least}: a whole block, and a slice for each lane of each team"
    if point.pad % PIECE_BYTES:
        yield f"pad must be a multiple of {PIECE_BYTES} bytes, which activations are copied at a time"
    yield from rules.lane_sums(tile_sums(point) * point.teams // (point.waves * WAVE_LANES))
    if point.prefetch and isinstance(point.problem, MulMatId):
        yield "experts cannot be prefetched, since they are not known so early"
    yield from decoders.prefetch_rules(point)
    yield from decoders.residency_rules(point)
    yield from decoders.decoding_rules(point, 4 * point.vdr)
    yield from rules.grid(point, tiles.grid(point))


def scaled_values(point: Point) -> int:
    """Of a column's activations, in a block under one scale."""
    return max(2048 if point.tile_n < 64 or isinstance(point.problem, MulMatId) else 4096, point.tile_k)


def scaled_blocks(point: Point) -> int:
    return ceil_div(point.k, scaled_values(point))


def build(point: Point) -> Build:
    derived = {"RAGGED_K": point.k % point.tile_k != 0, "EXPERTS": isinstance(point.problem, MulMatId)}
    return tiles.build(point, {**decoders.defines(point), **derived}, decoders.headers(point.type))


def tiling(point: Point, product: KernelCode, workgroups: int, batches: int, *arguments: np.ndarray | bytes) -> Launch:
    """The first launch, with so many workgroups for each block of k."""
    code, threads = product.code.kernel("tile_activations"), scaled_values(point) // TILING_THREAD_VALUES
    return Launch(code, (workgroups, scaled_blocks(point), batches), threads, arguments, overlaps_previous=True)


def tiled_activations(point: Point, batches: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """What it writes: the tiles, and the inverses of their scales."""
    counts = batches, ceil_div(columns, point.tile_n), ceil_div(point.k, point.tile_k)
    tiled = workspace((*counts, activation_tile_bytes(point)), np.uint8)
    return tiled, workspace((batches, scaled_blocks(point), columns), np.float32)


def weight_map(point: Point, weights: np.ndarray, batches: Sequence[int], strides: Sequence[int]) -> TensorMap | None:
    """packed_rows.h's boxes, if the copy engine can take them."""
    word, pitch = VALUE_BYTES["raw"], mmqf_tiles.pitch(point.type, point.tile_k)
    is_aligned = not any(stride % STRIDE_ALIGNMENT for stride in strides)
    if not has_bulk_copy(point.target) or not is_aligned or max(pitch // word, point.tile_m) > MOST_BOX_SIDE:
        return None
    sizes = ceil_div(point.format.row_bytes(point.k), word), point.m, batches[0], batches[1]
    return TensorMap(weights, Boxes("raw", sizes, tuple(strides), point.tile_m, pitch))


def product(
    point: Point, kernel: KernelCode, operands: list[np.ndarray], shape: bytes, map: TensorMap | None
) -> Launch:
    grid, partials = tiles.grid(point), tiles.partials(point, tile_sums(point))
    args = [*operands, *partials, shape, np.uint32(map is not None), map or bytes(MAP_BYTES)]
    # A launch that overlaps the one before would pack two workgroups onto each idle SM, and take twice as long.
    spread = has_bulk_copy(point.target) and prod(grid) <= point.device.compute_units
    return tiles.launch(point, kernel, grid, args, spread, point.loaders)


def launch(point: Point, weights: np.ndarray, activations: np.ndarray, output: np.ndarray) -> list[Launch]:
    assert isinstance(point.problem, MulMat)
    kernel, shape = lds.compiled(point, "mmqf", build(point)), shape_of(point.problem)
    tiled = tiled_activations(point, point.batches, point.n)
    prefetchers = ceil_div(point.m, point.tile_m) * point.split_k if point.prefetch else 0
    workgroups = point.n + ceil_div(prefetchers, scaled_blocks(point))
    return [
        tiling(point, kernel, workgroups, point.batches, weights, activations, *tiled, shape),
        product(
            point, kernel, [weights, *tiled, output], shape, weight_map(point, weights, point.bs, point.weight_strides)
        ),
    ]


def launch_ids(
    point: Point, weights: np.ndarray, activations: np.ndarray, ids: np.ndarray, output: np.ndarray
) -> list[Launch]:
    kernel, routed = lds.compiled(point, "mmqf_ids", build(point)), routing.route(point, ids, point.tile_n)
    strides, places = (weights.shape[-1], weights[0].nbytes, weights.nbytes), len(routed.pairs)
    shape = pack_shape(point.m, places, point.k, strides, (4 * point.k, 0, 0))
    tiled, pairs_per_column = tiled_activations(point, 1, places), divisor(point.n_used if point.b else 1)
    return [
        routed.launch,
        tiling(point, kernel, ids.size, 1, activations, routed.places, *tiled, shape, pairs_per_column),
        product(
            point,
            kernel,
            [weights, *tiled, routed.pairs, routed.tiles, output],
            shape,
            weight_map(point, weights, (point.n_mats, 1), strides),
        ),
    ]


def precision(point: Point) -> Precision:
    """A weight and its scale are each rounded to f16. A minimum is too, and cancels much of what it is taken from."""
    roundings = 1 + decoders.term_power(point.type) * (2 if point.type in decoders.WITH_MINIMUM else 1)
    sums = error_limits.dot_product_sum(tiles.longest_chain(point, point.teams), point.target)
    return Precision(error_limits.limit(point, error_limits.roundings(roundings, "f16") + sums), "scaled_f16")


def defaults(kernel: Kernel, problem: Problem, device: Device) -> Settings:
    """NVIDIA's were tuned on an H100. Its other chips take RDNA4's, with fewer rows where LDS is short."""
    is_tuned, is_h100 = fitting.is_tuned(device.target), device.target.name == fitting.TUNED_NVIDIA_TARGET
    if is_h100 and isinstance(problem, MulMatId):
        tuned = fitting.with_useful_split(mmqf_tiles.for_experts(problem), problem, device)
    else:
        tuned = TUNED(fitting.for_one_expert(problem), device if is_tuned else devices.get("RDNA4"))
        tuned = fitting.with_useful_split(tuned, problem, device)
        tuned = mmqf_tiles.for_shape(tuned, problem, device) if is_h100 else tuned
    settings = {**tuned, "vdr": decoders.fitting_vdr(int(tuned["vdr"]), problem.k)}
    if is_tuned:
        return settings
    return fitting.nearest_valid(kernel, problem, device, settings, {}, ("tile_m", "waves"), build)


def adapt(kernel: Kernel, problem: Problem, device: Device, given: Settings) -> Settings:
    movable = (
        "teams",
        "vdr",
        "buffers",
        "waves",
        "tile_k",
        *(() if device.target.is_amd else ("wgmma", "pad", "tile_m", "resident")),
    )
    return fitting.nearest_valid(kernel, problem, device, defaults(kernel, problem, device), given, movable, build)


def space(problem: Problem, device: Device) -> list[Axes]:
    """Layouts, tiles and the remaining choices in turn, each around the default."""
    loaders = (0, 2, 4) if has_bulk_copy(device.target) else (0,)
    return [
        {"pad": (0, 16, 32, 64), "wgmma": (False,)},
        {"tile_m": (32, 64, 128), "waves": (4, 8), "split_k": (1, 2, 4)},
        {"vdr": (8, 16), "buffers": (2, 3), "loaders": loaders},
    ]


MMQF: Kernel = Kernel(
    name="mmqf",
    summary="Quantized weights, decoded to f16 in registers, times a batch: mmq's rival from a few columns up",
    source=SOURCES / "mmqf.hip",
    op=MulMat,
    types=decoders.TYPES,
    shape={**LLAMA_3_8B, "n": 16},
    check_shapes=lambda type: [
        {"m": 150, "n": 13, "k": decoders.ragged_k(type, 2200), "bs": (1, 2), "nr": (2, 1), "per": (0, 2, 1, 3)},
    ],
    parameters=[
        Parameter("tile_m", (32, 64, 128, 256), "rows of weights per workgroup"),
        Parameter("tile_n", (8, 16, 32, 64, 128), "columns of activations per workgroup"),
        Parameter("tile_k", (256, 512, 1024, 2048), "values of k per step"),
        Parameter("waves", (2, 4, 8, 16), "waves per workgroup"),
        Parameter("teams", (1, 2, 4, 8), "teams of waves that share a step's k"),
        Parameter("loaders", (0, 1, 2, 4), "further waves that only start bulk copies, on Hopper"),
        tiles.SPLIT_K,
        Parameter("vdr", (8, 16, 32), "words, of four consecutive weights each, that a lane decodes at a time"),
        Parameter("buffers", (2, 3, 4, 6), "copies of the tiles in LDS; more than 2 helps only NVIDIA's copies"),
        tiles.PAD,
        decoders.PREFETCH,
        decoders.RESIDENT,
        Parameter("wgmma", (False, True), "on an H100, multiply by warpgroups, which read the activations once"),
    ],
    constraints=constraints,
    defaults=lambda *arguments: defaults(MMQF, *arguments),
    adapt=lambda *arguments: adapt(MMQF, *arguments),
    space=space,
    tolerance=precision,
    launch=launch,
)

MMQF_IDS: Kernel = replace(
    MMQF,
    name="mmqf_ids",
    summary="mmqf through a mixture of experts",
    op=MulMatId,
    shape={**QWEN3_30B_A3B, "n": 64},
    check_shapes=lambda type: [
        {"m": 150, "n": 37, "k": decoders.ragged_k(type, k), "n_mats": 8, "n_used": 2, "b": shared}
        for k, shared in ((600, False), (2200, True))
    ],
    sampled_workgroups=48,
    defaults=lambda *arguments: defaults(MMQF_IDS, *arguments),
    adapt=lambda *arguments: adapt(MMQF_IDS, *arguments),
    launch=launch_ids,
)

KERNELS = (MMQF, MMQF_IDS)
