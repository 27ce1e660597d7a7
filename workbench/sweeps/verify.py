"""Whether an output is right."""

from typing import NamedTuple

import numpy as np

from workbench.catalog import Point
from workbench.catalog.point import GGML_NMSE_LIMIT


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
    values = problem.decode(output)[written].astype(np.float64)
    exact = problem.reference()
    # Infinities and NaNs are right where the reference has the same.
    finite = np.isfinite(values) & np.isfinite(exact[written])
    if not np.array_equal(values[~finite], exact[written][~finite], equal_nan=True):
        stray = np.zeros_like(written)
        stray[written] = ~finite & (values != exact[written])
        return Verdict(np.nan, f"{_share(stray)} are NaN or infinite, or should be, {_first(stray)}")

    def nmse(reference: np.ndarray) -> float:
        # The whole reference sets the scale, or a sample of a few small values would look wrong by chance.
        power = np.mean(np.square(reference, dtype=np.float64), where=np.isfinite(reference)) if finite.any() else 0.0
        error = np.mean(np.square(values[finite] - reference[written][finite])) if finite.any() else 0.0
        return float(error / power if power else error)

    error = nmse(exact)
    if exact.dtype.kind in "iub" and not precision.tolerance and (unequal := written & (output != exact)).any():
        return Verdict(error, f"{_share(unequal)} differ from the reference, {_first(unequal)}")
    limit = max(precision.tolerance, GGML_NMSE_LIMIT) if precision.activations else precision.tolerance
    if error > limit:
        return Verdict(error, f"NMSE {error:.1e} is past the limit of {limit:.0e}")
    if precision.activations and (tight := nmse(problem.reference(precision.activations))) > precision.tolerance:
        against = f"against {precision.activations} activations"
        return Verdict(error, f"NMSE {tight:.1e} {against} is past the limit of {precision.tolerance:.0e}")
    return Verdict(error, "")


def _share(marked: np.ndarray) -> str:
    return f"{np.count_nonzero(marked)} of {marked.size} outputs"


def _first(marked: np.ndarray) -> str:
    return f"first at {[int(index) for index in np.unravel_index(marked.argmax(), marked.shape)]}"
