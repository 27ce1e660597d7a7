"""mmvq and mmvq_ids: quantized weights times a few columns, dense or through a mixture of experts."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from workbench.catalog.builtin import decoders, fitting, quantize, rules
from workbench.catalog.builtin.shape import LLAMA_3_8B, QWEN3_30B_A3B, ceil_div, shape_of
from workbench.catalog.kernel import Axes, Kernel, Point, Settings
from workbench.catalog.operation import Build
from workbench.catalog.parameters import Parameter
from workbench.devices import Device
from workbench.devices.targets import WAVE_LANES
from workbench.launch import Launch
from workbench.ops import MulMat, MulMatId, Problem
from workbench.paths import KERNELS as SOURCES

TUNED = fitting.tuned("mmvq")
MOST_COLUMNS = 8
VDRS = (2, 4, 8, 16, 32)
REDUCTIONS = ("dpp", "ds_swizzle", "ds_bpermute")


def columns(problem: Problem) -> int:
    """Per workgroup. A larger batch takes several passes over the weights, as evenly as it can."""
    return 1 if isinstance(problem, MulMatId) else ceil_div(problem.n, ceil_div(problem.n, MOST_COLUMNS))


def lane_runs(point: Point) -> int:
    return max(point.vdr // 4, 1)


def grid(point: Point) -> tuple[int, int, int]:
    row_tiles = ceil_div(point.m, point.rows * point.waves // point.split_k)
    if isinstance(point.problem, MulMatId):
        return row_tiles, point.n * point.n_used, 1
    return row_tiles, ceil_div(point.n, columns(point.problem)), point.batches


def constraints(point: Point) -> Iterator[str]:
    yield from rules.one_of(point, "vdr", VDRS)
    yield from rules.one_of(point, "rows", (1, 2, 4, 8, 16))
    if point.waves * WAVE_LANES > rules.MOST_THREADS:
        yield f"a workgroup has at most {rules.MOST_THREADS // WAVE_LANES} waves"
    if point.waves % point.split_k:
        yield f"{point.waves} waves cannot form teams of split_k={point.split_k}"
    if point.chains > (dots := min(point.vdr, decoders.scale_values(point.type) // 4)):
        yield f"at vdr={point.vdr} one scale of {point.type} covers {dots} dot4s, too few for {point.chains} chains"
    if (words := point.rows * point.vdr) >= rules.MOST_LANE_VALUES:
        yield f"a lane would hold {words} registers of decoded weights, and has {rules.MOST_LANE_VALUES}"
    yield from decoders.prefetch_rules(point)
    yield from decoders.decoding_rules(point, 4 * point.vdr)
    yield from decoders.residency_rules(point)
    yield from rules.grid(point, grid(point))


def build(point: Point) -> Build:
    derived = {"COLUMNS": columns(point.problem), "EXPERTS": isinstance(point.problem, MulMatId)}
    defines = {**point.defines, **decoders.defines(point), **derived}
    return Build(point.declaration.source, defines, decoders.headers(point.type), ())


def product(point: Point, name: str, *args: np.ndarray | bytes) -> Launch:
    code = point.kernel(name, build(point).defines, headers=decoders.headers(point.type))
    return Launch(code, grid(point), point.waves * WAVE_LANES, args, overlaps_previous=True)


def launch(point: Point, weights: np.ndarray, activations: np.ndarray, output: np.ndarray) -> list[Launch]:
    assert isinstance(point.problem, MulMat)
    x = quantize.for_mmvq(point, activations, lane_runs(point))
    return [x.launch, product(point, "mmvq", weights, x.buffer, output, shape_of(point.problem, x.strides))]


def launch_ids(
    point: Point, weights: np.ndarray, activations: np.ndarray, ids: np.ndarray, output: np.ndarray
) -> list[Launch]:
    x = quantize.for_mmvq(point, activations, lane_runs(point))
    return [
        x.launch,
        product(point, "mmvq_ids", weights, x.buffer, ids, output, *quantize.expert_shape(point, weights, x)),
    ]


def defaults(problem: Problem, device: Device) -> Settings:
    """Tuned for long rows. Short ones get no more of k per step than they have."""
    tuned = TUNED(replace(problem, n=columns(problem)), device)
    vdr, split_k = decoders.fitting_vdr(int(tuned["vdr"]), problem.k), int(tuned["split_k"])
    while split_k > 1 and problem.k < split_k * WAVE_LANES * 4 * vdr:
        split_k //= 2
    while vdr > 8 and problem.k < WAVE_LANES * 4 * vdr:
        vdr //= 2
    if isinstance(problem, MulMatId):
        # A wave waits for its expert's number before it can load anything, and must have enough to load after that.
        rows = max(int(tuned["rows"]), 2)
        tuned = {**tuned, "rows": rows, "prefetch": 0}
    return {**tuned, "vdr": vdr, "split_k": split_k}


def adapt(kernel: Kernel, problem: Problem, device: Device, given: Settings) -> Settings:
    movable = "split_k", "waves", "rows", "resident", "vdr"
    return fitting.nearest_valid(kernel, problem, device, defaults(problem, device), given, movable)


def space(problem: Problem, device: Device) -> list[Axes]:
    """The shape of a step, then the variants that keep it, each around the default."""
    spaces: list[Axes] = [
        {"rows": (1, 2, 4, 8), "vdr": (4, 8, 16), "waves": (4,), "split_k": (1, 4)},
        {"waves": (1, 2, 4, 8), "split_k": (1,)},
        {"vdr": VDRS, "chains": (1, 2), "decoder": decoders.DECODER.values[: 1 + (problem.type == decoders.FP3)]},
        {"reduction": REDUCTIONS, "dot": ("dot4", "scalar")},
    ]
    return spaces if device.target.is_amd else [*spaces, {"prefetch": (0, 1, 2)}]


MMVQ: Kernel = Kernel(
    name="mmvq",
    summary="Quantized weights times 1 to 8 columns, on dot4",
    source=SOURCES / "mmvq.hip",
    op=MulMat,
    types=decoders.TYPES,
    shape={**LLAMA_3_8B, "n": 1},
    check_shapes=lambda type: [
        {"m": 75, "n": 3, "k": decoders.ragged_k(type, 8700)},
        {"m": 19, "n": 5, "k": decoders.ragged_k(type, 8200), "bs": (1, 2), "nr": (2, 1), "per": (0, 2, 1, 3)},
        *({"m": 19, "n": n, "k": decoders.ragged_k(type, 2300)} for n in (1, 2, 4, 6, 7, 8)),  # a build for each
    ],
    parameters=[
        Parameter("waves", (1, 2, 4, 8, 16), "waves per workgroup"),
        Parameter("rows", (1, 2, 4, 8), "rows of weights per wave"),
        Parameter("vdr", VDRS, "dot4s, of four weights each, that a lane does per row, column and step"),
        Parameter("split_k", (1, 2, 4, 8), "waves that share their rows and split k"),
        Parameter("chains", (1, 2, 4), "independent chains of dot4 under one scale"),
        Parameter("reduction", REDUCTIONS, "how sums cross lanes"),
        Parameter("butterfly", ("descending", "ascending"), "lanes are summed at distances 16 to 1, or 1 to 16"),
        Parameter("dot", ("dot4", "scalar"), "the instruction, or its stand-in of four multiply-adds"),
        decoders.DECODER,
        decoders.PREFETCH,
        decoders.RESIDENT,
    ],
    constraints=constraints,
    defaults=defaults,
    adapt=lambda *arguments: adapt(MMVQ, *arguments),
    space=space,
    tolerance=quantize.product_precision,
    launch=launch,
)

MMVQ_IDS: Kernel = replace(
    MMVQ,
    name="mmvq_ids",
    summary="mmvq through a mixture of experts",
    op=MulMatId,
    shape=QWEN3_30B_A3B,
    check_shapes=lambda type: [
        {"m": 43, "n": 3, "k": decoders.ragged_k(type, 2300), "n_mats": 6, "n_used": 3, "b": shared}
        for shared in (False, True)
    ],
    adapt=lambda *arguments: adapt(MMVQ_IDS, *arguments),
    launch=launch_ids,
)

KERNELS = (MMVQ, MMVQ_IDS)
