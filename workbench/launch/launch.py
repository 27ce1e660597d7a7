"""One launch of a compiled kernel, checked against what the kernel's metadata allows."""

from collections.abc import Callable, Sequence
from math import prod
from numbers import Integral

import numpy as np

from workbench.binary import KernelCode
from workbench.devices.targets import MAX_WORKGROUP_LDS_BYTES
from workbench.errors import InputError
from workbench.launch.arguments import POINTER_BYTES, Argument, Structure, arrays_of, check_arguments, explicit_slots
from workbench.launch.tensor_map import TensorMap

Dim3 = tuple[int, int, int]
MAX_GRID_THREADS = 2**32 - 1  # per axis: the dispatch packet holds 32 bits


class Launch:
    """`grid` counts workgroups and `block` threads. `lds_bytes` is dynamic LDS, on top of the kernel's own.

    In `args`, arrays are buffers, None is a null pointer, and NumPy scalars and bytes pass by value. A read-only array
    is an input that a GPU keeps between launches.

    `cooperating` lists the grid axes whose workgroups finish one output together, as in split-k: a sampled run takes
    all of them or none. `overlaps_previous` lets an NVIDIA GPU start this launch while the one before still runs.
    """

    is_epilogue = False
    """Whether it only combines the parts that the launch before it computed."""

    def __init__(
        self,
        kernel: KernelCode,
        grid: int | Sequence[int],
        block: int | Sequence[int],
        args: Sequence[Argument],
        lds_bytes: int = 0,
        cooperating: Sequence[int] = (),
        overlaps_previous: bool = False,
    ) -> None:
        if not isinstance(kernel, KernelCode):
            raise InputError(f"a launch needs one kernel, as from code.kernel(name), not a {type(kernel).__name__}")
        if not isinstance(args, list | tuple):
            raise InputError(f"args must be a list with an item for each argument, not a {type(args).__name__}")
        self.kernel = kernel
        self.grid = _dim3("grid", grid)
        self.block = _dim3("block", block)
        self.args = tuple(args)
        self.lds_bytes = lds_bytes
        self.cooperating = tuple(cooperating)
        self.overlaps_previous = overlaps_previous
        self._check_bounds()
        self._check_arguments()

    @property
    def workgroups(self) -> int:
        return prod(self.grid)

    @property
    def threads(self) -> int:
        """In one workgroup."""
        return prod(self.block)

    @property
    def waves_per_workgroup(self) -> int:
        return -(-self.threads // self.kernel.wave_size)

    @property
    def total_lds_bytes(self) -> int:
        return self.kernel.lds_bytes + self.lds_bytes

    @property
    def buffers(self) -> list[np.ndarray]:
        return list({id(array): array for arg in self.args for array in arrays_of(arg)}.values())

    def place(self, workgroup: int) -> Dim3:
        """The (x, y, z) of the workgroup with this number; x runs fastest."""
        width, height, _ = self.grid
        return workgroup % width, workgroup // width % height, workgroup // width // height

    def pack(self, address_of: Callable[[np.ndarray], int], hidden: bool = False) -> bytes:
        """The kernel's argument segment. A GPU's runtime fills the hidden arguments itself; the emulator asks."""
        segment = bytearray(self.kernel.kernarg_bytes)
        for slot, arg in zip(explicit_slots(self.kernel), self.args, strict=True):
            if isinstance(arg, np.ndarray):
                arg = np.uint64(address_of(arg))
            if isinstance(arg, Structure):
                pointers, arg = arg.pointers, arg.content
                for at, array in pointers.items():
                    arg = arg[:at] + np.uint64(address_of(array)).tobytes() + arg[at + POINTER_BYTES :]
            if arg is not None and not isinstance(arg, TensorMap):  # which only a driver can encode
                segment[slot.offset : slot.offset + slot.size] = arg.tobytes() if isinstance(arg, np.generic) else arg
        if hidden:
            values = self._hidden_values()
            for slot in self.kernel.arguments:
                if slot.kind in values:
                    segment[slot.offset : slot.offset + slot.size] = values[slot.kind].to_bytes(slot.size, "little")
        return bytes(segment)

    def _hidden_values(self) -> dict[str, int]:
        """Those that are not zero."""
        used_axes = [axis for axis in range(3) if self.grid[axis] * self.block[axis] > 1]
        return {
            **{f"hidden_block_count_{axis}": count for axis, count in zip("xyz", self.grid, strict=True)},
            **{f"hidden_group_size_{axis}": size for axis, size in zip("xyz", self.block, strict=True)},
            "hidden_grid_dims": max(used_axes, default=0) + 1,
            "hidden_dynamic_lds_size": int(self.lds_bytes),
        }

    def _check_arguments(self) -> None:
        check_arguments(self.kernel, self.args)

    def _check_bounds(self) -> None:
        kernel = self.kernel
        if self.threads > kernel.max_workgroup_size:
            raise InputError(
                f"{self.threads} threads a block is past {kernel.name}'s launch bound of {kernel.max_workgroup_size}"
            )
        if any(count * size > MAX_GRID_THREADS for count, size in zip(self.grid, self.block, strict=True)):
            raise InputError(f"grid {self.grid} of blocks {self.block} has more than 2^32 - 1 threads along one axis")
        if not isinstance(self.lds_bytes, Integral) or self.lds_bytes < 0:
            raise InputError(f"lds_bytes must be a whole number, 0 or more, not {self.lds_bytes!r}")
        if kernel.target.startswith("gfx") and self.total_lds_bytes > MAX_WORKGROUP_LDS_BYTES:
            raise InputError(
                f"{kernel.name} needs {self.total_lds_bytes} bytes of LDS; a workgroup has {MAX_WORKGROUP_LDS_BYTES}"
            )
        if not set(self.cooperating) <= {0, 1, 2}:
            raise InputError(f"cooperating must list grid axes (0, 1 or 2), not {self.cooperating}")

    def __repr__(self) -> str:
        return f"Launch({self.kernel.name}, grid={self.grid}, block={self.block}, lds_bytes={self.lds_bytes})"


class RawLaunch(Launch):
    """As a HIP program makes one: each argument is its bytes, and a pointer's are an address in device memory."""

    args: tuple[bytes, ...]

    def _check_arguments(self) -> None:
        sizes = [slot.size for slot in explicit_slots(self.kernel)]
        if list(map(len, self.args)) != sizes:
            raise InputError(f"{self.kernel.name} takes arguments of {sizes} bytes")


def _dim3(name: str, extents: int | Sequence[int]) -> Dim3:
    sizes = np.atleast_1d(np.asarray(extents, dtype=object)).tolist()
    if not 1 <= len(sizes) <= 3 or not all(isinstance(size, Integral) and int(size) > 0 for size in sizes):
        raise InputError(f"{name} must be one to three positive whole numbers, not {extents!r}")
    x, y, z = (*map(int, sizes), 1, 1)[:3]
    return x, y, z
