from math import ceil

import numpy as np

import workbench as wb


def launch(point, matrix, output):
    grid = ceil(point.n / point.tile), ceil(point.m / point.tile)
    return wb.Launch(point.kernel(), grid, (point.tile, 8), [matrix, output, np.int32(point.m), np.int32(point.n)])


transpose = wb.Kernel(
    name="transpose",
    source="transpose.hip",
    parameters=[wb.Parameter("tile", [32, 16, 64]), wb.Parameter("pad", [0, 4, 8], help="bytes after each row")],
    constraints=lambda point: ["pad must be whole floats"] if point.pad % 4 else [],
    shape={"m": 1000, "n": 1500},
    inputs=lambda problem, rng: {"matrix": rng.random((problem.m, problem.n), np.float32)},
    reference=lambda matrix: matrix.T,
    tolerance=0,
    launch=launch,
)
