"""The kinds of place at which a knob stands in ggml's source, and how each gives one generation another value."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from workbench.ggml.sources import (
    Files,
    Function,
    NotFound,
    bare,
    closing,
    functions,
    line_start,
    place,
    spliced,
)
from workbench.ggml.tuning import branches
from workbench.ggml.tuning.branches import SUFFIXES, device_branch, host_branch, on_device, on_host

FOR_ALL_BUT_CDNA = re.compile(r"{\s*if \(GGML_CUDA_CC_IS_CDNA\(cc\)\) {[^{}]*}\s*(?:else\s*{)?\s*return (\w+);[\s}]*")
LITERAL = re.compile(r"(?<![\w.])(?:(0[xX][\da-fA-F]+|[1-9]\d*|0)[uUlL]*|true|false)(?![\w.])")


class Entry(NamedTuple):
    """The part of a table that one value holds for."""

    generation: str
    key: tuple[tuple[str, str], ...] = ()  # ggml's names and values, such as ("ncols_dst", "1")

    @property
    def scope(self) -> str:
        return " ".join(f"{name}={value.removeprefix('GGML_TYPE_')}" for name, value in self.key)

    def __str__(self) -> str:
        return f"{self.generation} {self.scope}".strip()


class Change(NamedTuple):
    entry: Entry
    field: str  # which of a site's values, if it has several
    value: int


class Site(ABC):
    @abstractmethod
    def find(self, files: Files, field: str) -> tuple[str, tuple[str, ...]]:
        """Its file and line, and the names that its entries go by. Raises NotFound."""

    def value(self, files: Files, field: str, entry: Entry) -> int | None:
        """The present one, where the source states it."""
        return None

    @abstractmethod
    def change(self, files: Files, changes: Sequence[Change]) -> None:
        """Edit `files`, for each change's generation alone."""

    def try_out(self, files: Files, changes: Sequence[Change]) -> None:
        """As `change`, for a build that is only timed. Every entry has the same values."""
        self.change(files, changes)


def number(text: str) -> int | None:
    literal = LITERAL.fullmatch(text.strip())
    return None if not literal else int(literal[1], 0) if literal[1] else int(literal[0] == "true")


def spelled_like(old: str, value: int) -> str:
    if old.strip() in ("true", "false"):
        return "true" if value else "false"
    return f"{value}{old[len(old.rstrip('uUlL')) :]}"


def _definitions(files: Files, file: str, name: str) -> list[Function]:
    if file not in files:
        raise NotFound(f"there is no {file}")
    if not (found := functions(files[file], name)):
        raise NotFound(f"{file} has no {name}")
    return found


@dataclass(frozen=True)
class Returned(Site):
    """What functions return: one, or the host's and the device's. A generation gets a branch that comes first."""

    file: str
    names: tuple[str, ...]
    statement: str = "return {};"
    keys: tuple[str, ...] = ()
    """An entry goes by those of these parameters that this version has."""
    within: tuple[str, ...] = ()
    """Patterns that lead, one after another, to the block for the branch. They then stand for the keys."""

    def find(self, files: Files, field: str) -> tuple[str, tuple[str, ...]]:
        first, *_ = [each for name in self.names for each in self._overloads(files, name)]
        self._block(files, first, Entry("", (("type", r"\w+"),)))
        keys = tuple(key for key in self.keys if self.within or key in first.parameters)
        if missing := [key for key in re.findall(r"\b(\w+) <=", self.statement) if key not in first.parameters]:
            raise NotFound(f"{self.names[0]} in {self.file} takes no {missing[0]}")
        return place(self.file, files[self.file], first.start), keys

    def value(self, files: Files, field: str, entry: Entry) -> int | None:
        function = self._overloads(files, self.names[0])[0]
        stated = FOR_ALL_BUT_CDNA.fullmatch(bare(files[self.file])[function.opening : function.end])
        return number(stated[1]) if stated and self.statement == "return {};" else None

    def change(self, files: Files, changes: Sequence[Change]) -> None:
        for entry, _, value in reversed(changes):
            by_table = "table_id" in self._overloads(files, self.names[0])[0].parameters
            table = branches.own_table(files, self.file, entry.generation) if by_table else ""
            tests = [] if self.within else [f"{name} == {wanted}" for name, wanted in entry.key]
            statement = self.statement.format(value)
            for function in sorted(
                (each for name in self.names for each in self._overloads(files, name)), reverse=True
            ):
                at, text = self._block(files, function, entry), files[self.file]
                indent = re.findall(r"^\s*", text[line_start(text, at) : at])[0] + "    "
                if function.is_device_only and not by_table:
                    lines = host_branch(" && ".join(tests), statement) if tests else f"\n    {statement}"
                    branch = device_branch(on_device(files, entry.generation), lines)
                else:
                    own = f"table_id == {table}" if by_table else on_host(files, entry.generation)
                    branch = host_branch(" && ".join([own, *tests]), statement, indent)
                files[self.file] = _with_branch(text, at, branch, statement)

    def _overloads(self, files: Files, name: str) -> list[Function]:
        """Those that can tell the generations apart."""
        found = _definitions(files, self.file, name)
        if not (able := [each for each in found if each.is_device_only or {"cc", "table_id"} & {*each.parameters}]):
            raise NotFound(f"{name} in {self.file} is not told the generation")
        return able

    def _block(self, files: Files, function: Function, entry: Entry) -> int:
        """Its opening brace."""
        code, at = bare(files[self.file]), function.opening + 1
        for pattern in self.within:
            if not (found := re.compile(pattern.format(**dict(entry.key))).search(code, at, function.end)):
                raise NotFound(f"{self.names[0]} in {self.file} has no such branch for AMD")
            at = found.end()
        return at - 1


def _with_branch(text: str, opening: int, branch: str, statement: str) -> str:
    """First in a block. A later branch for the same condition would be dead, and goes."""
    before, _, after = map(re.escape, branch.partition(statement))
    same = re.compile(rf"{before}return [^;\n]*;{after}$", re.MULTILINE)
    if old := same.search(text, opening, closing(bare(text), opening)):
        text = spliced(text, *old.span(), "")
    return spliced(text, opening + 1, opening + 1, branch)


@dataclass(frozen=True)
class Expression(Site):
    """The first group of a pattern, in host code."""

    file: str
    pattern: str
    cc: str = "cc"
    keys: tuple[tuple[str, str], ...] = ()
    """Each with the expression that gives it there."""

    def find(self, files: Files, field: str) -> tuple[str, tuple[str, ...]]:
        at = self._match(files).start(1)
        return place(self.file, files[self.file], at), tuple(name for name, _ in self.keys)

    def value(self, files: Files, field: str, entry: Entry) -> int | None:
        return number(self._match(files)[1])

    def change(self, files: Files, changes: Sequence[Change]) -> None:
        found = self._match(files)
        options = ""
        for entry, _, value in changes:
            tests = (f"{dict(self.keys)[name]} == {wanted}" for name, wanted in entry.key)
            options += f"{' && '.join([on_host(files, entry.generation, self.cc), *tests])} ? {value} : "
        files[self.file] = spliced(files[self.file], *found.span(1), f"({options}{found[1]})")

    def _match(self, files: Files) -> re.Match[str]:
        if self.file not in files:
            raise NotFound(f"there is no {self.file}")
        if len(found := list(re.finditer(self.pattern, bare(files[self.file])))) != 1:
            raise NotFound(f"{self.file} has no such rule, or has it more than once")
        return found[0]


class _Row(NamedTuple):
    file: str
    start: int
    end: int
    cells: dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Rows(Site):
    """A table of macro calls, whose parameters name the columns. A generation that shares it gets one of its own."""

    file: str
    macro: str
    chooser: str
    """The function that picks a card's table. A generation's table has the same name, and its suffix."""
    keys: tuple[str, ...]
    shared: str = ""

    def find(self, files: Files, field: str) -> tuple[str, tuple[str, ...]]:
        chooser = _definitions(files, self.file, self.chooser)[0]
        if missing := [name for name in (*self.keys, field) if name not in self._columns(files)]:
            raise NotFound(f"{self.macro} in {self.file} has no column {missing[0]}")
        if self.shared:
            chooser = _definitions(files, self.file, self.shared)[0]
        return place(self.file, files[self.file], chooser.start), self.keys

    def value(self, files: Files, field: str, entry: Entry) -> int | None:
        row = self._row(files, self._own(entry), entry) or self._shared_row(files, entry)
        return number(files[row.file][slice(*row.cells[field])])

    def change(self, files: Files, changes: Sequence[Change]) -> None:
        for entry, field, value in changes:
            if not self._row(files, self._own(entry), entry):
                self._copy_row(files, entry)
            row = self._row(files, self._own(entry), entry)
            assert row
            old = files[row.file][slice(*row.cells[field])]
            new = f" {spelled_like(old, value)}".rjust(len(old))
            files[row.file] = spliced(files[row.file], *row.cells[field], new)

    def _own(self, entry: Entry) -> str:
        return f"{self.chooser}_{SUFFIXES[entry.generation]}"

    def _columns(self, files: Files) -> list[str]:
        definition = re.search(rf"#define {self.macro}\((.*?)\)", files[self.file])
        return [name.strip().rstrip("_") for name in definition[1].split(",")] if definition else []

    def _row(self, files: Files, table: str, entry: Entry) -> _Row | None:
        columns, pattern = self._columns(files), re.compile(rf"^ *{self.macro}\((.*)\);?", re.MULTILINE)
        for file, text in files.items():
            for function in functions(text, table) if table in text else ():
                for call in pattern.finditer(bare(text), function.opening, function.end):
                    commas = (call.start(1) + comma.start() for comma in re.finditer(",", call[1]))
                    spans = [(start + 1, end) for start, end in pairwise([call.start(1) - 1, *commas, call.end(1)])]
                    cells = dict(zip(columns, spans, strict=False))
                    if len(spans) == len(columns) and all(text[slice(*cells[k])].strip() == v for k, v in entry.key):
                        return _Row(file, *call.span(), cells)
        return None

    def _shared_row(self, files: Files, entry: Entry) -> _Row:
        if not self.shared or not (row := self._row(files, self.shared, entry)):
            raise NotFound(f"{self.shared or self._own(entry)} has no row for {entry.scope}")
        return row

    def _copy_row(self, files: Files, entry: Entry) -> None:
        row, own, text = self._shared_row(files, entry), self._own(entry), files[self.file]
        line = text[row.start : row.end]
        if not functions(text, own):
            text = self._with_empty_table(files, entry)
        at = functions(text, own)[0].opening + 1
        files[self.file] = spliced(text, at, at, f"\n{line}")

    def _with_empty_table(self, files: Files, entry: Entry) -> str:
        """Whatever it has no row for comes from the shared one."""
        text, own = files[self.file], self._own(entry)
        shared = functions(text, self.shared)[0]
        arguments = ", ".join(shared.parameters)
        choosers = functions(text, self.chooser)
        text = branches.returning_first(files, self.file, choosers, entry.generation, f"{own}({arguments})")
        head = text[shared.start : shared.opening].replace(self.shared, own)
        table = f"\n\n{head}{{\n\n    return {self.shared}({arguments});\n}}"
        return spliced(text, shared.end + 1, shared.end + 1, table)
