"""The times that `workbench calibrate` keeps in a device file, under [calibration].

Each comes with its machine code and its launches, so that a later release simulates what ran, whatever has become of
the kernels' sources by then. Buffers are kept as their sizes: these kernels branch on no value but zero.
"""

import zlib
from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Meta, Struct

from workbench import devices
from workbench.binary import CodeObject
from workbench.devices import Device
from workbench.errors import InputError
from workbench.launch import Argument, Launch, Structure, TensorMap
from workbench.runtime import Work
from workbench.runtime.driver import VIRTUAL_MARK
from workbench.runtime.memory import span

MOST_BUFFER_BYTES, MOST_CODE_BYTES = 1 << 30, 1 << 24
ORDINARY_BYTE = 0x3C  # repeated, it is a modest number in every float type
Positive = Annotated[float, Meta(gt=0, lt=1e12)]
Index = Annotated[int, Meta(ge=0)]


class Buffer(Struct):
    bytes: Annotated[int, Meta(gt=0)]
    fill: Annotated[int, Meta(ge=0, le=255)]
    is_weight: bool


class KeptLaunch(Struct):
    symbol: str
    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    lds_bytes: int
    arguments: list[Index | bytes]
    """A buffer's index, or a value's bytes. A null pointer has none."""
    code: bytes
    """The code object, compressed with zlib."""


class Timed(Struct, omit_defaults=True):
    """One point. Only one that was right on the card has a time."""

    kernel: str
    type: str
    m: int
    n: int
    k: int
    variant: str
    settings: str
    status: str
    cache: str
    reason: str = ""
    spills: bool = False
    time_us: Positive | None = None
    spread: float | None = None
    clock_mhz: float | None = None
    timing_note: str = ""
    buffers: list[Buffer] = []
    launches: list[KeptLaunch] = []

    def work(self) -> Work:
        if sum(each.bytes for each in self.buffers) > MOST_BUFFER_BYTES:
            raise InputError(f"its buffers take more than {MOST_BUFFER_BYTES >> 20} MiB")
        arrays = [np.full(each.bytes, each.fill, np.uint8) for each in self.buffers]

        def argument(kept: int | bytes) -> Argument:
            if isinstance(kept, int) and kept >= len(arrays):
                raise InputError(f"a launch uses buffer {kept}, and there are {len(arrays)}")
            return arrays[kept] if isinstance(kept, int) else kept or None

        launches = [
            Launch(
                _code(each).kernel(each.symbol), each.grid, each.block, [*map(argument, each.arguments)], each.lds_bytes
            )
            for each in self.launches
        ]
        return Work(launches, [array for array, each in zip(arrays, self.buffers, strict=True) if each.is_weight])


class Timings(Struct):
    virtual: bool
    """The card was `workbench run`'s, so its times are the simulation's own."""
    driver: str
    compiler: str
    points: list[Timed]


class _File(Struct):
    calibration: Timings | None = None


def kept(work: Work) -> tuple[list[Buffer], list[KeptLaunch]]:
    launches = [step for step in work.steps if isinstance(step, Launch)]
    arrays = {span(array): array for launch in launches for array in launch.buffers}
    weights = set(map(span, work.weights))

    def argument(given: Argument) -> int | bytes:
        if isinstance(given, np.ndarray):
            return list(arrays).index(span(given))
        assert not isinstance(given, Structure | TensorMap), "only our own kernels' launches on a Radeon are kept"
        return given.tobytes() if isinstance(given, np.generic) else given or b""

    def keep(launch: Launch) -> KeptLaunch:
        arguments, code = list(map(argument, launch.args)), zlib.compress(launch.kernel.code.image, 9)
        return KeptLaunch(launch.kernel.symbol, launch.grid, launch.block, launch.lds_bytes, arguments, code)

    def describe(array: np.ndarray) -> Buffer:
        return Buffer(array.nbytes, 0 if array.flags.writeable else ORDINARY_BYTE, span(array) in weights)

    return list(map(describe, arrays.values())), list(map(keep, launches))


def _code(launch: KeptLaunch) -> CodeObject:
    stream = zlib.decompressobj()
    try:
        image = stream.decompress(launch.code, MOST_CODE_BYTES)
    except zlib.error as error:
        raise InputError(f"its code is damaged ({error})") from None
    if not stream.eof:
        raise InputError(f"its code is cut short, or larger than {MOST_CODE_BYTES >> 20} MiB")
    return CodeObject(image)


def as_toml(timings: Timings) -> str:
    return msgspec.toml.encode(_File(timings)).decode()


def read_timings(path: Path) -> tuple[Device, Timings]:
    """A real card, and what was measured on it."""
    device, *others = devices.read_devices(path)
    try:
        timings = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"), type=_File).calibration
    except msgspec.DecodeError as error:
        raise InputError(f"cannot read the timings in {path}: {error}") from None
    if not timings or not timings.points:
        raise InputError(f"{path} holds no kernels' times: `workbench calibrate` adds them on a Radeon")
    if timings.virtual or device.name.endswith(VIRTUAL_MARK):
        raise InputError(f"{path} was made on a virtual card, whose times are simulated: they measure nothing")
    if others:
        raise InputError(f"{path} has {1 + len(others)} cards, so it does not say on which its times were measured")
    return device, timings
