"""The process in which ROCm's LLVM optimises IR and makes its code: `rocm_llvm_child.py LIBRARY OPTION.. FILE.ll`.

It takes those of clang's options that bear on this, so that it can stand where `clang -target amdgcn-amd-amdhsa`
would. It imports nothing of the package, to start quickly.
"""

import ctypes
import re
import sys
from ctypes import byref, c_char_p, c_int, c_size_t, c_void_p
from itertools import pairwise
from pathlib import Path
from typing import Any, NoReturn

TRIPLE = b"amdgcn-amd-amdhsa"
PIC, DEFAULT_CODE_MODEL = 2, 0
ASSEMBLY, OBJECT = 0, 1
SOURCE_ERROR = 1
# What the front end's newer LLVM says of a function that this one cannot read. Saying less is always right.
NEWER_ATTRIBUTES = re.compile(rb" nocreateundeforpoison\b|, target_mem\d: \w+")

Handler = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)


class Llvm:
    """Its C interface, without the prefix of each name."""

    def __init__(self, library: str) -> None:
        self.library = ctypes.CDLL(library)

    def __call__(self, name: str, *arguments: object, returns: type = c_int) -> Any:
        function = self.library[f"LLVM{name}"]
        function.restype = returns
        return function(*arguments)

    def new(self, name: str, *arguments: object) -> c_void_p:
        return c_void_p(self(name, *arguments, returns=c_void_p))


def fail(message: bytes | None) -> NoReturn:
    sys.stdout.buffer.write(b"error: " + (message or b"") + b"\n")
    sys.exit(SOURCE_ERROR)


def main(library: str, *words: str) -> None:
    def after(option: str) -> list[str]:
        return [value for name, value in pairwise(word for word in words if word != "-Xclang") if name == option]

    def last(pattern: str, default: str = "") -> str:
        return next((found[1] for word in reversed(words) if (found := re.fullmatch(pattern, word))), default)

    llvm, message = Llvm(library), c_char_p()
    for part in ("TargetInfo", "Target", "TargetMC", "AsmPrinter", "AsmParser"):
        llvm(f"InitializeAMDGPU{part}")
    options = [word.encode() for word in ("llvm", *after("-mllvm"))]
    llvm("ParseCommandLineOptions", len(options), (c_char_p * len(options))(*options), None)

    context, module, target = llvm.new("ContextCreate"), c_void_p(), c_void_p()
    text = NEWER_ATTRIBUTES.sub(b"", Path(last(r"(.*\.ll)")).read_bytes())
    buffer = llvm.new("CreateMemoryBufferWithMemoryRange", text, c_size_t(len(text)), b"IR", 1)
    if llvm("ParseIRInContext", context, buffer, byref(module), byref(message)):
        fail(b"ROCm's LLVM cannot read the front end's " + (message.value or b""))

    level = last(r"-O([0-3sz])", "0")
    features = ",".join(after("-target-feature") + ["+wavefrontsize64"] * ("-mwavefrontsize64" in words))
    llvm("GetTargetFromTriple", TRIPLE, byref(target), byref(message))
    chip = TRIPLE, last(r"-mcpu=(.*)").encode(), features.encode()
    machine = llvm.new("CreateTargetMachine", target, *chip, int(level) if level.isdigit() else 2, PIC, 0)
    llvm("SetModuleDataLayout", module, llvm.new("CreateTargetDataLayout", machine))

    if "-disable-llvm-passes" not in words:
        tuning = llvm.new("CreatePassBuilderOptions")
        for name in ("LoopVectorization", "SLPVectorization", "LoopInterleaving", "LoopUnrolling"):
            llvm(f"PassBuilderOptionsSet{name}", tuning, level in "23s")
        if error := llvm.new("RunPasses", module, f"default<O{level}>".encode(), machine, tuning):
            fail(llvm("GetErrorMessage", error, returns=c_char_p))
    kind = ASSEMBLY if "-S" in words else OBJECT
    if llvm("TargetMachineEmitToFile", machine, module, after("-o")[-1].encode(), kind, byref(message)):
        fail(message.value)


if __name__ == "__main__":
    main(*sys.argv[1:])
