"""Tuned defaults, kept as data so that a sweep can write them again."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property
from math import inf
from pathlib import Path
from typing import Any

from workbench.catalog.parameters import Value
from workbench.devices import Device
from workbench.ops import Problem

FORMAT_VERSION = 1
TableRow = dict[str, Any]
_DRAFTS: ContextVar[Mapping[str, Sequence[TableRow]]] = ContextVar("drafts")


class Tuned:
    """A kernel's `defaults`, from `{"format": 1, "rows": [{"generation":, "type":, "max_n":, "settings": {}}]}`.

    A row without `generation`, `type` or `max_n` holds for all. Of the rows that fit, one that names the generation is
    preferred, then one that names the type, then the smallest `max_n`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    @cached_property
    def rows(self) -> list[TableRow]:
        return json.loads(self.path.read_text())["rows"]

    def __call__(self, problem: Problem, device: Device) -> Mapping[str, Value]:
        return settings_for(_DRAFTS.get({}).get(self.path.stem, self.rows), problem, device)


def settings_for(rows: Sequence[TableRow], problem: Problem, device: Device) -> Mapping[str, Value]:
    fitting = [
        row
        for row in rows
        if row.get("generation", device.generation) == device.generation
        and problem.has_type(row.get("type", problem.type))
        and problem.n <= row.get("max_n", inf)
    ]
    best = max(fitting, key=precedence, default=None)
    return best["settings"] if best else {}


def precedence(row: TableRow) -> tuple[bool, bool, float]:
    return "generation" in row, "type" in row, -row.get("max_n", inf)


@contextmanager
def drafted(tables: Mapping[str, Sequence[TableRow]]) -> Iterator[None]:
    """These rows stand in for the files of these names, to show what a declaration would make of them."""
    token = _DRAFTS.set(tables)
    try:
        yield
    finally:
        _DRAFTS.reset(token)
