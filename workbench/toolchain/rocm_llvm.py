"""ROCm's own LLVM, which PyPI's rocm-llvm-python carries as a library with no clang.

It optimises a front end's IR and makes the code, so that registers, spills and waits are those of a ROCm build.
"""

import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path

from workbench.binary.disassembler import llvm_library
from workbench.cache import digest

CHILD = Path(__file__).with_name("rocm_llvm_child.py")


@cache
def release() -> str:
    """ROCm's."""
    return ".".join(version("rocm-llvm-python").split(".")[:3])


@cache
def identity() -> str:
    return digest(version("rocm-llvm-python"), CHILD.read_bytes())


def command() -> tuple[str, ...]:
    """Takes what clang does for a file of IR as text. Bitcode would not do, since the front end's LLVM is newer."""
    return sys.executable, "-I", "-S", str(CHILD), str(llvm_library())
