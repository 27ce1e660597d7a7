"""Whether two kernels really differ, from interleaved samples of both and of a control."""

from dataclasses import dataclass
from math import exp, log, sqrt
from statistics import median

from workbench.runtime.samples import MEDIAN_ERROR_FACTOR, Timing, spread

SMALLEST_DIFFERENCE = 0.01
STANDARD_ERRORS = 3
CONTROL_MARGIN = 2


@dataclass(frozen=True)
class Duel:
    """`control` is the incumbent again, in a graph of its own. What it seems to gain or lose is noise by definition."""

    incumbent: Timing
    challenger: Timing
    control: Timing

    @property
    def speedup(self) -> float:
        """The challenger's, as the median over rounds, in which drift cancels."""
        return median(_ratios(self.incumbent, self.challenger))

    @property
    def noise(self) -> float:
        """The relative difference that this duel cannot tell from none."""
        ratios = _ratios(self.incumbent, self.challenger)
        error = MEDIAN_ERROR_FACTOR * spread(ratios) / sqrt(len(ratios))
        false_gain = abs(log(median(_ratios(self.incumbent, self.control))))
        return max(SMALLEST_DIFFERENCE, STANDARD_ERRORS * error, CONTROL_MARGIN * false_gain)

    @property
    def verdict(self) -> str:
        """The challenger is `faster`, `slower` or `tied`."""
        if exp(-self.noise) <= self.speedup <= exp(self.noise):
            return "tied"
        return "faster" if self.speedup > 1 else "slower"


def _ratios(before: Timing, after: Timing) -> list[float]:
    return [old / new for old, new in zip(before.samples_us, after.samples_us, strict=True)]
