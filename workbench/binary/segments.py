"""A code object as a loader would place it in memory: code, constant tables and `__device__` variables."""

from typing import NamedTuple

from workbench.binary.elf import ET_REL, PF_W, PT_LOAD, Elf, Relocation
from workbench.errors import InputError

R_ABS32_LO, R_ABS32_HI, R_ABS64, R_ABS32, R_RELATIVE64 = 1, 2, 3, 6, 13


class Segment(NamedTuple):
    """`data` at `address`, followed by zeros up to `size`."""

    address: int
    data: bytes
    size: int
    writable: bool


def load_segments(elf: Elf, base: int) -> list[Segment]:
    if elf.type == ET_REL:
        raise InputError("this code object is not linked, so it cannot run: link it with `ld.lld -shared`")
    patches = [(relocation.address, _resolve(relocation, base)) for relocation in elf.dynamic_relocations()]
    segments = []
    for header in elf.program_headers:
        if header.type != PT_LOAD:
            continue
        data = bytearray(elf.region.read(header.offset, header.file_bytes, "a segment"))
        for address, patch in patches:
            if 0 <= (at := address - header.address) <= len(data) - len(patch):
                data[at : at + len(patch)] = patch
        segments.append(Segment(base + header.address, bytes(data), header.memory_bytes, bool(header.flags & PF_W)))
    return segments


def _resolve(relocation: Relocation, base: int) -> bytes:
    # A symbol that the host would supply stays null, so that only a kernel which uses it faults.
    defined = relocation.type == R_RELATIVE64 or relocation.symbol.section
    value = base + relocation.symbol.address + relocation.addend if defined else 0
    word = (value % 2**64).to_bytes(8, "little")
    parts = {R_ABS64: word, R_RELATIVE64: word, R_ABS32: word[:4], R_ABS32_LO: word[:4], R_ABS32_HI: word[4:]}
    if relocation.type not in parts:
        raise InputError(f"the code object needs relocation type {relocation.type}, which no HIP loader applies")
    return parts[relocation.type]
