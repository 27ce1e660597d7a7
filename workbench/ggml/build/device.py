"""Device code, a few kernels at a time.

A file's front end takes a second or two, and its hundreds of kernels a tenth of a second or more each. So the front
end's bitcode is kept, the linker cuts the wanted kernels out of it, and only those are optimised. Their instructions
are the same as from compiling the whole file.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import zstandard

from workbench.binary import CodeObject
from workbench.cache import cached_bytes, digest
from workbench.errors import CompileError
from workbench.ggml.build.compilers import QUIET, Compilers, run
from workbench.ggml.build.plan import Unit
from workbench.ggml.trees import Tree
from workbench.toolchain import lds
from workbench.toolchain.clang import BASE_FLAGS, FROM_IR, TO_IR

SECTION = "ggml-device"
TO_BITCODE = ("-S", "-Xclang", "-emit-llvm-bc", "-Xclang", "-disable-llvm-passes", "-fno-discard-value-names")
# Saving the temporary file is what keeps the values' names, which the map of LDS arrays goes by.
CUT = ("--plugin-opt=emit-llvm", "--lto-O0", "--lto-newpm-passes=globaldce", "--save-temps=opt")
BACK_END = (*FROM_IR, "-mcode-object-version=5")
SHARED_VARIABLE = re.compile(
    r"^@(?!llvm\.|__hip_cuid)\S+ = [\w ]*addrspace\([14]\) (global|externally_initialized)", re.MULTILINE
)


@dataclass(frozen=True)
class DeviceCode:
    """That of one unit, for one target."""

    unit: Unit
    key: str  # of the unit and all that it reads
    symbols: Collection[str]  # of all its kernels
    root: Path
    target: str
    compilers: Compilers

    def compile(self, kernels: Collection[str] | None = None) -> CodeObject:
        """A code object with these kernels, or all. Kernels that could share a variable always come with all."""
        wanted = None if kernels is None or set(kernels) == set(self.symbols) else sorted(kernels)
        try:
            image = cached_bytes(SECTION, f"{self._digest(wanted)}.code", lambda folder: self._build(wanted, folder))
        except CompileError as error:
            raise self._failure(error) from None
        return CodeObject(image, self.compilers.clang.name) if image else self.compile()

    @property
    def identity(self) -> str:
        return self._digest()

    def ir(self, folder: Path) -> str:
        """The front end's output as text. `folder` is to work in."""
        try:
            source = self._bitcode(folder)
        except CompileError as error:
            raise self._failure(error) from None
        return self._as_text(source, folder)

    def _as_text(self, bitcode: Path, folder: Path) -> str:
        """It is left in unit.ll too."""
        run(
            [*self.compilers.clang.plain(self.target), *self._options, *TO_IR, bitcode, "-o", "unit.ll"], folder, folder
        )
        return (folder / "unit.ll").read_text(errors="replace")

    def _failure(self, error: CompileError) -> CompileError:
        return type(error)(f"{self.unit.file} does not compile for {self.target}: {error}")

    def _digest(self, *parts: object) -> str:
        return digest(self.compilers.identity, TO_BITCODE, CUT, BACK_END, self.key, self.target, *parts)

    def _build(self, kernels: list[str] | None, folder: Path) -> bytes:
        """Empty if the kernels cannot be cut out."""
        source = self._front_end(folder) if kernels is None else self._cut(kernels, folder)
        if SHARED_VARIABLE.search(self._as_text(source, folder)) and kernels:
            return b""
        maps_lds = len(kernels or self.symbols) == 1 and self.compilers.clang.major_version >= lds.FIRST_LLVM
        generator, dumps = self.compilers.clang.code_generator(self.target), lds.FLAGS if maps_lds else ()
        try:
            output = run([*generator, *self._options, *dumps, "-c", "unit.ll", "-o", "unit.o"], folder, folder)
        except CompileError as error:
            raise CompileError(lds.without_dumps(str(error))) from None
        run([*self._linker, "--no-undefined", "unit.o", "-o", "unit.hsaco"], folder, folder)
        return lds.annotate((folder / "unit.hsaco").read_bytes(), folder, output, generator)

    def _bitcode(self, folder: Path) -> Path:
        packed = cached_bytes(SECTION, f"{self._digest()}.bc", self._packed_bitcode)
        (folder / "unit.bc").write_bytes(zstandard.decompress(packed))
        return folder / "unit.bc"

    def _cut(self, kernels: list[str], folder: Path) -> Path:
        self._bitcode(folder)
        (folder / "wanted").write_text(f"{{ global: {'; '.join(kernels)}; local: *; }};")
        # A kernel that is defined already is not even read, which makes the cut twenty times as fast.
        others = set(self.symbols).difference(kernels)
        (folder / "others.s").write_text("".join(f".globl {name}\n{name}:\n" for name in others))
        run([*self.compilers.clang.plain(self.target), "-c", "others.s"], folder, folder)
        choice = ("--version-script=wanted", "--undefined-version", "--allow-multiple-definition", "others.o")
        run([*self._linker, *CUT, *choice, "unit.bc", "-o", "cut"], folder, folder)
        return folder / "cut.0.4.opt.bc"

    def _front_end(self, folder: Path) -> Path:
        side = (*BASE_FLAGS, *self.compilers.clang.target_flags(self.target))
        command = self.compilers.hip(Tree.find(self.root), side, self.unit.flags)
        run([*command, *TO_BITCODE, *self.unit.includes, self.unit.file, "-o", folder / "unit.bc"], self.root, folder)
        return folder / "unit.bc"

    def _packed_bitcode(self, folder: Path) -> bytes:
        return zstandard.compress(self._front_end(folder).read_bytes())

    @property
    def _linker(self) -> list[str]:
        return [*self.compilers.clang.linker, "-shared", "--threads=1"]

    @property
    def _options(self) -> list[str]:
        _, *features = self.compilers.clang.target_flags(self.target)
        return [*BACK_END, *features, *self.unit.flags, *QUIET]
