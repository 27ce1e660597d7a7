"""What can go wrong on a GPU."""

from workbench.errors import WorkbenchError


class NoGpu(WorkbenchError):
    """There is no GPU to measure on, or not the one that was asked for."""


class GpuFault(WorkbenchError):
    """The driver reported an error, or the process that talks to it died."""


class GpuTimeout(GpuFault):
    """A launch did not finish in time."""
