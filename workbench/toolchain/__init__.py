"""From source to code object: the compilers, their limits and their cache."""

from workbench.toolchain.build import compile, compile_text, compiler_name
from workbench.toolchain.host import host_library
from workbench.toolchain.includes import source_digest
from workbench.toolchain.one_file import standalone

__all__ = ["compile", "compile_text", "compiler_name", "host_library", "source_digest", "standalone"]
