"""From an instruction's address to its source line, by the DWARF that `-gline-tables-only` leaves."""

from bisect import bisect_left
from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise
from posixpath import join, normpath
from typing import Any, NamedTuple

Chain = tuple[tuple[str, int], ...]  # a file and line in the kernel itself, then in each function inlined from there


class Location(NamedTuple):
    """The innermost line, which is often in a header, and the line of the kernel itself that led there."""

    file: str
    line: int
    kernel_file: str
    kernel_line: int
    through: tuple[int, ...] = ()
    """The lines of the kernel's file that lie between the two."""

    @classmethod
    def of(cls, chain: Chain) -> "Location":
        return cls(*chain[-1], *chain[0], tuple(line for file, line in chain[1:-1] if file == chain[0][0]))

    def __str__(self) -> str:
        own = f"{self.kernel_file.rpartition('/')[2]}:{self.kernel_line}"
        innermost = f"{self.file.rpartition('/')[2]}:{self.line}"
        path = " > ".join([own, *map(str, self.through)])
        return path if own == innermost else f"{path} ({innermost})"


class Span(NamedTuple):
    start: int
    end: int
    file: str
    line: int


class LineTable:
    def __init__(self, image: bytes) -> None:
        from elftools.elf.elffile import ELFFile

        dwarf = ELFFile(BytesIO(image)).get_dwarf_info(relocate_dwarf_sections=False, follow_links=False)
        lines: list[Span] = []
        calls: dict[int, list[Span]] = {}
        for unit in dwarf.iter_CUs():
            if program := dwarf.line_program_for_CU(unit):
                files = _file_names(program)
                lines += _line_spans(program, files)
                for depth, span in _inlined_calls(unit.get_top_DIE(), files, 0):
                    calls.setdefault(depth, []).append(span)
        # No two calls of one depth overlap.
        self._calls, self._rows = [sorted(calls[depth]) for depth in sorted(calls)], sorted(lines)

    def row(self, address: int) -> Span | None:
        """The innermost line. It is 0 for code that the compiler merged, moved or made up."""
        return _covering(self._rows, address)

    def inlined_calls(self, address: int) -> Chain:
        found = (_covering(spans, address) for spans in self._calls)
        return tuple((span.file, span.line) for span in found if span and span.line)


def _covering(spans: list[Span], address: int) -> Span | None:
    index = bisect_left(spans, (address + 1,)) - 1
    return spans[index] if index >= 0 and address < spans[index].end else None


def _file_names(program: Any) -> dict[int, str]:
    first = 0 if program["version"] >= 5 else 1
    folders = dict(enumerate(program["include_directory"], first))
    return {
        number: normpath(join(folders.get(file.dir_index, b""), file.name)).decode(errors="replace")
        for number, file in enumerate(program["file_entry"], first)
    }


def _line_spans(program: Any, files: dict[int, str]) -> Iterator[Span]:
    states = (entry.state for entry in program.get_entries() if entry.state)
    for state, following in pairwise(states):
        if not state.end_sequence and following.address > state.address:
            yield Span(state.address, following.address, files[state.file], state.line)


def _inlined_calls(parent: Any, files: dict[int, str], depth: int) -> Iterator[tuple[int, Span]]:
    for entry in parent.iter_children():
        is_call = entry.tag == "DW_TAG_inlined_subroutine"
        if is_call and {"DW_AT_call_file", "DW_AT_call_line"} <= entry.attributes.keys():
            file, line = files[entry.attributes["DW_AT_call_file"].value], entry.attributes["DW_AT_call_line"].value
            yield from ((depth, Span(start, end, file, line)) for start, end in _address_ranges(entry) if end > start)
        yield from _inlined_calls(entry, files, depth + is_call)


def _address_ranges(entry: Any) -> Iterator[tuple[int, int]]:
    attributes = entry.attributes
    if "DW_AT_high_pc" in attributes:
        low, high = attributes["DW_AT_low_pc"].value, attributes["DW_AT_high_pc"]
        yield low, high.value if high.form.startswith("DW_FORM_addr") else low + high.value
    elif "DW_AT_ranges" in attributes:
        unit_start = entry.cu.get_top_DIE().attributes.get("DW_AT_low_pc")
        base = unit_start.value if unit_start else 0
        for item in entry.dwarfinfo.range_lists().get_range_list_at_offset(attributes["DW_AT_ranges"].value, entry.cu):
            if hasattr(item, "base_address"):
                base = item.base_address
            else:
                origin = 0 if item.is_absolute else base
                yield origin + item.begin_offset, origin + item.end_offset
