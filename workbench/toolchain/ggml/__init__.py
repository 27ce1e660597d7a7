"""Compiling the device code of an unmodified ggml or llama.cpp source tree, with real HIP headers."""

from workbench.toolchain.ggml.build import compile_file, compile_kernels, evaluate
from workbench.toolchain.ggml.sdk import find_sdk
from workbench.toolchain.ggml.tree import Tree

__all__ = ["Tree", "compile_file", "compile_kernels", "evaluate", "find_sdk"]
