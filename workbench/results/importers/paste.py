"""Finds the results in a text, whatever else stands around them."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from itertools import accumulate
from typing import Any

from workbench.errors import InputError
from workbench.progress import track
from workbench.results.importers import backend_ops, cells, kernel_tuner, numbers, records, spaced, sql
from workbench.results.importers.blocks import SPACES, Block, Header, candidate_headers, identity
from workbench.results.importers.cleaning import LONGEST_LINE, cleaned
from workbench.results.importers.headers import BEFORE, names_a_side
from workbench.results.importers.surroundings import BUILD_BELOW, END_OF_RUN, LOG, NEW_RUN, Surroundings
from workbench.results.importers.unread import NotUnderstood, Unread
from workbench.results.values import Value

MOST_BROKEN_OBJECTS = 100
MOST_LINES_UNWATCHED = 20_000
LINES_TO_A_VERDICT = 12
MOST_LINES_IN_A_CELL = 20
CONSOLE, JSON, SQL, TABLE = "console", "json", "sql", "table"

JSON_START = re.compile(r'\s*+[\[,]?\s*+\{\s*+("|$)')
BETWEEN_OBJECTS = re.compile(r"[\s\[,]*")
CRASH = re.compile(
    r"(ROCm|CUDA|HIP) error|GGML_ASSERT|memory access fault|abort|core dumped|segmentation|no device code", re.I
)
DIFFED_CASE = re.compile(r"^([+-]) *\w+\(", re.M)
DIFF_SIDES = {"-": "before", "+": "after"}
DECIMAL = re.compile(r"[+-]?\d+[.,]\d")
DATA = re.compile(
    rf"\d ?(us/run|{numbers.PLUS_MINUS} ?\d)|\btype_a=|<td|^\"\w+\": |\d\.\d+\s+\d+\.\d|\b(pp|tg)\d+\s+\d+[.,]\d", re.I
)


class Paste:
    def __init__(self, text: str, unread: Unread) -> None:
        self.lines = unread.lines = cleaned(text)
        self.unread = unread
        self._text = "\n".join(self.lines)
        self._starts = [0, *accumulate(len(line) + 1 for line in self.lines)]
        self._blocks: list[Block] = []
        self._open: Block | None = None
        self._heard = Surroundings()
        self._script = sql.Script()
        self._broken_objects = 0
        self._listing_failures = False
        self._is_a_diff = set(DIFFED_CASE.findall(self._text)) == set(DIFF_SIDES)

    def blocks(self) -> list[list[Value]]:
        places: Iterable[int] = range(len(self.lines))
        if len(self.lines) > MOST_LINES_UNWATCHED:
            places = track(places, f"reading {self.unread.source}", len(self.lines))
        following = 0
        for at in places:
            if at >= following:
                with self.unread.at(at + 1):
                    following = self._read(at)
        self._hear_closing_words()
        return [block.finish(self.unread) for block in self._blocks]

    def _hear_closing_words(self) -> None:
        """They may give the last table's unit, or show that every label stands under its results."""
        if not self._blocks:
            return
        self._blocks[-1].below = " ".join(self._heard.prose)
        first, *later = (*(block.surroundings for block in self._blocks), self._heard)
        looks_back = all(names_a_side(each.label) and not each.prose[-1].endswith(":") for each in later if each.prose)
        labels = [each.label.strip("^↑ ") for each in later]
        if (
            looks_back
            and not first.emphatic
            and all(labels)
            and len({bool(BEFORE.search(each)) for each in labels}) > 1
        ):
            for block, label in zip(self._blocks, labels, strict=True):
                block.surroundings.label = label

    def _read(self, at: int) -> int:
        """Read what starts on this line, and return the line after it."""
        line = self.lines[at].strip()
        if line == "[":
            self._open = None
        if not line.strip('|,;" \t') or cells.is_rule(line):
            return at + 1
        if JSON_START.match(line):
            return self._read_json(at)
        if sql.START.match(line[:LONGEST_LINE]):
            return self._read_sql(at)
        if len(line) > LONGEST_LINE:
            raise NotUnderstood(f"this line has more than {LONGEST_LINE} characters")
        case = backend_ops.CASE.search(line)
        if case and not self._is_a_row(at, line[case.end() :]):
            return self._read_console(at, case)
        self._listing_failures = line.casefold() == "failing tests:"
        self._gather_quoted_cell(at)
        if not self._read_log(line) and not self._read_table(at) and not LOG.match(line):
            if self._looks_like_data(line):
                raise NotUnderstood("this looks like results, but fits no header above it")
            self._heard.hear_prose(line)
        return at + 1

    def _is_a_row(self, at: int, after_case: str) -> bool:
        """Whether a line with a case belongs to the open table, and not to the console."""
        return not re.search(r"\d runs - |^: (OK|.*FAIL)$", after_case) and self._fits(at)

    def _block(self, kind: str, header: Header | None = None, new: bool = False) -> Block:
        """The open block, unless something has come between."""
        if (
            new
            or not self._open
            or self._open not in self._blocks[-1:]
            or self._open.kind != kind
            or self._heard.emphatic
        ):
            self._open = Block(kind, self._heard, header=header)
            self._blocks.append(self._open)
        self._heard = Surroundings()
        return self._open

    def _read_log(self, line: str) -> bool:
        if build := BUILD_BELOW.match(line):
            if self._open:
                self._open.surroundings.facts |= {"build": build[1], "build_number": int(build[2])}
            # More rows may follow under the same header, from another build.
            self._open = Block(TABLE, Surroundings(), header=self._open.header) if self._open else None
            self._heard = Surroundings()
            return True
        if END_OF_RUN.search(line):
            self._open, self._heard = None, Surroundings()
            return True
        if not self._heard.hear_log(line):
            return False
        if self._open and self._open.kind == CONSOLE:
            if not NEW_RUN.search(line) and "backend" in self._heard.facts:  # the same run's next device
                self._heard.label, self._heard.cards = self._open.surroundings.label, self._open.surroundings.cards
            self._open = None
        return True

    def _read_console(self, at: int, case: re.Match[str]) -> int:
        outcome = case.string[case.end() :].lstrip("*`: ")
        if self._listing_failures and not outcome:
            return at + 1
        last, values = self._outcome(at, case, outcome)
        prefix = case.string[: case.start()].strip()
        prefix = DIFF_SIDES.get(prefix, prefix) if self._is_a_diff else prefix
        if names_a_side(prefix := prefix.strip(" :*-")):
            values = [value | {"run": prefix} for value in values]
        first = self._open.values[0] if self._open and self._open.kind == CONSOLE else None
        starts_over = bool(
            first
            and self._open
            and "backend" not in self._open.surroundings.facts
            and identity(first) == identity(values[0])
        )
        self._block(CONSOLE, new=starts_over).values += [value | {"line": at + 1} for value in values]
        return last + 1

    def _outcome(self, at: int, case: re.Match[str], outcome: str) -> tuple[int, list[Value]]:
        """Log messages, or a terminal's width, can push a case's result onto a later line."""
        texts = [outcome]
        for line in self.lines[at + 1 : at + LINES_TO_A_VERDICT]:
            if backend_ops.CASE.search(line[:LONGEST_LINE]) or re.search(r"\d \w+ passed|Backend |\|", line):
                break
            texts.append(line[:LONGEST_LINE].strip())
        causes = []
        for offset, text in enumerate(texts):
            if offset == 0 or re.search(r"\d runs - |\b(OK|FAIL)$|^not supported", text, re.I):
                try:
                    return at + offset, backend_ops.from_console(case, text)
                except NotUnderstood as error:
                    causes.append(error)
        if crash := next(filter(CRASH.search, texts), None):
            return at, [backend_ops.crashed(case, crash)]
        raise causes[0]

    def _read_json(self, at: int) -> int:
        start, line = self._starts[at], at
        block = self._block(JSON, new=self.lines[at].lstrip().startswith("["))
        while (gap := BETWEEN_OBJECTS.match(self._text, start)) and self._text.startswith("{", gap.end()):
            if "[" in gap[0] and line > at:
                break
            line += gap[0].count("\n")
            try:
                document, end = self._object(gap.end())
            except (ValueError, RecursionError) as error:
                return self._skip_broken_object(line, error)
            with self.unread.at(line + 1):
                if kernel_tuner.is_cache(document):
                    block.values += kernel_tuner.from_cache(
                        document, self._text[gap.end() : end], line + 1, self.unread
                    )
                else:
                    block.values += [{"line": line + 1} | value for value in records.read(document)]
            start, line = end, line + self._text.count("\n", gap.end(), end)
        return line + 1

    def _object(self, start: int) -> tuple[dict[str, Any], int]:
        try:
            return json.JSONDecoder().raw_decode(self._text, start)
        except ValueError:
            if '"tune_params_keys"' not in self._text[start : start + LONGEST_LINE]:
                raise
            return json.loads(kernel_tuner.closed(self._text[start:])), len(self._text)

    def _skip_broken_object(self, at: int, error: Exception) -> int:
        self.unread.add(at + 1, f"this JSON is broken or cut short ({error})")
        self._broken_objects += 1
        if self._broken_objects > MOST_BROKEN_OBJECTS:
            raise InputError(f"{self.unread.messages()[0]}, and so are over {MOST_BROKEN_OBJECTS} more objects")
        at += 1
        while at < len(self.lines) and re.match(r'\s*["\]}\d]', self.lines[at]):
            at += 1
        return at

    def _read_sql(self, at: int) -> int:
        end = at + 1
        while (
            end < len(self.lines)
            and not self.lines[end - 1].rstrip().endswith(";")
            and not sql.START.match(self.lines[end][:LONGEST_LINE])
        ):
            end += 1
        statement = "\n".join(self.lines[at:end])
        block = self._block(SQL, new=statement.lstrip()[:6].casefold() == "create")
        with self.unread.at(at + 1):
            for offset, record in self._script.records(statement):
                with self.unread.at(at + offset + 1):
                    block.values += [{"line": at + offset + 1} | value for value in records.read(record)]
        return end

    def _gather_quoted_cell(self, at: int) -> None:
        """A quoted cell of a CSV may hold line ends. Its row is put on one line."""
        header = self._open.header if self._open else None
        if header and header.delimiter in ",;" and self.lines[at].count('"') % 2:
            for end in range(at + 1, min(at + MOST_LINES_IN_A_CELL, len(self.lines))):
                row = " ".join(self.lines[at : end + 1])
                if row.count('"') % 2 == 0:
                    with suppress(NotUnderstood):
                        header.split(row)
                        self.lines[at : end + 1] = [row] + [""] * (end - at)
                    return

    def _read_table(self, at: int) -> bool:
        line = self.lines[at]
        current = self._open.header if self._open else None
        try:
            row, misfit = current.split(line) if current else None, None
        except NotUnderstood as error:
            row, misfit = None, error
        has_numbers = bool(row and any(map(numbers.NUMERIC_CELL.fullmatch, row)))
        if (not has_numbers or self._is_ruled(at)) and (header := self._header(at)):
            self._block(TABLE, header, new=True)
        elif row and current and (has_numbers or (current.delimiter != SPACES and sum(map(bool, row)) > 1)):
            self._block(TABLE, current, new=bool(self._heard.label) and self._starts_over(row)).rows.append(
                (at + 1, row)
            )
        elif misfit and current and self._looks_like_data(line, current):
            raise misfit
        else:
            return False
        return True

    def _starts_over(self, row: list[str]) -> bool:
        """Whether this is the table's first row again, but for its figures."""
        first = self._open.rows[0][1] if self._open and self._open.rows else []
        return [cell for cell in first if not DECIMAL.match(cell)] == [cell for cell in row if not DECIMAL.match(cell)]

    def _fits(self, at: int, header: Header | None = None) -> bool:
        header = header or (self._open.header if self._open else None)
        try:
            return bool(header and at < len(self.lines) and header.split(self.lines[at][:LONGEST_LINE]))
        except NotUnderstood as error:
            return isinstance(error, spaced.Ambiguous)

    def _is_ruled(self, at: int) -> bool:
        """Markdown's mark of a header: a rule under it, and no row over it."""
        below = next((line for line in self.lines[at + 1 : at + 3] if line.strip()), "")
        is_a_row = bool(
            self._open
            and self._open.rows
            and self._open.rows[-1][0] >= at - 1
            and re.search(r"\| *\d[\d.]* *(\||±)", self.lines[at])
        )
        return cells.PIPE in self.lines[at] and cells.PIPE in below and cells.is_rule(below) and not is_a_row

    def _header(self, at: int) -> Header | None:
        candidates = candidate_headers(self.lines[at])
        below = range(at + 1, min(at + 6, len(self.lines)))
        for header in candidates:
            if header.is_a_tools or (header.delimiter == cells.PIPE and self._is_ruled(at)):
                return header
        for header in candidates:
            if header.names_values and any(
                re.search(r"\d", self.lines[row]) and self._fits(row, header) for row in below
            ):
                return header
        return None

    def _looks_like_data(self, line: str, header: Header | None = None) -> bool:
        if LOG.match(line.strip()) and not DATA.search(line):
            return False
        if DATA.search(line):
            return True
        if header and header.delimiter == SPACES:
            last = self._open.rows[-1][1][0].split()[:1] if self._open and self._open.rows else None
            figures = sum(bool(numbers.NUMERIC_CELL.fullmatch(word)) for word in line.split())
            return figures > 0 and (line.split()[:1] == last or 3 * figures >= len(line.split()) > 2)
        if header and header.delimiter in line.strip() and ", " not in line:
            return bool(re.search(r"\d", line))
        cut = re.split(r"[|\t]|[,;](?! )", line)
        return len(cut) > 2 and any(numbers.NUMERIC_CELL.fullmatch(cell.strip(' "')) for cell in cut)
