"""Whether Python values fit a kernel's parameters.

Metadata gives each parameter's size and whether it is a pointer. Types are known only from a mangled name, so those of
an `extern "C"` kernel go unchecked.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from workbench import binary
from workbench.errors import InputError
from workbench.launch.tensor_map import MAP_BYTES, TensorMap


@dataclass(frozen=True, eq=False)
class Structure:
    """An argument that is passed by value, and holds pointers."""

    content: bytes
    pointers: Mapping[int, np.ndarray]
    """By their offsets in it."""


Argument = np.ndarray | np.generic | bytes | Structure | TensorMap | None

POINTER_BYTES = 8
FLOAT_TYPES = {"float", "double", "_Float16", "__half", "std::bfloat16_t", "__hip_bfloat16"}
INTEGER_TYPE = re.compile(r"(unsigned |signed )?(char|short|int|long|long long)")
# What a pointer must not be given. Unsigned and structured arrays pass as raw bits, and narrow ones as packed words.
MISTAKEN_DTYPES = {
    "float": {"float64", "float16", "bfloat16", "int64", "int32", "int16"},
    "double": {"float32", "float16", "bfloat16", "int64", "int32", "int16"},
    "_Float16": {"float64", "float32", "bfloat16", "int64", "int32"},
    "__half": {"float64", "float32", "bfloat16", "int64", "int32"},
    "std::bfloat16_t": {"float64", "float32", "float16", "int64", "int32"},
    "__hip_bfloat16": {"float64", "float32", "float16", "int64", "int32"},
    "int": {"float64", "float32", "int64", "uint64"},
    "unsigned int": {"float64", "int64"},
}


def explicit_slots(kernel: binary.KernelCode) -> list[binary.Argument]:
    return [slot for slot in kernel.arguments if not slot.kind.startswith("hidden_")]


def arrays_of(arg: Argument) -> list[np.ndarray]:
    if isinstance(arg, Structure):
        return list(arg.pointers.values())
    return [arg.array] if isinstance(arg, TensorMap) else [arg] if isinstance(arg, np.ndarray) else []


def check_arguments(kernel: binary.KernelCode, args: Sequence[Argument]) -> None:
    slots = explicit_slots(kernel)
    if len(args) != len(slots):
        raise InputError(f"{kernel.name} takes {len(slots)} arguments, and {len(args)} were given")
    c_types = _parameter_types(kernel.name)
    if len(c_types) != len(slots):
        c_types = ("",) * len(slots)
    # A cubin's metadata does not tell pointers from other 8-byte values.
    tells_pointers = kernel.target.startswith("gfx")
    for position, (slot, c_type, arg) in enumerate(zip(slots, c_types, args, strict=True), 1):
        if isinstance(arg, TensorMap) and not tells_pointers:
            arg = bytes(MAP_BYTES)
        if isinstance(arg, Structure):
            arg = arg.content
        given_pointer = arg is None or isinstance(arg, np.ndarray)
        wants_pointer = slot.kind == "global_buffer" if tells_pointers else given_pointer and slot.size == POINTER_BYTES
        if objection := (
            _pointer_objection(arg, c_type) if wants_pointer else _value_objection(arg, c_type, slot.size)
        ):
            raise InputError(f"argument {position} of {kernel.name} {objection}")


def _pointer_objection(arg: object, c_type: str) -> str | None:
    if arg is None:
        return None
    if not isinstance(arg, np.ndarray):
        return f"is a pointer and needs a NumPy array, not {type(arg).__name__}"
    if arg.dtype.hasobject or not arg.dtype.isnative:
        return f"needs an array of plain little-endian values, not of {arg.dtype}"
    if not arg.flags.c_contiguous:
        return "needs a C-contiguous array: pass np.ascontiguousarray(...) and read results from that copy"
    if arg.dtype.name in MISTAKEN_DTYPES.get(c_type.removesuffix("*"), ()):
        return f"is a {c_type}, and the array holds {arg.dtype}: convert it with astype"
    return None


def _value_objection(arg: object, c_type: str, size: int) -> str | None:
    wanted = f"is {c_type or 'a value'} of {size} bytes"
    if not isinstance(arg, np.generic | bytes):
        return f"{wanted} and needs a NumPy scalar such as np.int32(1), or bytes, not {type(arg).__name__}"
    given = arg.nbytes if isinstance(arg, np.generic) else len(arg)
    if given != size:
        return f"{wanted}, and the {type(arg).__name__} given has {given}"
    float_for_integer = isinstance(arg, np.floating) and INTEGER_TYPE.fullmatch(c_type)
    if float_for_integer or (isinstance(arg, np.signedinteger) and c_type in FLOAT_TYPES):
        return f"is {c_type}, not {type(arg).__name__}"
    return None


@lru_cache(maxsize=1024)
def _parameter_types(signature: str) -> tuple[str, ...]:
    """`void f<1, 2>(float const*, Pair<int, int>)` gives `float*` and `Pair`."""
    text, removed = signature, 1
    while removed:
        text, removed = re.subn(r"<[^<>]*>", "", text)
    match = re.search(r"\(([^()]+)\)$", text)
    if not match:
        return ()
    return tuple(
        re.sub(r" ?\b(const|volatile|restrict|__restrict)\b", "", name).strip() for name in match[1].split(",")
    )
