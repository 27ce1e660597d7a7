"""Spaces of points, and running them."""

from workbench.sweeps.api import measured_and_emulated, run_points, sweep
from workbench.sweeps.evaluation import Evaluation, evaluate
from workbench.sweeps.ranking import ranked, time_column

__all__ = ["Evaluation", "evaluate", "measured_and_emulated", "ranked", "run_points", "sweep", "time_column"]
