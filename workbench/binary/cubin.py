"""What NVRTC's output says about its kernels: enough to launch them and to tabulate their resources."""

import struct
from collections.abc import Iterator, Sequence
from functools import cached_property
from math import prod

from workbench.binary.code_object import CodeObject, KernelCode
from workbench.binary.elf import EM_CUDA, Symbol
from workbench.binary.metadata import Argument
from workbench.errors import InputError

# The .nv.info sections are lists of records, each a format, an attribute, and a 16-bit value or payload size.
RECORD = struct.Struct("<BBH")
FORMAT_WITH_PAYLOAD = 4
MAX_THREADS, STACK_BYTES, PARAMETER, REGISTERS, LARGE_PARAMETER = 0x05, 0x12, 0x17, 0x2F, 0x45
FIRST_ABI_OF_CUDA_13 = 8
RESERVED_SHARED_BYTES = 1024  # from sm_90 on, the driver's own share is part of each kernel's section


class Cubin(CodeObject):
    @cached_property
    def target(self) -> str:
        if self.elf.machine != EM_CUDA:
            raise InputError("not a cubin")
        return f"sm_{(self.elf.flags >> 8 if self.elf.abi_version >= FIRST_ABI_OF_CUDA_13 else self.elf.flags) & 0xFF}"

    @cached_property
    def compiler(self) -> str:
        return self._compiler or "NVRTC"

    @cached_property
    def kernels(self) -> Sequence[KernelCode]:
        # Only an entry point has a constant bank for its parameters.
        entries = (symbol for symbol in self.functions.values() if self.elf.section(f".nv.constant0.{symbol.name}"))
        return tuple(map(self._read_entry, entries))

    def _records(self, section_name: str) -> Iterator[tuple[int, bytes]]:
        section = self.elf.section(section_name)
        data, at = self.elf.contents(section) if section else b"", 0
        while at < len(data):
            layout, attribute, size = RECORD.unpack_from(data, at)
            at += RECORD.size
            if layout == FORMAT_WITH_PAYLOAD:
                yield attribute, data[at : at + size]
                at += size

    def _read_entry(self, symbol: Symbol) -> KernelCode:
        index = self.elf.symbols.index(symbol).to_bytes(4, "little")
        figures = {
            attribute: int.from_bytes(payload[4:], "little")
            for attribute, payload in self._records(".nv.info")
            if payload[:4] == index
        }
        arguments, threads = [], 1024
        for attribute, payload in self._records(f".nv.info.{symbol.name}"):
            if attribute in (PARAMETER, LARGE_PARAMETER):
                offset, packed = struct.unpack("<6xHI", payload)
                size = packed >> 18 if attribute == PARAMETER else packed & 0xFFFF
                arguments.append(Argument("", offset, size, "by_value"))
            elif attribute == MAX_THREADS:
                threads = prod(struct.unpack("<3I", payload))
        shared = self.elf.section(f".nv.shared.{symbol.name}")
        reserved = RESERVED_SHARED_BYTES if int(self.target.removeprefix("sm_")) >= 90 else 0
        return KernelCode(
            code=self,
            symbol=symbol.name,
            arguments=tuple(sorted(arguments, key=lambda argument: argument.offset)),
            kernarg_bytes=max((argument.offset + argument.size for argument in arguments), default=0),
            vgprs=figures[REGISTERS],
            lds_bytes=max(shared.size - reserved, 0) if shared else 0,
            scratch_bytes=figures.get(STACK_BYTES, 0),
            code_bytes=symbol.size,
            max_workgroup_size=threads,
        )
