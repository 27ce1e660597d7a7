"""Cutting a table's lines into cells, at pipes, tabs, semicolons or commas."""

import csv
import re

from workbench.results.importers.unread import NotUnderstood

PIPE = "|"
DELIMITERS = (PIPE, "\t", ";", ",")
RULE = re.compile(r"[-=:|+ \t─━═┼╪│├┤┌┐└┘┬┴]*")
EMPHASIS = re.compile(r"(?<![\w*\\])(\*{1,3}|`+)(?=\S)([^*`]{1,2000})\1(?![\w*])")
ESCAPE = re.compile(r"\\([^\w\s]|_)")


def is_rule(line: str) -> bool:
    """A line under a header, or a frame."""
    return bool(RULE.fullmatch(line) and re.search("[-=─━═]", line))


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == PIPE:
        inner = re.sub(r"(?<!\\)\|$", "", line.strip().removeprefix(PIPE))
        return [unmarked(cell) for cell in re.split(r"(?<!\\)\|", inner)]
    try:
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        return [cell.strip().removeprefix("**").removesuffix("**") for cell in row]
    except csv.Error as error:
        raise NotUnderstood(f"not CSV: {error}") from None


def unmarked(text: str) -> str:
    """What Markdown would show."""
    return " ".join(ESCAPE.sub(r"\1", EMPHASIS.sub(r"\2", text).replace("<br>", " ")).split())


def fitted(cells: list[str], headers: list[str]) -> list[str]:
    """As many cells as headers. Only empty cells, and those under no header, may come or go."""
    named = max((place + 1 for place, header in enumerate(headers) if header), default=0)
    if len(cells) < named or any(cells[len(headers) :]):
        raise NotUnderstood(f"this row has {len(cells)} cells, and its header {len(headers)}")
    return (cells + [""] * len(headers))[: len(headers)]
