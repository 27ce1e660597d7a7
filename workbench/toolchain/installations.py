"""Finding the clang, linker and headers of a ROCm or LLVM installation."""

import os
import re
import shutil
from functools import cache
from pathlib import Path

from workbench.errors import InputError, unknown
from workbench.toolchain import zig
from workbench.toolchain.clang import NO_SPELLING_GUESSES, WITHOUT_ROCM, Clang

CLANG_PLACES = ("lib/llvm/bin/clang", "llvm/bin/clang", "bin/clang", "clang")
HIP_RUNTIME_HEADER = "include/hip/hip_runtime.h"
ROCM_WRAPPERS = re.compile(r"hipcc|amdclang(\+\+)?")


def rocm_root() -> Path:
    """Where hip-python looks too."""
    return Path(os.environ.get("ROCM_PATH") or os.environ.get("ROCM_HOME") or "/opt/rocm").absolute()


def rocm() -> Clang:
    root = rocm_root()
    if not (root / HIP_RUNTIME_HEADER).is_file():
        raise InputError(f"no ROCm at {root} (it has no {HIP_RUNTIME_HEADER}): install ROCm, or set ROCM_PATH")
    return _installation(root)


def at(place: str | Path) -> Clang:
    """The installation in a folder, or that of a clang given by its path or by its name on PATH."""
    path = Path(shutil.which(place) or place).expanduser().absolute()
    if path.exists():
        return _installation(path.resolve().parents[1] if ROCM_WRAPPERS.fullmatch(path.name) else path)
    if "/" in str(place):
        raise InputError(f"no compiler at {place}: give a ROCm or LLVM folder, or the path of a clang")
    known = ("bundled", "rocm", "rocm-headers", "rocm-llvm", "hiprtc")
    raise InputError(f"{unknown('compiler', place, known)}, or give the path of a ROCm or clang")


@cache
def _installation(path: Path) -> Clang:
    candidates = [path / place for place in CLANG_PLACES] if path.is_dir() else [path]
    program = next((file for file in candidates if file.is_file() and os.access(file, os.X_OK)), None)
    if program is None:
        raise InputError(f"{path} is not a clang, and holds none at {', '.join(CLANG_PLACES)}")
    llvm = program.resolve().parents[1]
    lld = llvm / "bin/ld.lld"
    linker = (str(lld),) if lld.is_file() else (str(zig.executable()), "ld.lld")
    root = next((folder for folder in (path, llvm, *llvm.parents[:2]) if (folder / HIP_RUNTIME_HEADER).is_file()), None)
    headers = (f"--rocm-path={root}",) if root else WITHOUT_ROCM
    return Clang(str(path), (str(program),), linker, (*headers, NO_SPELLING_GUESSES), llvm / "lib/clang")
