"""Constants that the user marks with a comment, as in `8 /* tune warps: 2, 4, 8 */`, or names."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import groupby
from pathlib import PurePosixPath
from typing import NamedTuple

from workbench.catalog.kernel import RESERVED_NAMES
from workbench.errors import InputError
from workbench.ggml.sources import Files, NotFound, bare, line_start, place, spliced
from workbench.ggml.trees.tree import COMMENT_OR_LITERAL
from workbench.ggml.tuning.branches import SUFFIXES, WORDS, on_device, on_host
from workbench.ggml.tuning.sites import LITERAL, Change, Entry, Site, number, spelled_like
from workbench.ops import FlashAttn, MulMat, MulMatId

MARK = re.compile(
    r"tune\b\s*(?P<colon>:)?\s*(?P<name>(?!(?:true|false)\b)[a-z_]\w*)?\s*(?P<sign>[:=])?(?P<values>.*)", re.I
)
DECLARED = re.compile(r"#\s*define\s+(\w+)\s+\(?$|(\w+)\s*=\s*$")
TAKEN = RESERVED_NAMES | {"entry", *(each.name for op in (MulMat, MulMatId, FlashAttn) for each in fields(op))}
MOST_VALUES = 64
EXAMPLE = "as in `8 /* tune: 2, 4, 8 */`"


class Constant(NamedTuple):
    file: str
    start: int
    end: int
    comment: tuple[int, int] = (0, 0)  # that marks it


class Mark(NamedTuple):
    name: str
    values: tuple[int, ...]
    constant: Constant


class Unconfinable(InputError):
    """No branch can give one generation alone another value there."""


def parse_values(text: str) -> tuple[int, ...]:
    """`2, 4, 8`, `1..4` or `true false`."""
    found: list[int] = []
    for word in re.sub(r"\s*\.\.\s*", "..", re.sub(r"[][(){},;|]", " ", text)).split():
        first, last = (number(each.lower()) for each in (word.partition("..")[0], word.rpartition("..")[2]))
        if first is None or last is None or first > last or word.count("..") > 1 or last >= 10**9:
            raise InputError(f"{word!r} is no whole number from 0 to 999999999, range such as 1..8, true or false")
        found += range(first, last + 1)[: MOST_VALUES + 1]
    if not 0 < len(values := tuple(dict.fromkeys(found))) <= MOST_VALUES:
        raise InputError(f"give from 1 to {MOST_VALUES} values")
    return values


def read_marks(files: Files) -> list[Mark]:
    """Marks with one name move together, and only one of them needs the values."""
    comments = [each for file in files for each in _comments(files, file)]
    named = {said["name"].casefold() for _, _, said in comments if said["name"] and said["values"].strip()}
    marks: list[Mark] = []
    for file, comment, said in comments:
        text, where = files[file], place(file, files[file], comment.start())
        name, listed = said["name"] or "", said["values"].strip()
        is_meant = said["colon"] or said["sign"] or re.match(r"[\d[({]|true|false", listed, re.I)
        if not is_meant and (listed or name) and (listed or name.casefold() not in named):
            continue  # prose, such as "tune this later"
        try:
            values = () if name.casefold() in named and not listed else parse_values(listed or name)
            constant = Constant(file, *_marked_number(text, comment), comment.span())
            if name.casefold() in TAKEN:
                raise InputError(f"{name} is the name of a column: choose another")
        except InputError as error:
            raise InputError(f"{where}: cannot read the mark: {error}") from None
        marks.append(Mark(name or _own_name(text, constant, named | {each.name for each in marks}), values, constant))
    return _agreed(files, marks)


def _comments(files: Files, file: str) -> Iterator[tuple[str, re.Match[str], re.Match[str]]]:
    if re.search(r"[/*][/*!<\s]*tune\b", files[file], re.I):
        for comment in COMMENT_OR_LITERAL.finditer(files[file]):
            words = re.sub(r"\n\s*\*", " ", comment[0].strip("/*!<")).split()
            if comment[0].startswith("/") and (said := MARK.match(" ".join(words))):
                yield file, comment, said


def _marked_number(text: str, comment: re.Match[str]) -> tuple[int, int]:
    """The one just before the comment, or the only one on its line."""
    code = bare(text) + "\n"
    numbers = list(LITERAL.finditer(code, line_start(code, comment.start()), code.index("\n", comment.start())))
    adjacent = [
        each for each in numbers if each.end() <= comment.start() and not text[each.end() : comment.start()].strip()
    ]
    if len(found := adjacent or numbers) != 1:
        cause = f"its line has {len(numbers)} numbers" if numbers else "its line has no whole number"
        raise InputError(f"{cause}: put it right after the number to change, {EXAMPLE}")
    return found[0].span()


def _own_name(text: str, constant: Constant, used: set[str]) -> str:
    """That of the macro or variable, or else of the file and line."""
    declared = DECLARED.search(bare(text)[line_start(text, constant.start) : constant.start])
    line = place(PurePosixPath(constant.file).stem, text, constant.start)
    column = constant.start - line_start(text, constant.start) + 1
    options = [declared[1] or declared[2]] if declared else []
    options += [re.sub(r"\W", "_", each) for each in (line, f"{line}:{column}")]
    return next(each for each in options if each.casefold() not in TAKEN | {name.casefold() for name in used})


def _agreed(files: Files, marks: Sequence[Mark]) -> list[Mark]:
    firsts: dict[str, Mark] = {}
    for mark in sorted(marks, key=lambda each: not each.values):
        first = firsts.setdefault(mark.name.casefold(), mark)
        where = place(mark.constant.file, files[mark.constant.file], mark.constant.start)
        if mark.values and set(mark.values) != set(first.values):
            raise InputError(f"{where}: another mark gives {mark.name} other values: give them once")
        if sum(each.constant[:3] == mark.constant[:3] for each in marks) > 1:
            raise InputError(f"{where}: one number has two marks")
    return [firsts[mark.name.casefold()]._replace(constant=mark.constant) for mark in marks]


def declarations(files: Files, name: str) -> list[Constant]:
    """Where a macro, or a constexpr variable, is set to a number."""
    declared = rf"(?:#\s*define\s+{re.escape(name)}\s+\(?|constexpr [\w ]+ {re.escape(name)} *= *)"
    pattern = re.compile(rf"{declared}(?P<number>{LITERAL.pattern})\)? *(?:;|$)", re.MULTILINE)
    found = ((file, pattern.finditer(bare(text))) for file, text in files.items() if name in text)
    return [Constant(file, *each.span("number")) for file, matches in found for each in matches]


@dataclass(frozen=True)
class Constants(Site):
    """Numbers anywhere. They are tried where they stand, and only a winner needs a branch."""

    marks: tuple[Mark, ...] = ()
    """They hold for the files as they were read."""

    def constants(self, files: Files, field: str, entry: Entry) -> list[Constant]:
        return [mark.constant for mark in self.marks if mark.name == field]

    def find(self, files: Files, field: str) -> tuple[str, tuple[str, ...]]:
        constants = self.constants(files, field, Entry(""))
        return ", ".join(place(file, files[file], start) for file, start, *_ in constants), ()

    def value(self, files: Files, field: str, entry: Entry) -> int | None:
        present = {number(files[file][start:end]) for file, start, end, _ in self._read_by(files, field, entry)}
        return present.pop() if len(present) == 1 else None

    def try_out(self, files: Files, changes: Sequence[Change]) -> None:
        for (file, start, end, _), values in sorted(self._values(files, changes).items(), reverse=True):
            text = files[file]
            files[file] = spliced(text, start, end, spelled_like(text[start:end], next(iter(values.values()))))

    def change(self, files: Files, changes: Sequence[Change]) -> None:
        values, before = self._values(files, changes), dict(files)
        by_line = groupby(sorted(values, reverse=True), lambda each: (each.file, *_statement(before[each.file], each)))
        for (file, start, end), constants in by_line:
            line = _Line(before, file, start, end)
            files[file] = spliced(files[file], start, end, line.rewritten({each: values[each] for each in constants}))

    def _read_by(self, files: Files, field: str, entry: Entry) -> list[Constant]:
        """Without those in other generations' branches. Of a macro's definitions, a generation's own hides the rest."""
        found = self.constants(files, field, entry)
        owners = {each: _Line(files, each.file, *_statement(files[each.file], each)).owner() for each in found}
        own = [each for each in found if owners[each] == entry.generation]
        shared = [each for each in found if not owners[each] and (each.comment[1] or not own)]
        return [*own, *shared] or found

    def _values(self, files: Files, changes: Sequence[Change]) -> dict[Constant, dict[str, int]]:
        """For each generation."""
        values: dict[Constant, dict[str, int]] = {}
        for entry, field, value in changes:
            for constant in self._read_by(files, field, entry):
                values.setdefault(constant, {})[entry.generation] = value
        return values


@dataclass(frozen=True)
class MacroOfType(Constants):
    """The field is the macro's name, with {} for the type."""

    def constants(self, files: Files, field: str, entry: Entry) -> list[Constant]:
        name = field.format(dict(entry.key)["type"].removeprefix("GGML_TYPE_"))
        if not (found := declarations(files, name)):
            raise NotFound(f"no number is defined as {name}")
        return found

    def find(self, files: Files, field: str) -> tuple[str, tuple[str, ...]]:
        file, start, *_ = self.constants(files, field, Entry("", (("type", "Q4_0"),)))[0]
        return place(file, files[file], start), ("type",)


def _statement(text: str, constant: Constant) -> tuple[int, int]:
    """Its line, with those that backslashes or its mark join to it."""
    start = line_start(text, constant.start)
    while text.endswith("\\\n", 0, start):
        start = line_start(text, start - 1)
    end = re.compile(r"(?<!\\)$", re.MULTILINE).search(text, max(constant.end, constant.comment[1]))
    assert end
    return start, end.start()


@dataclass(frozen=True)
class _Line:
    files: Files
    file: str
    start: int
    end: int

    def rewritten(self, values: Mapping[Constant, Mapping[str, int]]) -> str:
        """Without the marks, whose work is done."""
        where = place(self.file, self._text, self.start)
        if (owner := self.owner()) is not None:
            if any(generation != owner for chosen in values.values() for generation in chosen):
                raise Unconfinable(f"{where} is in {owner}'s branch")
            return self._with({each: self._spelled(each, chosen.get(owner)) for each, chosen in values.items()})
        head = self._function_so_far()
        if (
            re.search(r"\bint\s+cc\b", head)
            and not re.search("__device__|__global__", head)
            and not self._is_constant()
        ):
            return self._with({each: self._conditional(each, chosen) for each, chosen in values.items()})
        is_on_host = "__host__" in head or ("(" in head and not re.search("__device__|__global__", head))
        if is_on_host or re.match(r"\s*#\s*(if|elif)", self._text[self.start : self.end]):
            raise Unconfinable(f"the code at {where} is not told the generation")
        lines: list[str] = []
        for generation in (each for each in WORDS if any(each in chosen for chosen in values.values())):
            lines.append(f"#{'elif' if lines else 'if'} {on_device(self.files, generation)}")
            lines.append(
                self._with({each: self._spelled(each, chosen.get(generation)) for each, chosen in values.items()})
            )
        as_before = self._with({each: self._spelled(each, None) for each in values})
        return "\n".join([*lines, "#else", as_before, f"#endif // {lines[0].removeprefix('#if ')}"])

    @property
    def _text(self) -> str:
        return self.files[self.file]

    def _spelled(self, constant: Constant, value: int | None) -> str:
        old = self._text[constant.start : constant.end]
        return old if value is None else spelled_like(old, value)

    def _conditional(self, constant: Constant, values: Mapping[str, int]) -> str:
        options = (
            f"{on_host(self.files, each)} ? {self._spelled(constant, value)} : " for each, value in values.items()
        )
        return f"({''.join(options)}{self._spelled(constant, None)})"

    def _with(self, numbers: Mapping[Constant, str]) -> str:
        edits = [(each.start, each.end, new) for each, new in numbers.items()]
        edits += [
            (len(self._text[: each.comment[0]].rstrip(" \t")), each.comment[1], "")
            for each in numbers
            if each.comment[1]
        ]
        line = self._text[self.start : self.end]
        for start, end, new in sorted(edits, reverse=True):
            line = spliced(line, start - self.start, end - self.start, new)
        return line

    def _is_constant(self) -> bool:
        return bool(re.search(r"\bconstexpr\b|^\s*#", bare(self._text)[self.start : self.end]))

    def _function_so_far(self) -> str:
        """From the end of the declaration before it. Empty for a macro."""
        code = bare(self._text)[: self.end]
        if code[self.start :].lstrip().startswith("#"):
            return ""
        ends = re.finditer(r"^}.*|^\w.*[;}] *$", code[: self.start], re.MULTILINE)
        return re.sub(
            r"^ *#(?:.*\\\n)*.*", "", code[max((each.end() for each in ends), default=0) :], flags=re.MULTILINE
        )

    def owner(self) -> str | None:
        """The generation whose own table or branch the line is in."""
        for generation, suffix in SUFFIXES.items():
            if PurePosixPath(self.file).stem.replace("-", "_").endswith(f"_{suffix}"):
                return generation
        for opener in self._openers():
            for generation, word in WORDS.items():
                test = rf"GGML_CUDA_CC_IS_{word}\(cc\)|table_id == \w+_{word}(?:_ONLY)?|defined\({word}\)"
                test += f"|{re.escape(on_device(self.files, generation))}"
                table = rf"^\w.*_{SUFFIXES[generation]}\("
                if re.search(rf"if \(?(?:{test})(?: &&[^|]*)?\)?[ {{]*$|ifdef {word} *$|{table}", opener):
                    return generation
        return None

    def _openers(self) -> Iterator[str]:
        """The lines that open the blocks and conditionals around it."""
        *above, own = bare(self._text)[: self.end].split("\n")
        indent, closed = len(own) - len(own.lstrip()), 0
        is_past_branch = False
        for line in reversed(above):
            if directive := re.match(r"\s*#\s*(if|el|endif|)", line):
                closed += directive[1] == "endif"
                if not closed and not is_past_branch and directive[1]:
                    yield line
                if directive[1] in ("if", "el") and not closed:
                    is_past_branch = directive[1] == "el"
                closed -= bool(closed) and directive[1] == "if"
            elif line.strip() and len(line) - len(line.lstrip()) < indent:
                indent = len(line) - len(line.lstrip())
                yield line
