"""What a program asked of the card, and the same launches on NumPy arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from workbench import virtual
from workbench.errors import InputError
from workbench.launch import Argument, Launch, RawLaunch, Structure, explicit_slots, workspace
from workbench.virtual.memory import Place, Shape
from workbench.virtual.modules import Module
from workbench.virtual.products import Product

POINTER_BYTES = 8


class Declined(InputError):
    """ggml does not serve this problem with a row of its own kernels."""


class GivenToBlas(Declined):
    pass


class Pointer(NamedTuple):
    allocation: int  # its address
    allocation_bytes: int
    offset: int


class WithPointers(NamedTuple):
    content: bytes  # with zeros for them, since addresses differ from run to run
    pointers: dict[int, Pointer]


Recorded = Pointer | WithPointers | bytes | None


def _allocations(arguments: Sequence[Recorded]) -> set[int]:
    inner = (pointer for each in arguments if isinstance(each, WithPointers) for pointer in each.pointers.values())
    return {each.allocation for each in (*arguments, *inner) if isinstance(each, Pointer)}


@dataclass
class Recording:
    launches: list[tuple[RawLaunch, list[Recorded]]] = field(default_factory=list)
    fills: list[tuple[Pointer, int, bytes]] = field(default_factory=list)
    tensors: dict[str, int] = field(default_factory=dict)  # the address of each

    @property
    def main(self) -> int:
        """The place of the kernel proper: the last that takes the weights or keys."""
        streamed = self.tensors["k" if "k" in self.tensors else "weights"]
        takers = (place for place, (_, arguments) in enumerate(self.launches) if streamed in _allocations(arguments))
        return max(takers, default=len(self.launches) - 1)

    def bind(self, arrays: Mapping[str, np.ndarray]) -> list[Launch]:
        """With `arrays` in place of the tensors, and a workspace for every other allocation."""
        given = {self.tensors[name]: array for name, array in arrays.items()}
        memory: dict[int, np.ndarray] = {}

        def array_at(pointer: Pointer) -> np.ndarray:
            if pointer.allocation not in memory:
                memory[pointer.allocation] = _content(given.get(pointer.allocation), pointer.allocation_bytes)
            whole = memory[pointer.allocation]
            return whole.reshape(-1).view(np.uint8)[pointer.offset :] if pointer.offset else whole

        for pointer, size, pattern in self.fills:
            if (array := array_at(pointer)).flags.writeable:  # otherwise it is an input's padding
                array.reshape(-1).view(np.uint8)[:size] = np.resize(np.frombuffer(pattern, np.uint8), size)

        def bound(each: Recorded) -> Argument:
            if isinstance(each, WithPointers):
                return Structure(each.content, {at: array_at(pointer) for at, pointer in each.pointers.items()})
            return array_at(each) if isinstance(each, Pointer) else each

        return [
            Launch(raw.kernel, raw.grid, raw.block, list(map(bound, recorded)), raw.lds_bytes)
            for raw, recorded in self.launches
        ]


def _content(array: np.ndarray | None, size: int) -> np.ndarray:
    if array is None:
        return workspace(size)
    if array.nbytes >= size:
        return array
    padded = np.concatenate([array.reshape(-1).view(np.uint8), np.zeros(size - array.nbytes, np.uint8)])
    padded.flags.writeable = False  # ggml keeps zeros after a quantized tensor, for the last step to read
    return padded


class Recorder(virtual.Card):
    def __init__(self, recording: Recording, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.recording = recording

    def launch(self, module: Module, launch: RawLaunch, cooperative: bool = False) -> None:
        arguments: list[Recorded] = []
        for slot, value in zip(explicit_slots(launch.kernel), launch.args, strict=True):
            if slot.kind == "global_buffer":
                arguments.append(self._pointer(address) if (address := int.from_bytes(value, "little")) else None)
            else:
                arguments.append(self._value(value))
        self.recording.launches.append((launch, arguments))

    def fill(self, place: Place, shape: Shape, pattern: bytes) -> None:
        pointer = self._pointer(place.address)
        is_in_use = any(pointer.allocation in _allocations(arguments) for _, arguments in self.recording.launches)
        if shape[:2] != (1, 1) or is_in_use:
            raise Declined("ggml clears memory between its launches here: use `workbench run`")
        self.recording.fills.append((pointer, shape[2], pattern))

    def copy(self, to: Place, source: Place, shape: Shape) -> None:
        raise Declined("ggml copies between its launches here, as when the host sorts by expert: use `workbench run`")

    def compute(self, call: str, product: Product) -> None:
        raise GivenToBlas(f"ggml gives this to {call}, which is no kernel of its own")

    def _value(self, value: bytes) -> WithPointers | bytes:
        words = np.frombuffer(content := bytearray(value), np.uint64, len(value) // POINTER_BYTES)
        places = [at for at, word in enumerate(words.tolist()) if self._is_allocated(word)]
        pointers = {at * POINTER_BYTES: self._pointer(int(words[at])) for at in places}
        words[places] = 0
        return WithPointers(bytes(content), pointers) if pointers else value

    def _is_allocated(self, address: int) -> bool:
        block = self.memory.block_at(address)
        return bool(block and block.kind == "device")

    def _pointer(self, address: int) -> Pointer:
        if not (block := self.memory.block_at(address)):
            raise InputError(f"ggml passes address {address:#x}, which is in no allocation")
        return Pointer(block.allocation.address, block.allocation.size, address - block.allocation.address)
