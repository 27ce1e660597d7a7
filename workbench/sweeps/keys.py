"""The keys under which rows are stored. A key changes with anything that could change its row."""

from functools import cache

import numpy as np

from workbench import toolchain
from workbench.cache import digest
from workbench.catalog import Kernel
from workbench.launch import Argument
from workbench.paths import PACKAGE
from workbench.sweeps.evaluation import Evaluation

ANALYSIS_FOLDERS = ("devices", "formats", "ops", "launch", "emulator", "model", "runtime", "sweeps")
ANALYSIS_SUFFIXES = (".py", ".cpp", ".h", ".inc", ".toml", ".json")
LARGEST_SOURCE_BYTES = 1 << 20
HASHED_VALUES = 1 << 16  # of a buffer that a declaration made itself, which is mostly empty scratch


@cache
def analysis_version() -> str:
    """The code that turns a launch into figures. Reading it spares anyone from raising a number by hand."""
    files = sorted(path for folder in ANALYSIS_FOLDERS for path in (PACKAGE / folder).rglob("*"))
    return digest(*(path.read_bytes() for path in files if path.suffix in ANALYSIS_SUFFIXES))


def source_version(kernel: Kernel) -> str:
    """What tells a kernel's rows from those of its earlier edits. A library or a source tree is known by its date."""
    if kernel.source.is_file() and kernel.source.stat().st_size <= LARGEST_SOURCE_BYTES:
        return toolchain.source_digest(kernel.source)[:16]
    return digest(kernel.source, kernel.source.stat().st_mtime_ns)[:16]


def key_of(evaluation: Evaluation, *how: object) -> str:
    """The launches stand for the source, its headers, the compiler and the declaration: they are what those gave."""
    point, operation = evaluation.point, evaluation.operation
    if operation is None:
        return digest(evaluation.row)
    inputs = {id(array): name for name, array in operation.inputs.items()}

    def describe(arg: Argument) -> object:
        if not isinstance(arg, np.ndarray):
            return arg
        return inputs.get(id(arg)) or digest(arg.shape, arg.dtype, arg.reshape(-1)[:HASHED_VALUES].tobytes())

    launches = [
        (
            each.kernel.code.digest,
            each.kernel.symbol,
            each.grid,
            each.block,
            each.lds_bytes,
            each.cooperating,
            each.overlaps_previous,
            *map(describe, each.args),
        )
        for each in operation.launches
    ]
    return digest(
        analysis_version(),
        evaluation.row,
        point.problem.identity,
        point.precision,
        point.device,
        launches,
        point.declaration.sampled_workgroups,
        *how,
    )
