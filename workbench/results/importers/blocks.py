"""A paste is a series of blocks: tables, runs of console lines, lists of records. Blocks make up runs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import pandas as pd

from workbench.results.importers import backend_ops, cells, numbers, records, rocprof, spaced, tables
from workbench.results.importers.headers import Role, classify, names_a_side
from workbench.results.importers.surroundings import Surroundings
from workbench.results.importers.unread import NotUnderstood, Unread
from workbench.results.values import CASE, Value, settings_of, stated

SPACES = " "


@dataclass(frozen=True)
class Header:
    line: str
    delimiter: str
    names: list[str]

    @property
    def is_a_tools(self) -> bool:
        return bool(records.reader_for(set(map(records.field_name, self.names))) or rocprof.recognises(self.names))

    @property
    def names_values(self) -> bool:
        """Whether it reads as a header, and not as a row or a sentence."""
        roles = [classify(name).role for name in self.names]
        is_anchored = Role.FIELD in roles or (self.delimiter in (cells.PIPE, "\t") and len(roles) > 1)
        return Role.VALUE in roles and is_anchored and not any(map(numbers.NUMERIC_CELL.fullmatch, self.names))

    def split(self, line: str) -> list[str]:
        if self.delimiter == SPACES:
            return spaced.split(line, self.line, self.names)
        return cells.fitted(cells.split(line, self.delimiter), self.names)


def candidate_headers(line: str) -> list[Header]:
    headers = []
    for delimiter in cells.DELIMITERS:
        if delimiter in line:
            with suppress(NotUnderstood):
                headers.append(Header(line, delimiter, cells.split(line, delimiter)))
    return (
        headers
        if cells.PIPE in line or "\t" in line.strip()
        else [*headers, Header(line, SPACES, spaced.headers_of(line))]
    )


@dataclass(eq=False)
class Block:
    kind: str
    surroundings: Surroundings
    values: list[Value] = field(default_factory=list)
    header: Header | None = None
    rows: list[tables.Row] = field(default_factory=list)
    """A table's rows wait for its end, because all of them together show how its numbers are written."""
    below: str = ""
    """The prose that ends a paste, if this is its last block."""

    def finish(self, unread: Unread) -> list[Value]:
        shared = stated(self.surroundings.columns() | {"label": self.surroundings.label})
        values = self.values + list(self._table_values(self.header, unread) if self.header and self.rows else [])
        finished = [shared | stated(value) for value in values]
        for value in finished:  # a log lists every GPU of the machine, so it yields to a row that names another
            if value.get("target") == shared.get("target") and value.get("device") != shared.get(
                "device", value.get("device")
            ):
                value.pop("target", None)
        return finished

    def _table_values(self, header: Header, unread: Unread) -> Iterator[Value]:
        lines = [line for line, _ in self.rows]
        rows = numbers.with_decimal_points([row for _, row in self.rows], semicolons=header.delimiter == ";")
        if not header.is_a_tools:
            prose = " ".join(self.surroundings.prose)
            yield from tables.from_table(header.names, list(zip(lines, rows, strict=True)), prose, self.below, unread)
        elif rocprof.recognises(header.names) and not records.reader_for(set(map(records.field_name, header.names))):
            used = rocprof.used_columns(header.names)
            columns = {name: [row[header.names.index(title)] or None for row in rows] for title, name in used.items()}
            yield from rocprof.from_columns(pd.DataFrame(columns, lines, dtype=object), unread).to_dict("records")
        else:
            for line, row in zip(lines, rows, strict=True):
                with unread.at(line):
                    if tables.SUMMARY_ROW.fullmatch(next(filter(None, row), "")):
                        raise NotUnderstood("a summary row is left out")
                    yield from (
                        {"line": line} | value for value in records.read(dict(zip(header.names, row, strict=True)))
                    )


def identity(value: Value) -> frozenset[tuple[str, str]]:
    """A case and its flags. It leaves out what only logs state, since people paste those once at most."""
    names = (*CASE, "metric", *(name for name in settings_of(value) if not name.startswith("ggml_cuda_")))
    return frozenset((name, str(value[name])) for name in names if value.get(name) is not None)


def with_runs(blocks: Sequence[list[Value]], default: str) -> list[Value]:
    """Name each value's run: by its column, its label, its build, or failing those its file.

    A block that measures a run's cases again under the same name is a new run, since an uncommitted patch leaves the
    commit as it was. Only where a file has several commits is a commit seen twice taken for a repeat.
    """
    several_builds = len({value["build"] for block in blocks for value in block if "build" in value}) > 1
    runs: dict[str | None, list[list[Value]]] = {}
    last: str | None = None
    for block in blocks:
        unnamed = [value for value in block if "run" not in value]
        builds = {value.get("build") for value in unnamed}
        if len(builds) > 1 or (
            several_builds and None not in builds and unnamed and not last and "label" not in unnamed[0]
        ):
            for value in unnamed:
                value["run"] = value.get("build", default)
        elif unnamed:
            label, build = unnamed[0].get("label"), builds.pop()
            if not (last and _goes_on(last, runs[last][-1], unnamed)):
                last = label
            namesakes = runs.setdefault(last or build, [[]])
            if _repeats(namesakes[-1], unnamed):
                namesakes.append([])
            namesakes[-1] += unnamed
    for name, namesakes in runs.items():
        for number, run in enumerate(namesakes, 1):
            numbered = f"{name} #{number}" if name else f"run {number}"
            for value in run:
                value["run"] = numbered if len(namesakes) > 1 else name or default
    return [value for block in blocks for value in block]


def _goes_on(label: str, run: list[Value], block: list[Value]) -> bool:
    """A label covers the tables of other cases under it. `master` and its like cover those with subheadings too."""
    own = block[0].get("label")
    is_covered = own is None or (names_a_side(label) and not names_a_side(own))
    return is_covered and len({run[0].get("build"), block[0].get("build")} - {None}) < 2 and not _repeats(run, block)


def _repeats(run: list[Value], block: list[Value]) -> bool:
    """One run of test-backend-ops goes through the same cases on each back end."""
    if block[0].get("tool") == backend_ops.TOOL and (backend := block[0].get("backend")):
        run = [value for value in run if value.get("backend", backend) == backend]
    return not set(map(identity, block)).isdisjoint(map(identity, run))
