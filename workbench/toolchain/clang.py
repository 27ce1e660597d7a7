"""Compiling HIP with a clang executable: the bundled one, or that of a ROCm or LLVM installation."""

import os
import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path

from workbench.cache import cached_bytes, digest
from workbench.errors import InputError
from workbench.toolchain import diagnostics, lds, process, rocm_llvm, zig
from workbench.toolchain.includes import HIP_HEADERS
from workbench.toolchain.job import Job, Outcome
from workbench.toolchain.process import Limits

BASE_FLAGS = (
    *("-x", "hip", "--offload-device-only", "-O3", "-std=c++20", "-D__HIP_PLATFORM_AMD__"),
    "-mcode-object-version=5",  # ROCm before 6.3 rejects the default, 6
    "-gline-tables-only",  # changes no machine code, unlike -g
    *("-mllvm", "-use-unknown-locations=Enable"),  # an instruction with no line gets 0, not its predecessor's
    *("-fuse-cuid=none", "-fdebug-compilation-dir=/", "-Werror=date-time"),  # the same bytes on every build
    *("-fno-crash-diagnostics", "-fno-color-diagnostics", "-ferror-limit=5"),
)
# -c would bundle the object. This also blames inline assembly on its source line.
TO_OBJECT = ("-S", "-Xclang", "-emit-obj")
TO_IR = ("-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes")
# What clang's driver tells LLVM for HIP, and what BASE_FLAGS does.
FROM_IR = ("-O3", "-mllvm", "-amdgpu-internalize-symbols", "-mllvm", "-use-unknown-locations=Enable")
# The driver ignores -MD when it compiles for the device alone.
LIST_INPUTS = tuple(
    part for word in ("-dependency-file", "inputs.d", "-MT", "inputs", "-sys-header-deps") for part in ("-Xclang", word)
)
# In older clangs, guessing at several unknown names in one expression takes exponential time and memory.
NO_SPELLING_GUESSES = "-fno-spell-checking"
# LLVM 21 began to allocate halves of VGPRs on gfx11 ("true16"), and LLVM 22 can then leave one half unwritten.
WHOLE_REGISTERS = ("-Xclang", "-target-feature", "-Xclang", "-real-true16")
REFUSED_HALF_REGISTER = re.compile(r"<inline asm>:\d+:\d+: .*\n.*\bv\d+\.[lh]\b")
SOURCE_ERRORS = (1, 70)  # the exit statuses of the front end and of the back end
WITHOUT_ROCM = ("-nogpulib", "-nogpuinc", f"-isystem{HIP_HEADERS}")


@dataclass(frozen=True)
class Clang:
    label: str  # what tells it from another clang of the same version
    driver: tuple[str, ...]
    linker: tuple[str, ...]
    header_flags: tuple[str, ...]
    own_headers: Path  # they change only with the compiler, so the cache does not watch them
    has_rocm_llvm: bool = False  # then the driver is only the front end

    @cached_property
    def identity(self) -> object:
        status = Path(self.driver[0]).stat()
        return (
            self.driver,
            self.header_flags,
            BASE_FLAGS,
            WHOLE_REGISTERS,
            lds.FLAGS,
            status.st_size,
            status.st_mtime_ns,
            *([rocm_llvm.identity(), FROM_IR] if self.has_rocm_llvm else []),
        )

    @cached_property
    def name(self) -> str:
        version = cached_bytes("compilers", f"{digest(self.identity)}.version", self._ask_version)
        label = f"LLVM of ROCm {rocm_llvm.release()}" if self.has_rocm_llvm else self.label
        return f"{version.decode()} ({label})"

    @property
    def stands_in_for_rocm(self) -> bool:
        return f"-isystem{HIP_HEADERS}" in self.header_flags

    def _ask_version(self, folder: Path) -> bytes:
        banner = process.run([*self.driver, "--version"], folder, Limits()).output
        version = re.search(r"(AMD )?clang version (\S+)", banner)
        if version is None:
            raise InputError(f"{self.driver[0]} is not a working clang: --version says {banner.strip()[:200]!r}")
        return f"{version[1] or ''}clang {version[2]}".encode()

    def target_flags(self, target: str) -> tuple[str, ...]:
        """AMD's own LLVM keeps its defaults: what it builds is what its user ships."""
        whole_registers = target.startswith("gfx11") and not (self.has_rocm_llvm or self.name.startswith("AMD"))
        return f"--offload-arch={target}", *(WHOLE_REGISTERS if whole_registers else ())

    def build(self, job: Job, folder: Path, limits: Limits) -> Outcome:
        maps_lds = job.maps_lds and self.major_version >= lds.FIRST_LLVM
        dumps = lds.FLAGS if maps_lds else ()
        stage = (*TO_IR, "-o", "kernel.ll") if self.has_rocm_llvm else (*TO_OBJECT, "-o", "kernel.o")
        command = [
            *(*self.driver, *BASE_FLAGS, *self.target_flags(job.target), *job.defines, *job.flags),
            f"-D__AMDGCN_WAVEFRONT_SIZE={job.wave_size}",  # HIP 6 and many sources read it, and clang 22 dropped it
            *(f"-I{path}" for path in job.include_folders),
            *(*self.header_flags, *LIST_INPUTS, *dumps, *stage, str(job.source)),
        ]
        step = compiled = process.run(command, folder, limits)
        if step.status and self.stands_in_for_rocm and diagnostics.lacks_standard_name(step.output):
            command.append(diagnostics.WHOLE_LIBRARY)
            step = compiled = process.run(command, folder, limits)
        if self.has_rocm_llvm and step.status == 0:
            levels = [flag for flag in job.flags if flag.startswith("-O")]
            generate = [*self._backend(job), *FROM_IR, *levels, *dumps, "-c", "kernel.ll", "-o", "kernel.o"]
            step = compiled = process.run(generate, folder, limits)
        elif step.status and job.target.startswith("gfx11") and REFUSED_HALF_REGISTER.search(step.output):
            # The assembler by itself takes inline assembly that names `v0.h` beside code of whole registers.
            as_text = ["-S" if word == "-emit-obj" else word for word in command]
            step = compiled = process.run([*as_text, "-fno-integrated-as", "-o", "kernel.s"], folder, limits)
            if step.status == 0:
                step = process.run([*self._backend(job), "-c", "kernel.s", "-o", "kernel.o"], folder, limits)
        inputs = self._inputs(folder / "inputs.d")
        if inputs is None and "error in backend" in step.output:
            inputs = job.reachable(HIP_HEADERS)
        if step.status == 0:
            link = [*self.linker, "-shared", "--no-undefined", "--threads=1", "kernel.o", "-o", "kernel.hsaco"]
            step = process.run(link, folder, limits)
        if step.status:
            # Mending an installation changes no input, and a crash may be the machine's doing: neither is kept.
            is_lasting = Path(self.driver[0]).name == "zig" and step.status in SOURCE_ERRORS
            return Outcome(None, lds.without_dumps(step.output), inputs if is_lasting else None)
        image = lds.annotate((folder / "kernel.hsaco").read_bytes(), folder, compiled.output, self._backend(job))
        return Outcome(image, step.output, inputs)

    @property
    def major_version(self) -> int:
        return int(re.findall(r"clang (\d*)", self.name)[0] or 0)

    def code_generator(self, target: str) -> list[str]:
        """The command for IR, which is not HIP."""
        if self.has_rocm_llvm:
            return [*rocm_llvm.command(), f"-mcpu={target}"]
        return self.plain(target)

    def plain(self, target: str) -> list[str]:
        """The driver's own command for assembly and IR."""
        return [*self.driver, "-target", "amdgcn-amd-amdhsa", "-nogpulib", f"-mcpu={target}"]

    def _backend(self, job: Job) -> list[str]:
        llvm_options = [word for pair in pairwise(job.flags) if pair[0] == "-mllvm" for word in pair]
        return [*self.code_generator(job.target), *["-mwavefrontsize64"] * (job.wave_size == 64), *llvm_options]

    def _inputs(self, rule: Path) -> list[Path] | None:
        """The files in a Make rule, which clang leaves unwritten after a crash or a missing header."""
        if not rule.exists():
            return None
        words = re.findall(r"(?:\\[ #]|[^ \n])+", os.fsdecode(rule.read_bytes()).replace("\\\n", " "))
        names = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", word) for word in words[1:])
        return [Path(name) for name in names if not name.startswith(f"{self.own_headers}/")]


@cache
def bundled() -> Clang:
    program = str(zig.executable())
    headers = (*WITHOUT_ROCM, *zig.standard_header_flags())
    return Clang("bundled", (program, "clang"), (program, "ld.lld"), headers, zig.library())
