"""Finding a declaration: a built-in one by name, one of ggml's, or a user's in a Python file."""

import importlib
import pkgutil
import runpy
import sys
from contextlib import redirect_stdout
from functools import cache
from pathlib import Path

from workbench.catalog import builtin
from workbench.catalog.guard import describe_failure
from workbench.catalog.kernel import Kernel
from workbench.errors import InputError, choose

KernelName = str | Path | Kernel


@cache
def builtin_kernels() -> dict[str, Kernel]:
    modules = [
        importlib.import_module(f"{builtin.__name__}.{each.name}") for each in pkgutil.iter_modules(builtin.__path__)
    ]
    kernels = [kernel for module in modules for kernel in getattr(module, "KERNELS", ())]
    return {kernel.name: kernel for kernel in sorted(kernels, key=lambda kernel: kernel.name)}


def get(name: KernelName, ggml: str | Path | None = None) -> Kernel:
    """A kernel by name: `mmvq`, `my_kernel.py`, `my_kernels.py:softmax`, or `ggml:mmvq` from the build at `ggml`."""
    if isinstance(name, Kernel):
        return name
    text = str(name)
    if text.lower().startswith("ggml:"):
        if ggml is None:
            raise InputError(f"{text} needs --ggml PATH: a libggml-hip.so, or a ggml or llama.cpp source tree")
        from workbench.catalog.ggml import baseline

        return baseline(text.lower(), Path(ggml))
    if text.endswith(".py"):
        return _declared_in(Path(text), None)
    if ".py:" in text:
        path, _, wanted = text.rpartition(":")
        return _declared_in(Path(path), wanted)
    if text.endswith((".hip", ".cu")):
        raise InputError(f"{text} is a source: running it takes a .py file that declares a wb.Kernel for it")
    return choose("kernel", text, builtin_kernels())


def _declared_in(path: Path, wanted: str | None) -> Kernel:
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    if (folder := str(path.resolve().parent)) not in sys.path:
        sys.path.append(folder)  # for the modules beside it
    try:
        with redirect_stdout(sys.stderr):  # standard output is for results
            namespace = runpy.run_path(str(path.resolve()))
    except Exception as error:
        raise InputError(describe_failure(error)) from error
    kernels = {value.name: value for value in namespace.values() if isinstance(value, Kernel)}
    if wanted:
        return choose("kernel", wanted, kernels)
    if not kernels:
        raise InputError(f"{path} declares no wb.Kernel: assign one to a name at the top level")
    if len(kernels) > 1:
        raise InputError(f"{path} declares {', '.join(kernels)}: name one, as in {path}:{next(iter(kernels))}")
    return next(iter(kernels.values()))
