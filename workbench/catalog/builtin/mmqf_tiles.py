"""mmqf's tile for a shape, on an H100.

An SM holds one workgroup of a dense product, so a tile that was tuned for one shape leaves SMs idle at a smaller one,
and at a taller one pays for starting and ending a workgroup many times over. An estimate of the time picks the tile.
Experts make many short products, so an SM holds several, of which one starts while the others multiply.
"""

from collections.abc import Iterator
from math import gcd, inf

from workbench import formats
from workbench.catalog.builtin import decoders
from workbench.catalog.builtin.fitting import tile_count
from workbench.catalog.builtin.shape import ceil_div
from workbench.catalog.kernel import Settings
from workbench.devices import Device
from workbench.ops import MulMatId, Problem

NAMES = "tile_m", "tile_n", "tile_k", "teams", "wgmma"
TILES = (
    (128, 128, 256, 1, True),
    (256, 64, 256, 1, True),
    (128, 64, 256, 1, True),
    (64, 64, 512, 2, True),
    (128, 32, 256, 1, True),
    (64, 32, 512, 2, True),
    (32, 32, 1024, 4, False),
    (256, 16, 256, 1, False),
    (128, 16, 512, 2, False),
    (64, 16, 1024, 4, False),
    (32, 16, 1024, 4, False),
    (16, 16, 2048, 8, False),
    (256, 8, 256, 1, False),
    (128, 8, 512, 2, False),
    (64, 8, 1024, 4, False),
    (32, 8, 2048, 8, False),
    (16, 8, 2048, 8, False),
)
SPLITS = 1, 2, 4
# Each after the most tokens of an average expert, and the largest k, that it is for.
EXPERT_TILES: tuple[tuple[float, float, Settings], ...] = (
    (4, inf, {"tile_m": 64, "tile_n": 8, "wgmma": False, "waves": 4, "loaders": 2, "resident": 4}),
    (12, inf, {"tile_m": 64, "tile_n": 16, "wgmma": False, "waves": 4, "loaders": 2, "resident": 4}),
    (48, 2048, {"tile_m": 64, "tile_n": 32, "wgmma": True, "waves": 4, "loaders": 2, "resident": 3}),
    (48, inf, {"tile_m": 128, "tile_n": 64, "wgmma": True}),
    (inf, inf, {"tile_m": 128, "tile_n": 128, "wgmma": True}),
)
# Nanoseconds of one workgroup, fitted to the differences between 422 measured points of q4_K, q6_K and q8_0.
START_NS, WEIGHT_NS, ACTIVATION_NS, SPLIT_NS, SHARED_SUM_NS = 2620, 0.0101, 0.00564, 954, 0.0463
PRODUCT_NS = {False: 0.000178, True: 0.0000867}  # by wgmma
LEAST_GAIN = 1.1  # that is worth leaving the tuned settings
SM_LDS_BYTES, RESERVED_LDS_BYTES = 228 * 1024, 2048  # the second for each workgroup
PIECE_BYTES = 16
BUFFERS = 3
FEWEST_PREFETCHED_STEPS = 3  # with fewer, a prefetch only holds up the workgroup's own first copy


def pitch(type: str, tile_k: int) -> int:
    """From one row of weights to the next in LDS, as packed_rows.h lays them out."""
    format = formats.get(type)
    skew = PIECE_BYTES - gcd(format.block_bytes, PIECE_BYTES)
    return (ceil_div(format.row_bytes(tile_k) + skew, PIECE_BYTES) | 1) * PIECE_BYTES


def most_buffers(settings: Settings, type: str) -> int:
    rows, columns, step, pad = (int(settings[name]) for name in ("tile_m", "tile_n", "tile_k", "pad"))
    room = SM_LDS_BYTES // int(settings.get("resident", 1)) - RESERVED_LDS_BYTES - decoders.table_bytes(type)
    return room // (rows * pitch(type, step) + columns * (2 * step + pad))


def rounds(settings: Settings, problem: Problem, device: Device) -> int:
    return ceil_div(tile_count(settings, problem) * int(settings["split_k"]), device.compute_units)


def estimate_ns(settings: Settings, problem: Problem, device: Device) -> float:
    rows, columns, step, split = (int(settings[name]) for name in ("tile_m", "tile_n", "tile_k", "split_k"))
    depth, sums = ceil_div(problem.k, step * split) * step, rows * columns
    each = START_NS + depth * (rows * WEIGHT_NS + columns * ACTIVATION_NS + sums * PRODUCT_NS[bool(settings["wgmma"])])
    if split > 1:
        each += SPLIT_NS + split * sums * SHARED_SUM_NS
    return rounds(settings, problem, device) * each


def completed(tile: Settings) -> Settings:
    usual = {"tile_k": 256, "waves": 8, "teams": 1, "loaders": 4, "split_k": 1, "vdr": 16, "buffers": BUFFERS}
    return {**usual, "pad": 0 if tile["wgmma"] else 64, "prefetch": int(int(tile["tile_n"]) <= 16), **tile}


def candidates(type: str) -> Iterator[Settings]:
    """The tallest tiles have short steps, and so need all their buffers."""
    for tile in TILES:
        settings = completed(dict(zip(NAMES, tile, strict=True)))
        if most_buffers(settings, type) >= (BUFFERS if settings["tile_m"] == 256 else 2):
            yield from (with_room({**settings, "split_k": split_k}, type) for split_k in SPLITS)


def with_room(settings: Settings, type: str) -> Settings:
    return {**settings, "buffers": max(2, min(int(settings["buffers"]), most_buffers(settings, type)))}


def for_shape(tuned: Settings, problem: Problem, device: Device) -> Settings:
    best = min(candidates(problem.type), key=lambda settings: estimate_ns(settings, problem, device))
    if LEAST_GAIN * estimate_ns(best, problem, device) >= estimate_ns(tuned, problem, device):
        best = with_room(tuned, problem.type)
    steps = ceil_div(problem.k, int(best["tile_k"]) * int(best["split_k"]))
    gains_by_prefetch = steps >= FEWEST_PREFETCHED_STEPS and rounds(best, problem, device) == 1
    return best if gains_by_prefetch else {**best, "prefetch": 0}


def for_experts(problem: MulMatId) -> Settings:
    tokens = problem.n * problem.n_used / problem.n_mats
    tile = next(tile for most, most_k, tile in EXPERT_TILES if tokens <= most and problem.k <= most_k)
    return with_room({**completed(tile), "prefetch": 0}, problem.type)
