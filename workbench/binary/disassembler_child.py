"""The process that holds LLVM's disassembler. It answers on the socket that is its standard input, until that closes.

It is run as a script, and imports nothing of the package so that it starts quickly.
"""

import ctypes
import sys
from contextlib import suppress
from ctypes import c_char_p, c_int, c_size_t, c_uint64, c_void_p
from functools import cache
from multiprocessing.connection import Connection

MOST_REMEMBERED = 300_000
LONGEST_INSTRUCTION = 20


@cache
def llvm() -> ctypes.CDLL:
    library = ctypes.CDLL(sys.argv[1])
    for part in ("TargetInfo", "TargetMC", "Disassembler"):
        library[f"LLVMInitializeAMDGPU{part}"]()
    library.LLVMCreateDisasmCPUFeatures.argtypes = [c_char_p, c_char_p, c_char_p, c_void_p, c_int, c_void_p, c_void_p]
    library.LLVMCreateDisasmCPUFeatures.restype = c_void_p
    library.LLVMDisasmInstruction.argtypes = [c_void_p, c_char_p, c_uint64, c_uint64, c_char_p, c_size_t]
    library.LLVMDisasmInstruction.restype = c_size_t
    return library


class Decoder:
    def __init__(self, target: str, wave_size: int) -> None:
        features = b"+wavefrontsize64" if wave_size == 64 else b""
        triple = b"amdgcn-amd-amdhsa"
        self.context = llvm().LLVMCreateDisasmCPUFeatures(triple, target.encode(), features, None, 0, None, None)
        self.buffer = ctypes.create_string_buffer(512)
        # No encoding begins another, and no text depends on its address. Most of a library's instructions repeat.
        self.known: dict[bytes, tuple[int, str]] = {}

    def decode(self, code: bytes, first_only: bool) -> tuple[bytes, list[str]]:
        """The size and the text of each instruction."""
        if len(self.known) > MOST_REMEMBERED:
            self.known.clear()
        recall = self.known.get
        sizes, texts, at = bytearray(), [], 0
        end = 1 if first_only else len(code)
        while at < end:
            size, text = (
                recall(code[at : at + 4])
                or recall(code[at : at + 8])
                or recall(code[at : at + 12])
                or self.decode_one(code[at : at + LONGEST_INSTRUCTION])
            )
            sizes.append(size)
            texts.append(text)
            at += size
        return bytes(sizes), texts

    def decode_one(self, code: bytes) -> tuple[int, str]:
        size = llvm().LLVMDisasmInstruction(self.context, code, len(code), 0, self.buffer, len(self.buffer))
        if not size:
            return len(code[:4]), f".long {int.from_bytes(code[:4], 'little'):#010x}"
        self.known[code[:size]] = decoded = size, self.buffer.value.decode().strip()
        return decoded


def serve(connection: Connection) -> None:
    decoder = cache(Decoder)
    with suppress(EOFError, ConnectionError):
        while True:
            target, wave_size, code, first_only = connection.recv()
            connection.send(decoder(target, wave_size).decode(code, first_only))


if __name__ == "__main__":
    serve(Connection(sys.stdin.fileno()))
