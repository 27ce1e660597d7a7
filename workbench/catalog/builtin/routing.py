"""The launch that groups a mixture of experts' tokens by expert: kernels/route_experts.hip."""

from typing import NamedTuple

import numpy as np

from workbench.catalog.builtin.shape import ceil_div
from workbench.catalog.kernel import Point
from workbench.errors import InputError
from workbench.launch import Launch, workspace
from workbench.paths import KERNELS as SOURCES

MOST_EXPERTS = 4096
THREADS = 1024


class Routing(NamedTuple):
    launch: Launch
    pairs: np.ndarray
    """`token * n_used + slot` of every pair, sorted by expert, with room for `tile_n` in each tile."""
    places: np.ndarray
    """Of each pair in `pairs`."""
    tiles: np.ndarray
    """An `ExpertTile` a row. The product launches a workgroup for each, without the host seeing the ids."""


def most_tiles(point: Point, tile_n: int) -> int:
    """Enough for any ids: every expert in use can end in a tile that holds one pair."""
    pairs = point.n * point.n_used
    in_use = min(point.n_mats, pairs)
    return min(in_use + (pairs - in_use) // tile_n, in_use * ceil_div(point.n, tile_n))


def route(point: Point, ids: np.ndarray, tile_n: int) -> Routing:
    if point.n_mats > MOST_EXPERTS:
        raise InputError(f"n_mats={point.n_mats} is more than the {MOST_EXPERTS} experts that routing has room for")
    tiles = workspace((most_tiles(point, tile_n), 4), np.uint32)
    pairs, places = workspace(len(tiles) * tile_n, np.uint32), workspace(ids.size, np.uint32)
    code = point.kernel("route_experts", source=SOURCES / "route_experts.hip")
    sizes = map(np.uint32, (ids.size, point.n_mats, tile_n, len(tiles)))
    launch = Launch(code, 1, THREADS, [ids, pairs, places, tiles, *sizes], overlaps_previous=True)
    return Routing(launch, pairs, places, tiles)
