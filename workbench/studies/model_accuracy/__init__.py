"""How well the time model predicts timings that people published for ggml's kernels on real Radeons.

The emulator's counts for those kernels are stored here, so fitting and scoring need neither ggml nor a compiler.
"""

from workbench.studies.model_accuracy.cases import RUNS, cases
from workbench.studies.model_accuracy.counting import recount
from workbench.studies.model_accuracy.fitting import fit, refit
from workbench.studies.model_accuracy.scoring import estimates, rank_correlations, summary

__all__ = ["RUNS", "cases", "estimates", "fit", "rank_correlations", "recount", "refit", "summary"]
