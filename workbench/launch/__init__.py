"""What the emulator and a GPU both take: a kernel, a grid and its arguments."""

from workbench.launch.arguments import Argument, Structure, arrays_of, explicit_slots
from workbench.launch.launch import Dim3, Launch, RawLaunch
from workbench.launch.tensor_map import Boxes, TensorMap
from workbench.launch.workspaces import empty_is_unwritten, unwritten_bytes, workspace

__all__ = [
    "Argument",
    "Boxes",
    "Dim3",
    "Launch",
    "RawLaunch",
    "Structure",
    "TensorMap",
    "arrays_of",
    "empty_is_unwritten",
    "explicit_slots",
    "unwritten_bytes",
    "workspace",
]
