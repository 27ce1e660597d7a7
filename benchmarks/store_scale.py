"""How long a large store takes to load, and how a sweep's time grows with its points."""

import time
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import workbench as wb
from workbench import runtime
from workbench.results.store import Store, load

ROWS, LOAD_TARGET_S = 100_000, 2
POINTS, GROWTH_TARGET = 300, 11
# Its points share one compile, so what is timed is the sweep itself: the emulator's calls, keys, the store, the table.
TOY = Path(__file__).resolve().parent.parent / "tests" / "tuning" / "toy.py"


def fill(path: Path) -> int:
    """With copies of a real row that has a timing's columns too. Gives the number of columns."""
    rng = np.random.default_rng(0)
    swept = wb.sweep("mmf", "rdna3", m=256, k=1024, defaults=True, store=path.with_name("example.sqlite"))
    timing = runtime.Timing((40.0, 41.0), "cold", 2500, 1249, driver="HIP 6.4.43483")
    example = swept.dropna(axis="columns").to_dict("records")[0] | timing.columns()
    floats = [name for name, value in example.items() if isinstance(value, float)]
    with closing(Store(path)) as store:
        for index in range(ROWS):
            row = example | {"m": index} | dict(zip(floats, rng.random(len(floats)).tolist(), strict=True))
            store.put(f"{index:032x}", row, at_once=False)
    return len(example)


def seconds(function, *arguments, **options) -> tuple[float, float]:
    wall, processor = time.perf_counter(), time.process_time()
    function(*arguments, **options)
    return time.perf_counter() - wall, time.process_time() - processor


def main() -> None:
    with TemporaryDirectory() as scratch:
        columns = fill(path := Path(scratch, "large.sqlite"))
        wall, processor = seconds(load, path)
        print(
            f"{ROWS:,} rows of {columns} columns, {path.stat().st_size / 1e6:.0f} MB, load in {wall:.2f} s "
            f"({processor:.2f} s of CPU; target {LOAD_TARGET_S})"
        )
        _, few, many = (
            seconds(wb.sweep, TOY, "rdna3", a=range(4, 34), b=range(1, 1 + points // 30), store=f"{path}{points}")
            for points in (30, POINTS, 10 * POINTS)
        )
        print(
            f"{POINTS} points take {few[0]:.1f} s and {10 * POINTS} take {many[0]:.1f} s: {many[0] / few[0]:.1f} times "
            f"as long ({many[1] / few[1]:.1f} times the CPU; target {GROWTH_TARGET})"
        )


if __name__ == "__main__":
    main()
