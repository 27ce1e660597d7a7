"""Whether an output is right."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from workbench.catalog import Point
from workbench.catalog.custom import CustomProblem
from workbench.catalog.operation import GGML_NMSE_LIMIT
from workbench.emulator import Execution
from workbench.sweeps.verify import mistakes
from workbench.sweeps.verify.writers import Writers

VALUES_PER_PART = 1 << 18
# A mean over millions hides one wrong value. No rounding makes an error of 5% of the values around it that is also 30
# times the error of the rest. Both limits are on squares.
OUTLIER_ERROR, OUTLIER_RATIO = 0.05**2, 30**2
CLEARLY_PAST = 4  # times a limit on the mean: rounding alone takes few single values there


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


def verify(point: Point, output: np.ndarray, whole: bool = True, runs: Sequence[Execution] = ()) -> Verdict:
    """Hold `output` against the float64 reference: all of it, or after a sampled run the part that was written.

    The emulator's `runs` know which elements were stored, and by which line. After a GPU, only the poison tells.
    """
    problem, precision = point.problem, point.precision
    writers = Writers(runs, output) if runs else None
    written = writers.written() if writers else ~poisoned(point, output)
    if whole and (reason := _why_incomplete(point, output, written, writers)):
        return Verdict(np.nan, reason)

    values = problem.decode(output)
    if values is not output:  # its elements are not those that were stored
        written, writers = ~poisoned(point, output), None
    compared = np.ones_like(written) if whole else written
    exact = closest = _Comparison(values, problem.reference(), compared, writers)
    if strays := exact.strays():
        return Verdict(np.nan, strays)
    error = exact.nmse()
    if exact.reference.dtype.kind in "iub" and not precision.tolerance:
        return Verdict(error, exact.describe(compared & (values != exact.reference), "differ from the reference"))

    limit = precision.tolerance
    if precision.activations:
        limit = max(limit, GGML_NMSE_LIMIT * problem.cancellation())
        closest = replace(exact, reference=problem.reference(precision.activations))
    if error > limit:
        return Verdict(error, f"NMSE {error:.1e} is past the limit of {limit:.0e}: {exact.past(error, limit)}")
    tight, limit = closest.nmse() if precision.activations else error, precision.tolerance
    if tight > limit:
        against = f"against {precision.activations} activations"
        return Verdict(
            error, f"NMSE {tight:.1e} {against} is past the limit of {limit:.0e}: {closest.past(tight, limit)}"
        )
    return Verdict(error, closest.outliers(tight, limit))


def _why_incomplete(point: Point, output: np.ndarray, written: np.ndarray, writers: Writers | None) -> str:
    """An element may keep its content only where that is an input, and is the result too.

    The tolerance is no judge of that: it would pass a small update that was left out.
    """
    if written.all():
        return ""
    missing, advice = ~written, ""
    if isinstance(point.problem, CustomProblem) and "output" in point.problem.inputs():
        if not writers:
            return ""
        with np.errstate(over="ignore", invalid="ignore"):
            expected = point.problem.reference().astype(output.dtype)
        may_stay = (output == expected) | (np.isnan(output) & np.isnan(expected))
        if not writers.has_read():
            may_stay &= point.problem.depends_on_output()
        missing &= ~may_stay
    elif writers and writers.has_read():
        advice = "a kernel that adds into its output needs an `output` among its inputs"
    if not missing.any():
        return ""
    headline = f"{mistakes.share(missing)} were never written, {mistakes.first(missing)}"
    return "; ".join(filter(None, [headline, mistakes.pattern(missing, np.ones_like(missing)), advice]))


@dataclass(frozen=True)
class _Comparison:
    values: np.ndarray
    reference: np.ndarray
    compared: np.ndarray
    writers: Writers | None

    def strays(self) -> str:
        """Infinities and NaNs are right where the reference has the same."""

        def is_stray(got: np.ndarray, right: np.ndarray) -> np.ndarray:
            return ~((np.isfinite(got) & np.isfinite(right)) | (got == right) | (np.isnan(got) & np.isnan(right)))

        return self.describe(self._where(is_stray), "are, or should be, NaN or infinite")

    def nmse(self) -> float:
        """The whole reference sets the scale, or a sample of a few small values would look wrong by chance."""
        error, count = 0.0, 0
        for got, right, chosen in _parts(self.values, self.reference, self.compared):
            numbers = _selection(chosen & np.isfinite(got))
            errors = got[numbers].astype(np.float64) - right[numbers]
            error += np.square(errors, out=errors).sum()
            count += errors.size
        return float(error / count / self._power) if count else 0.0

    def past(self, nmse: float, limit: float) -> str:
        """The elements to blame for a mean that is past `limit`, without those that are only rounded."""
        clearly = max(CLEARLY_PAST * limit, min(nmse, GGML_NMSE_LIMIT) / CLEARLY_PAST**2)
        marked = self._errors_over(clearly)
        return self.describe(marked if marked.any() else self._errors_over(0), "are off")

    def outliers(self, nmse: float, limit: float) -> str:
        """Elements that are past the limit by themselves, and whose error is nothing like that of the rest."""
        power, least = self._power, max(limit, OUTLIER_ERROR)
        if not nmse or not (marked := self._errors_over(least)).any():
            return ""
        places = np.nonzero(marked)
        errors = np.square(self.values[places].astype(np.float64) - self.reference[places])
        usual = max(nmse - errors.sum() / power / np.count_nonzero(self.compared), 0)
        # Rounding grows with the values, and a row or a column may be far larger than the mean.
        squares = np.nan_to_num(np.square(self.reference, dtype=np.float64), copy=False, posinf=0)
        lines = (np.broadcast_to(squares.mean(axis, keepdims=True), squares.shape) for axis in range(squares.ndim))
        scale = np.max([each[places] for each in (squares, *lines)], axis=0).clip(power)
        rounding = 1 if self.reference.dtype.kind in "iu" else 0
        marked[places] = errors > (max(least, OUTLIER_RATIO * usual) * scale).clip(rounding)
        return self.describe(marked, "are far off")

    def describe(self, marked: np.ndarray, complaint: str) -> str:
        """Empty if nothing is marked."""
        if not marked.any():
            return ""
        place = marked.argmax()
        numbers = mistakes.got_and_expected(self.values.flat[place], self.reference.flat[place])
        stores = self.writers and self.writers.last_stores(np.flatnonzero(marked))
        parts = [
            " ".join(filter(None, [mistakes.share(marked), complaint, mistakes.pattern(marked, self.compared)])),
            f"{mistakes.first(marked)}: {numbers}" + (f", {mistakes.culprit(stores)}" if stores else ""),
        ]
        return "; ".join(parts)

    def _errors_over(self, limit: float) -> np.ndarray:
        """An element's squared error counts against its own square, if that is larger than the mean."""
        return self._where(
            lambda got, right: np.square(got - right) > limit * np.square(right, dtype=np.float64).clip(self._power)
        )

    def _where(self, test: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
        """Which of the compared values, each with its reference, meet a test."""
        marked = np.zeros(self.values.shape, bool)
        for got, right, chosen, marks in _parts(self.values, self.reference, self.compared, marked):
            places = _selection(chosen)
            with np.errstate(invalid="ignore"):  # infinity less itself
                marks[places] = test(got[places].astype(np.float64), right[places])
        return marked

    @cached_property
    def _power(self) -> float:
        """The reference's mean square, or 1 if it is all zeros."""
        total, count = 0.0, 0
        for (part,) in _parts(self.reference):
            finite = np.isfinite(part)
            total += np.square(part, dtype=np.float64).sum(where=finite)
            count += int(np.count_nonzero(finite))
        return total / count if total else 1.0


def _selection(mask: np.ndarray) -> np.ndarray | slice:
    """An index that copies nothing if it takes everything, as it does after a whole run."""
    return slice(None) if mask.all() else mask


def _parts(*arrays: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Matching pieces. An output can be as large as the weights, and a float64 copy of it is half a GiB."""
    flat = [array.reshape(-1) for array in arrays]
    for start in range(0, flat[0].size, VALUES_PER_PART):
        yield [array[start : start + VALUES_PER_PART] for array in flat]
