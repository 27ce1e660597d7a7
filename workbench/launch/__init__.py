"""What the emulator and a GPU both take: a kernel, a grid and its arguments."""

from workbench.launch.arguments import Argument
from workbench.launch.launch import Dim3, Launch

__all__ = ["Argument", "Dim3", "Launch"]
