"""Arrays that hold nothing yet, as device memory does after `hipMalloc`.

NumPy lets a program choose the allocator of its arrays (NEP 49). Under the one here, `np.empty` is filled with a mark
that is NaN in f32, f16 and bf16. Where the mark still stands at a launch, nothing has been written.
"""

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np
from numpy._core import _multiarray_umath as numpy_core  # type: ignore[attr-defined]
from numpy.typing import DTypeLike

MARK = np.uint32(0x7FD9FFA7)
MARKS = MARK.tobytes() * (1 << 14)
TRUE_IN_EACH_BYTE = np.uint32(0x01010101)
ALLOCATOR_NAME = "workspace"
SET_HANDLER, DEFAULT_HANDLER = 304, 306  # places in NumPy's table of C functions

Malloc = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


class Handler(ctypes.Structure):
    _fields_ = (
        *(("name", ctypes.c_char * 127), ("version", ctypes.c_uint8), ("context", ctypes.c_void_p)),
        *((name, ctypes.c_void_p) for name in ("malloc", "calloc", "realloc", "free")),
    )


def workspace(shape: int | Sequence[int], dtype: DTypeLike = np.uint8) -> np.ndarray:
    """An array that counts as unwritten: the emulator reports a result that depends on what it holds at first."""
    with empty_is_unwritten():
        return np.empty(shape, dtype)


@contextmanager
def empty_is_unwritten() -> Iterator[None]:
    """Within this, and in this thread alone, `np.empty` and `np.empty_like` give workspaces."""
    set_handler, handler = _allocator()
    before = set_handler(handler)
    try:
        yield
    finally:
        set_handler(before)


def unwritten_bytes(buffer: np.ndarray) -> np.ndarray | None:
    """Which bytes of a workspace, or of a view of one, still hold nothing. None if none do."""
    owner = buffer.base if isinstance(buffer.base, np.ndarray) else buffer
    if not buffer.flags.writeable or numpy_core.get_handler_name(owner) != ALLOCATOR_NAME:
        return None
    content = owner.ravel("K").view(np.uint8)
    whole = owner.nbytes // MARK.itemsize * MARK.itemsize
    marked = content[:whole].view(MARK.dtype) == MARK
    tail_marked = whole < owner.nbytes and MARKS.startswith(content[whole:].tobytes())
    if not tail_marked and not marked.any():
        return None
    start = buffer.ctypes.data - owner.ctypes.data
    unwritten = (np.append(marked, tail_marked) * TRUE_IN_EACH_BYTE).view(bool)[start : start + buffer.nbytes]
    return unwritten if unwritten.any() else None


@cache
def _allocator() -> tuple[Any, object]:
    """NumPy's setter, and its default allocator with a `malloc` that marks."""
    python = ctypes.pythonapi
    contents = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(("PyCapsule_GetPointer", python))
    capsule = ctypes.PYFUNCTYPE(ctypes.py_object, *[ctypes.c_void_p] * 3)(("PyCapsule_New", python))
    table = ctypes.cast(contents(numpy_core._ARRAY_API, None), ctypes.POINTER(ctypes.c_void_p))
    default = contents(ctypes.py_object.from_address(table[DEFAULT_HANDLER]).value, b"mem_handler")
    handler = Handler.from_buffer_copy(Handler.from_address(default))
    plain_malloc = Malloc(handler.malloc)

    @Malloc
    def malloc(context: int, size: int) -> int | None:
        if address := plain_malloc(context, size):
            for start in range(0, size, len(MARKS)):  # NumPy's own fill would allocate, and come back here
                ctypes.memmove(address + start, MARKS, min(size - start, len(MARKS)))
        return address

    handler.name, handler.malloc = ALLOCATOR_NAME.encode(), ctypes.cast(malloc, ctypes.c_void_p)
    name = ctypes.create_string_buffer(b"mem_handler")
    python.Py_IncRef(ctypes.py_object((handler, malloc, name)))  # arrays use them until the process ends
    set_handler = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)(table[SET_HANDLER])
    return set_handler, capsule(ctypes.addressof(handler), ctypes.addressof(name), None)
