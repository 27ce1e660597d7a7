"""What is best on each generation, and what does another generation's choice cost?"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from workbench import catalog, devices, formats
from workbench.catalog import Axes, Point
from workbench.ops import Problem
from workbench.results import store
from workbench.studies.bench import Bench, settings_of, winners
from workbench.sweeps import ranked, time_column

LAYOUTS: Axes = {"pad": (0, 8, 16, 32, 48, 64), "swizzle": ("none", "b3m3s3", "b2m4s2")}
SMALL_BATCH_TILES: Axes = {"tile_m": (32, 64, 128), "tile_k": (64, 128), "waves": (4, 8)}
LARGE_BATCH_TILES: Axes = {
    "tile_m": (64, 128, 256),
    "tile_n": (32, 64),
    "waves": (4, 8),
    "tile_k": (64,),
    "split_k": (1,),
}
CROSSOVER_BATCH_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
# The rest of the set, each at the batch size that it exists for. Without one, the kernel's own default problem.
KERNEL_SET: dict[str, int | None] = {
    "mmvf": 1,
    "mmvq": 1,
    "mmq": 64,
    "mmqf": 64,
    "gemm": 512,
    "dequantize_gemm": 512,
    "quantize_q8_1": None,
    "dequantize": None,
    "flash_attn": None,
    "mmvq_ids": None,
    "mmf_ids": None,
    "mmq_ids": None,
}
CHECKED_EVERYWHERE = ("mmvf", "mmf", "mmvq")


@dataclass(frozen=True)
class Tuning:
    """`mmf` on one problem: tiles, then layouts on each card's best tile, then each card's winner on the others."""

    problem: Problem
    tiles: pd.DataFrame
    layouts: pd.DataFrame
    rows: pd.DataFrame
    """Every point of the three rounds."""
    best: pd.DataFrame
    swaps: pd.DataFrame


@dataclass(frozen=True)
class Generations:
    bench: Bench
    small: Tuning
    large: Tuning
    crossover: pd.DataFrame
    kernel_set: pd.DataFrame
    matrix: pd.DataFrame
    owners: pd.DataFrame
    """Measured rows from the stores that card owners sent."""

    @property
    def rows(self) -> pd.DataFrame:
        parts = {
            "small batch": self.small.rows,
            "large batch": self.large.rows,
            "crossover": self.crossover,
            "kernel set": self.kernel_set,
            "every target": self.matrix,
        }
        return pd.concat([rows.assign(part=name) for name, rows in parts.items()], ignore_index=True)


def run(
    bench: Bench, type: str, quantized_type: str, m: int, n: int, k: int, large_n: int, results: Sequence[str] = ()
) -> Generations:
    quantized_type = formats.get(quantized_type).name
    sent = [store.load(Path(path)) for path in results]
    small, large = (bench.problem("mmf", type, m=m, n=columns, k=k) for columns in (n, large_n))
    kernel_set = [
        point for name in bench.few(list(KERNEL_SET)) for point in _borrowed(bench, name, type, quantized_type, m, k)
    ]
    crossover = [
        point
        for columns in bench.few(CROSSOVER_BATCH_SIZES)
        for kernel in ("mmvf", "mmf")
        for point in bench.points(kernel, bench.problem(kernel, type, m=m, n=columns, k=k))
    ]
    owners = pd.concat(sent, ignore_index=True) if sent else pd.DataFrame({"time_us": []})
    return Generations(
        bench,
        _tune(bench, small, SMALL_BATCH_TILES),
        _tune(bench, large, LARGE_BATCH_TILES),
        bench.run(crossover, "mmvf against mmf"),
        bench.run(kernel_set, "the other kernels"),
        _check_everywhere(bench, type, quantized_type),
        owners[owners["time_us"].notna()],
    )


def _tune(bench: Bench, problem: Problem, tile_axes: Axes) -> Tuning:
    label = f"mmf at n={problem.n}"
    tile_points = bench.points("mmf", problem) + bench.points("mmf", problem, tile_axes)
    tiles = bench.run(tile_points, f"{label}, tiles")
    # A card's default may lie outside the grid, and suit another card too.
    tile_points += _on_every_card(bench, problem, tiles)
    best_tiles = _choices(bench.run(tile_points, f"{label}, borrowed tiles"))
    layout_points = bench.points("mmf", problem, LAYOUTS, start=best_tiles)
    layouts = bench.run(layout_points, f"{label}, layouts")
    # Trying every card's winner on the others can turn up a new winner, but only one that is already on all of them.
    swapped = _on_every_card(bench, problem, bench.run(tile_points + layout_points, f"{label}, winners"))
    rows = bench.run(tile_points + layout_points + swapped, f"{label}, swaps")
    return Tuning(problem, tiles, layouts, rows, winners(rows), swap_losses(rows))


def _on_every_card(bench: Bench, problem: Problem, rows: pd.DataFrame) -> list[Point]:
    """Each card's winner among `rows`, on all the cards."""
    choices = _choices(rows).values()
    return [catalog.get("mmf").point(problem, card, choice) for card in bench.cards for choice in choices]


def _choices(rows: pd.DataFrame) -> dict[str, dict[str, Any]]:
    """Each card's best settings; its defaults, if nothing passed on it."""
    best = {row["device"]: settings_of(row) for _, row in winners(rows).iterrows()}
    return {device: best.get(device, {}) for device in rows["device"].unique()}


def swap_losses(rows: pd.DataFrame) -> pd.DataFrame:
    """For one kernel and problem: a row for each card and each card's winning settings, with the share of time lost."""
    best = winners(rows)
    losses = []
    for _, own in best.iterrows():
        here = rows[rows["device"] == own["device"]]
        time = time_column(here)
        for _, other in best.iterrows():
            settings = settings_of(other)
            tried = ranked(here[(here[list(settings)] == pd.Series(settings)).all(axis=1)])
            names = {"kernel": own["kernel"], "device": own["device"], "generation": own["generation"]}
            loss = {
                "loss": max(tried[time].min() / own[time] - 1, 0) if len(tried) else None,
                "lds_ratio": tried["lds_cycles"].min() / own["lds_cycles"] if own["lds_cycles"] else None,
            }
            losses.append(names | {"choice_of": other["device"]} | loss)
    return pd.DataFrame(losses).astype({"loss": float, "lds_ratio": float})


def _borrowed(bench: Bench, name: str, type: str, quantized_type: str, m: int, k: int) -> list[Point]:
    """Every card's tuned defaults for a kernel, on every card."""
    shape = {} if KERNEL_SET[name] is None else {"m": m, "n": KERNEL_SET[name], "k": k}
    problem = bench.problem(name, catalog.get(name).first_type(type, quantized_type), **shape)
    defaults = [point.settings for point in bench.points(name, problem)]
    return [catalog.get(name).point(problem, card, settings) for card in bench.cards for settings in defaults]


def _check_everywhere(bench: Bench, type: str, quantized_type: str) -> pd.DataFrame:
    points = []
    for name in CHECKED_EVERYWHERE:
        kernel = catalog.get(name)
        own_type = kernel.first_type(type, quantized_type)
        problem = kernel.problem(own_type, **kernel.check_shapes(own_type)[0])
        points += [kernel.point(problem, card) for card in bench.few(devices.resolve("all"))]
    return Bench(bench.cards).run(points, "every target", whole=True)
