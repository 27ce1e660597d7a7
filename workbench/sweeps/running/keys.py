"""The keys under which rows are stored. A key changes with anything that could change its row."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.array_utils import byte_bounds

from workbench import toolchain
from workbench.cache import digest
from workbench.catalog import Kernel, Operation, builtin
from workbench.ggml.trees.tree import Tree
from workbench.launch import Argument, Structure, TensorMap
from workbench.paths import DATA, PACKAGE
from workbench.sweeps.evaluation import Evaluation

# These only ask for rows and show them. Whatever is new or renamed counts until it is listed, which is the safe error.
PRESENTATION = ("cli", "comparison", "explorer", "reporting", "review", "studies", "views")
ANALYSIS_SUFFIXES = (".py", ".cpp", ".h", ".inc", ".toml", ".json")
BASELINE_FILES = ("mm*.cu*", "quantize.cu", "fattn*.cu*", "ggml-cuda.cu")
LARGEST_SOURCE_BYTES = 1 << 20


def analysis_files() -> list[Path]:
    """Kernels and their declarations are left out: a key holds the launches that they gave."""
    left_out = {*(PACKAGE / name for name in PRESENTATION), Path(builtin.__file__).resolve().parent, DATA}
    return sorted(
        path
        for path in PACKAGE.rglob("*")
        if path.suffix in ANALYSIS_SUFFIXES
        and not any(folder in left_out for folder in path.parents if folder.is_relative_to(PACKAGE))
    )


@cache
def analysis_version() -> str:
    """The code that turns a launch into figures. Reading it spares anyone from raising a number by hand."""
    return digest(*(path.read_bytes() for path in analysis_files()))


def source_version(kernel: Kernel) -> str:
    """What tells a kernel's rows from those of its earlier edits. A library is known by its date."""
    if kernel.source.is_dir():
        tree = Tree.find(kernel.source)
        return tree.digest(*sorted(file for glob in BASELINE_FILES for file in tree.backend.glob(glob)))[:16]
    if not kernel.origin and kernel.source.stat().st_size <= LARGEST_SOURCE_BYTES:
        return toolchain.source_digest(kernel.source)[:16]
    return digest(kernel.source, kernel.source.stat().st_mtime_ns)[:16]


def key_of(evaluation: Evaluation, *how: object) -> str:
    """The launches stand for the source, its headers, the compiler and the declaration: they are what those gave."""
    point, operation = evaluation.point, evaluation.operation
    if operation is None:
        return digest(evaluation.row)
    return digest(
        analysis_version(),
        evaluation.row,
        point.problem.identity,
        point.precision,
        point.device,
        list(_launches(operation)),
        point.declaration.sampled_workgroups,
        *how,
    )


def _launches(operation: Operation) -> Iterator[object]:
    """A buffer is named by the first that it lies within, so that it matters which ones share memory."""
    known = [byte_bounds(array) for array in operation.inputs.values()]  # the problem's identity covers these

    def describe(array: np.ndarray) -> object:
        start, end = byte_bounds(array)
        layout = array.shape, array.dtype, array.flags.writeable
        for place, (first, last) in enumerate(known):
            if first <= start and end <= last:
                return place, start - first, layout
        overlaps = [(place, start - first) for place, (first, last) in enumerate(known) if start < last and first < end]
        known.append((start, end))
        return _content(array), overlaps, layout

    def argument(given: Argument) -> object:
        if isinstance(given, TensorMap):
            return describe(given.array), given.boxes
        if isinstance(given, Structure):
            return given.content, [(at, describe(array)) for at, array in given.pointers.items()]
        return describe(given) if isinstance(given, np.ndarray) else given

    yield list(operation.inputs), describe(operation.output)
    for launch in operation.launches:
        yield launch.kernel.code.digest, launch.kernel.symbol
        yield launch.grid, launch.block, launch.lds_bytes, launch.cooperating, launch.overlaps_previous
        yield list(map(argument, launch.args))


def _content(array: np.ndarray) -> object:
    """Most large buffers repeat one word, which is far quicker to see than to hash."""
    data = array.reshape(-1).view(np.uint8)
    data = data if data.size % 4 else data.view(np.uint32)
    return int(data[0]) if data.size and data.min() == data.max() else digest(data.tobytes())
