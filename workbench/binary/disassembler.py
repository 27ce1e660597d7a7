"""Machine code to text, by LLVM in a long-lived child process.

LLVM exits on a target that it does not know, can crash on corrupt code, and clashes with the LLVM inside a HIP
runtime. The child keeps all of that out of the caller's process.
"""

import atexit
import os
import subprocess
import sys
import threading
from importlib.util import find_spec
from itertools import accumulate
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import NamedTuple

from workbench.errors import InputError, WorkbenchError

CHILD_SCRIPT = Path(__file__).with_name("disassembler_child.py")
UNDECODABLE = ".long"


class Instruction(NamedTuple):
    """One instruction. A word that LLVM cannot decode reads `.long 0x...`."""

    address: int
    size: int
    text: str
    encoding: bytes

    @property
    def mnemonic(self) -> str:
        return self.text.partition(" ")[0]


class Child:
    def __init__(self) -> None:
        self.connection: Connection
        self.connection, theirs = Pipe()
        with theirs:
            # A session of its own keeps Ctrl-C away. It ends when our end of the socket closes, however we die.
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", CHILD_SCRIPT, llvm_library()],
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def stop(self) -> str:
        """End the process, and give its last words."""
        self.connection.close()
        self.process.kill()
        return self.process.communicate()[1].decode(errors="replace").strip().rpartition("\n")[2]


class Disassembler:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.child: Child | None = None

    def decode(self, code: bytes, target: str, wave_size: int, first_only: bool = False) -> tuple[bytes, list[str]]:
        """The size and the text of each instruction."""
        with self.lock:
            if self.child and self.child.process.poll() is not None:
                self.stop()
            child = self.child = self.child or Child()
            try:
                child.connection.send((target, wave_size, code, first_only))
                return child.connection.recv()
            except (EOFError, ConnectionError) as error:
                cause = self.stop() or "LLVM crashed, so the code is probably corrupt"
                raise InputError(f"cannot disassemble {target} code: {cause}") from error
            except BaseException:
                self.stop()  # or the interrupted request's answer would go to the next one
                raise

    def stop(self) -> str:
        child, self.child = self.child, None
        return child.stop() if child else ""

    def forget(self) -> None:
        """After a fork: the child and the lock are the parent's."""
        if self.child:
            self.child.connection.close()
        self.lock, self.child = threading.Lock(), None


def llvm_library() -> Path:
    package = find_spec("rocm") and find_spec("rocm.llvm")
    if not package or not package.origin:
        raise WorkbenchError("reading instructions needs LLVM's disassembler: pip install rocm-llvm-python")
    return Path(package.origin).with_name("librocmllvm.so")


DISASSEMBLER = Disassembler()
atexit.register(DISASSEMBLER.stop)
os.register_at_fork(after_in_child=DISASSEMBLER.forget)


def disassemble(code: bytes, address: int, target: str, wave_size: int) -> list[Instruction]:
    sizes, texts = DISASSEMBLER.decode(code, target, wave_size)
    return [
        Instruction(address + at, size, text, code[at : at + size])
        for at, size, text in zip(accumulate(sizes, initial=0), sizes, texts, strict=False)
    ]
