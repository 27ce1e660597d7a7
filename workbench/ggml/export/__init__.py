"""A patch that adds the workbench's quantized kernels to llama.cpp's HIP and CUDA back end.

table       which point serves which chip, type, shape and batch size
instances   that table and its kernels as C++
hooks       the edits to ggml's own files
patch       all of it, with the sources in kernels/ and kernels/export/
"""

from workbench.ggml.export.patch import TITLE, Export, export

__all__ = ["TITLE", "Export", "export"]
