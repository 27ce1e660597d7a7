"""Time from counts: what a card would take over the instructions that the emulator executed."""

from workbench.model.accuracy import caveat, is_timed_only_warm
from workbench.model.constants import Constants
from workbench.model.time import Estimate, estimate, estimate_work
from workbench.model.work import Traffic, Work

__all__ = ["Constants", "Estimate", "Traffic", "Work", "caveat", "estimate", "estimate_work", "is_timed_only_warm"]
