"""What is in a build, and what a commit or a compiler did to it."""

from workbench.studies.builds.build_diff import BuildDiff, diff
from workbench.studies.builds.inspection import Inspection, inspect
from workbench.studies.builds.sides import Side

__all__ = ["BuildDiff", "Inspection", "Side", "diff", "inspect"]
