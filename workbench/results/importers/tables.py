"""Tables made for people: llama-bench's Markdown, compare-llama-bench's output, and those typed by hand."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import log

from workbench.ops.cases import split_parameters
from workbench.results import units
from workbench.results.importers import backend_ops, captions, llama_bench, numbers
from workbench.results.importers.headers import AFTER, BEFORE, Column, Role, classify, names_a_side, unit_in
from workbench.results.importers.unread import NotUnderstood, Unread
from workbench.results.values import CASE, ORIGIN, Value, setting

Row = tuple[int, list[str]]

SUMMARY_ROW = re.compile(r"(grand )?(totals?|sum|geo(metric)? ?mean|mean|average|avg|median|overall):?", re.I)
FAILURE = re.compile(r"\b(fail(s|ed)?|crash(es|ed)?|oom|abort(s|ed)?|segfault|hangs?|error)\b", re.I)
ASSIGNMENTS = re.compile(r"\b\w+ ?= ?[^\s=,]+(?:,[\d,\] ]*|\s)\s*\w+ ?=")
OP = re.compile(r"\b[A-Z]{3,}(?:_[A-Z\d]+)+\b")
TROPHIES = re.compile(r"[\u2190-\u21ff\u2600-\u27bf\u2b00-\u2bff\ufe0f\U0001f300-\U0001faff]")
ARROW = re.compile(r" ?(?:→|->|=>) ?")
BATCHED_BENCH = {
    **{name: Column(name, Role.FIELD, field) for name, field in {"pp": "pp", "tg": "tg", "b": "sequences"}.items()},
    **{f"s_{test} t/s": Column(f"s_{test}", Role.VALUE, "", "t/s", {"test": test}) for test in ("pp", "tg")},
}
ORDERED = "compare-llama-bench"
GIB = {"": 1, "gib": 1, "gb": 1, "mib": 1 / 1024}


def from_table(headers: Sequence[str], rows: Sequence[Row], prose: str, below: str, unread: Unread) -> Iterator[Value]:
    """`prose` stands above the table, and may state the shape that all rows share. It or `below` may give the unit."""
    headers, rows = _with_arrows_parted(headers, rows)
    columns = _columns(headers, [cells for _, cells in rows], prose, below)
    rows = _with_dittos_filled(columns, rows)
    shape = {name: int(sizes[0]) for name in "mnk" if len(sizes := _assigned(name, prose)) == 1}
    is_bench = any(each.header.casefold() == "t/s" for each in columns) and any(each.name == "test" for each in columns)
    tool = llama_bench.TOOL if is_bench else ORDERED if _speedups_follow_order(columns, rows) else "table"
    for line, cells in rows:
        with unread.at(line):
            if not any(column.role is Role.VALUE for column in columns):
                raise NotUnderstood("no header of this table names a time or a rate, such as us or t/s")
            if SUMMARY_ROW.fullmatch(next(filter(None, cells), "")):
                raise NotUnderstood("a summary row is left out")
            for place in _chosen(columns):
                with unread.at(line):
                    case = _case(columns, cells, columns[place], shape)
                    yield case | _reading(columns, cells, place, case) | {"tool": tool, "line": line}


def _speedups_follow_order(columns: Sequence[Column], rows: Sequence[Row]) -> bool:
    """Whether a closing `Speedup` column shows that the first of two builds is the baseline."""
    if (
        len(columns) < 3
        or columns[-1].header.casefold() != "speedup"
        or not (unit := units.find(columns[-2].unit or ""))
    ):
        return False
    agreement = 0.0
    for _, cells in rows:
        with suppress(NotUnderstood):
            first, second, speedup = (numbers.figure(cell).value for cell in cells[-3:])
            agreement += log(second / first) * log(speedup) * (-1 if unit.kind is units.Kind.TIME else 1)
    return columns[-3].role is Role.VALUE and agreement > 0


def _with_arrows_parted(headers: Sequence[str], rows: Sequence[Row]) -> tuple[Sequence[str], Sequence[Row]]:
    """A column of `50.1 → 40.2` becomes one for before and one for after."""
    for place in reversed(range(len(headers))):
        parts = [ARROW.split(cells[place]) for _, cells in rows]
        if all(len(pair) == 2 and all(map(numbers.FIGURE.fullmatch, pair)) for pair in parts):
            rest = re.sub(rf"\w+(?:{ARROW.pattern})\w+", "", headers[place])
            headers = [*headers[:place], f"before {rest}", f"after {rest}", *headers[place + 1 :]]
            rows = [
                (line, [*cells[:place], *pair, *cells[place + 1 :]])
                for (line, cells), pair in zip(rows, parts, strict=True)
            ]
    return headers, rows


def _with_dittos_filled(columns: Sequence[Column], rows: Sequence[Row]) -> list[Row]:
    """People leave a row's first cells empty where they are the same as above."""
    filled = list(rows[:1])
    for line, cells in rows[1:]:
        same = 0
        while same < len(cells) - 1 and columns[same].role is Role.FIELD and cells[same] in ("", '"', "〃"):
            same += 1
        filled.append((line, filled[-1][1][:same] + cells[same:]))
    return filled


def _assigned(name: str, prose: str) -> list[str]:
    return list(set(re.findall(rf"\b{name} ?= ?(\d{{1,9}})\b(?!, ?\d|\.\.|-)", prose, re.I)))


def _columns(headers: Sequence[str], rows: Sequence[list[str]], prose: str, below: str) -> list[Column]:
    """Where a header is silent, its cells or the prose may show that a column holds values, and their unit."""
    columns = _known_layout(headers) or [classify(header) for header in headers]
    as_headed = list(columns)
    declared = any(column.role is Role.VALUE and column.unit for column in columns)
    has_tests = any(llama_bench.TEST.fullmatch(cell) for row in rows for cell in row)
    for place, column in enumerate(columns):
        figures = [match for row in rows if (match := numbers.FIGURE.fullmatch(row[place]))]
        if not column.header and rows and all(names_a_side(row[place]) for row in rows):
            column = replace(column, role=Role.FIELD, name="build")
        if column.role is Role.UNKNOWN and 2 * len(figures) > len(rows):
            with_units = all(units.find(each["early"] or each["late"] or "") for each in figures)
            if with_units or (has_tests and not declared and all("." in each["value"] for each in figures)):
                column = replace(column, role=Role.VALUE, name=column.header)
        if column.role is Role.VALUE and not column.unit:
            if captions.is_another_quantity(column, as_headed) or (
                rows
                and not figures
                and (declared or (not BEFORE.search(column.name) and not AFTER.search(column.name)))
            ):
                column = replace(column, role=Role.REMARK)
            else:
                column = replace(column, unit=captions.implied_unit(column, as_headed, prose, below, has_tests))
        columns[place] = column
    return columns


def _known_layout(headers: Sequence[str]) -> list[Column] | None:
    """For tools whose headers would mislead."""
    if {"n_kv", "s_pp t/s"} <= {header.casefold() for header in headers}:
        return [BATCHED_BENCH.get(header.casefold(), Column(header, Role.REMARK)) for header in headers]
    # compare-llama-bench ends in `unit build`, twice, and a branch may be called `mxfp4` or `prefill`.
    ending = [header.partition(" ") for header in headers[-3:-1]]
    if (
        len(ending) == 2
        and headers[-1].casefold() == "speedup"
        and ending[0][0] == ending[1][0]
        and (unit := unit_in(ending[0][0]))
    ):
        builds = [Column("".join(parts), Role.VALUE, parts[2].strip("()"), unit.name) for parts in ending]
        return [*map(classify, headers[:-3]), *builds, classify(headers[-1])]
    return None


def _chosen(columns: Sequence[Column]) -> list[int]:
    """One column for each run and case. A rate beside its time says nothing more, and has fewer digits."""
    by_meaning: dict[str, list[int]] = {}
    for place, column in enumerate(columns):
        if column.role is Role.VALUE:
            by_meaning.setdefault(f"{column.name.casefold()} {column.fields}", []).append(place)
    chosen = []
    for places in by_meaning.values():
        times = [
            place
            for place in places
            if (unit := units.find(columns[place].unit or "")) and unit.kind is units.Kind.TIME
        ]
        chosen += [place for place in places if columns[place].header == columns[(times or places)[0]].header]
    return sorted(chosen)


def _reading(columns: Sequence[Column], cells: list[str], place: int, case: Value) -> Value:
    column, cell = columns[place], TROPHIES.sub("", cells[place]).strip()
    twins = [at for at, other in enumerate(columns) if other.header == column.header]
    name = f"{column.name or 'column'} {twins.index(place) + 1}" if len(twins) > 1 else column.name
    named_runs = {columns[at].name for at in _chosen(columns)}
    run = {"run": name, "build": case.get("build", name)} if name and len(twins) + len(named_runs) > 2 else {}
    if FAILURE.search(cell) and not numbers.FIGURE.fullmatch(cell):
        return run | {"status": "failed", "reason": cell, "unit": column.unit}
    figure = numbers.figure(cell)
    unit = figure.unit or ((found := units.find(case.get("unit", ""))) and found.name) or column.unit
    if not unit:
        raise NotUnderstood(
            f"nothing gives the unit of {column.header!r}, so more may be faster or slower; "
            "add us, t/s or the like to that header"
        )
    if (at := _spread_of(columns, place)) is not None and cells[at]:
        spread = re.sub(rf"^{numbers.PLUS_MINUS} ?", "", cells[at])
        if re.fullmatch(numbers.NUMBER, spread):
            spread += "%" if "%" in columns[at].header else columns[at].unit or ""
        figure = figure._replace(spread=numbers.figure(f"{figure.value!r} {unit} ± {spread}").spread)
    reading = figure.columns() | {"unit": unit} | ({"samples": case["samples"]} if "samples" in case else {})
    if "modelled" in column.header.casefold():
        reading |= {"evidence": "modelled", "model_time_us": figure.value * units.UNITS[unit].scale * 1e6}
    return run | reading


def _spread_of(columns: Sequence[Column], place: int) -> int | None:
    """The column of spreads that names this one's run, or else the next, unless that names another run."""
    runs = {column.name.casefold() for column in columns if column.role is Role.VALUE and column.name}
    spreads = {at: column for at, column in enumerate(columns) if column.role is Role.SPREAD}
    for at, spread in spreads.items():
        if spread.name and (spread.name.casefold(), spread.fields) == (
            columns[place].name.casefold(),
            columns[place].fields,
        ):
            return at
    following = spreads.get(place + 1)
    is_anothers = following and following.name.casefold() in runs - {columns[place].name.casefold()}
    return place + 1 if following and not is_anothers else None


def _case(columns: Sequence[Column], cells: list[str], value: Column, shape: Value) -> Value:
    texts = {
        column.name: cell
        for column, cell in zip(columns, cells, strict=True)
        if cell and column.role in (Role.FIELD, Role.UNKNOWN)
    }
    case: Value = {}
    for name, cell in (texts | value.fields).items():
        case |= _field(name, cell)
    if "test" in case:
        if "n_prompt" in case and texts.get("n_depth"):
            case |= llama_bench.test_columns(case["n_prompt"], case["n_gen"], numbers.whole(texts["n_depth"]))
    elif "type" in case or "parameters" in case:
        if "n_batch" in case and "n" not in case:
            case["n"] = numbers.whole(case.pop("n_batch"))
        implied = "FLASH_ATTN_EXT" if "kv=" in case.get("parameters", "") else "MUL_MAT"
        if "n_mats" in case or "n_mats=" in case.get("parameters", ""):
            implied = "MUL_MAT_ID"
        if "model" not in case and "kernel" not in case:
            case = shape | case | {"op": case.get("op") or implied}
    if "n_depth" in case and "n_prompt" not in case:
        case["depth"] = case.pop("n_depth")
    return case


def _field(name: str, cell: str) -> Value:
    if ASSIGNMENTS.search(cell) and (
        name == "parameters" or {"type_a", "hsk", "m"} & set(split_parameters(cell.lower()))
    ):
        whole = backend_ops.CASE.search(cell)
        op = whole["op"] if whole else next(iter(OP.findall(cell)), "")
        columns = backend_ops.case_columns(op, whole["parameters"] if whole else cell.removeprefix(op).strip())
        return {column: content for column, content in columns.items() if content}
    if name == "test" or llama_bench.TEST.fullmatch(cell):
        return llama_bench.named_test(cell)
    if name in ("m", "n", "k", "n_depth", "samples"):
        return {name: numbers.whole(cell)}
    if name == "type":
        return {name: backend_ops.TYPES.get(cell.casefold(), cell)}
    if name == "op":
        return {name: cell.upper()}
    if name == "model_gib" and (size := re.fullmatch(r"(\d{1,9}\.\d+) ?(gib|mib|gb|)", cell.casefold())):
        return {name: round(float(size[1]) * GIB[size[2]], 2)}
    if name in (*ORIGIN, *CASE, "unit"):
        return {name: cell}
    return setting("size" if name == "model_gib" else name, cell)
