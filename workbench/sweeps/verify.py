"""Whether an output is right."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from workbench.catalog import Point
from workbench.catalog.point import GGML_NMSE_LIMIT

VALUES_PER_PART = 1 << 18


class Verdict(NamedTuple):
    nmse: float
    reason: str
    """Empty if the output is right."""


def poisoned(point: Point, output: np.ndarray) -> np.ndarray:
    """Which values still hold the NaN that they were given before the launch. No arithmetic makes its bits."""
    values = point.problem.decode(output)
    if values is not output:
        return np.isnan(values)
    if output.dtype.kind in "iub":
        return np.zeros(output.shape, bool)
    bits = output.view(f"u{output.itemsize}")
    return bits == np.iinfo(bits.dtype).max


def verify(point: Point, output: np.ndarray, whole: bool = True) -> Verdict:
    """Hold `output` against the float64 reference: all of it, or after a sampled run the part that was written."""
    problem, precision = point.problem, point.precision
    unwritten = poisoned(point, output)
    if whole and unwritten.any():
        return Verdict(np.nan, f"{_share(unwritten)} were never written, {_first(unwritten)}")

    written = ~unwritten
    values, exact = problem.decode(output), problem.reference()
    if any(_strays(*part).any() for part in _parts(values, exact, written)):
        stray = _strays(values, exact, written)
        return Verdict(np.nan, f"{_share(stray)} are NaN or infinite, or should be, {_first(stray)}")

    error = _nmse(values, exact, written)
    if exact.dtype.kind in "iub" and not precision.tolerance and (unequal := written & (output != exact)).any():
        return Verdict(error, f"{_share(unequal)} differ from the reference, {_first(unequal)}")
    limit = max(precision.tolerance, GGML_NMSE_LIMIT) if precision.activations else precision.tolerance
    if error > limit:
        return Verdict(error, f"NMSE {error:.1e} is past the limit of {limit:.0e}")
    if precision.activations:
        tight = _nmse(values, problem.reference(precision.activations), written)
        if tight > precision.tolerance:
            against = f"against {precision.activations} activations"
            return Verdict(error, f"NMSE {tight:.1e} {against} is past the limit of {precision.tolerance:.0e}")
    return Verdict(error, "")


def _parts(*arrays: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Matching pieces. An output can be as large as the weights, and a float64 copy of it is half a GiB."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, VALUES_PER_PART):
        yield [array[start : start + VALUES_PER_PART] for array in flat]


def _strays(values: np.ndarray, exact: np.ndarray, written: np.ndarray) -> np.ndarray:
    """Infinities and NaNs are right where the reference has the same."""
    got, expected = values[written].astype(np.float64), exact[written]
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    strays = np.zeros_like(written)
    strays[written] = ~(same | (np.isfinite(got) & np.isfinite(expected)))
    return strays


def _nmse(values: np.ndarray, reference: np.ndarray, written: np.ndarray) -> float:
    """The whole reference sets the scale, or a sample of a few small values would look wrong by chance."""
    error, compared, power, counted = 0.0, 0, 0.0, 0
    for got, expected, chosen in _parts(values, reference, written):
        got = got[chosen].astype(np.float64)
        is_number = np.isfinite(got)
        differences = got[is_number] - expected[chosen][is_number]
        error, compared = error + np.square(differences).sum(), compared + differences.size
        finite = np.isfinite(expected)
        power += np.square(expected, dtype=np.float64).sum(where=finite)
        counted += int(np.count_nonzero(finite))
    if not compared:
        return 0.0
    return float(error / compared / (power / counted if power else 1))


def _share(marked: np.ndarray) -> str:
    return f"{np.count_nonzero(marked)} of {marked.size} outputs"


def _first(marked: np.ndarray) -> str:
    return f"first at {[int(index) for index in np.unravel_index(marked.argmax(), marked.shape)]}"
