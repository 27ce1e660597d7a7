"""Progress and warnings, on standard error so that results can be piped."""

import sys
import time
from collections.abc import Iterable, Iterator
from typing import TextIO, TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

T = TypeVar("T")
SECONDS_BETWEEN_LOG_LINES = 10

_terminal: TextIO | None = None


def bypass_notebook() -> None:
    """In a notebook that runs unwatched, speak to the terminal that started it and keep the page clean."""
    global _terminal
    _terminal = sys.__stderr__


def say(message: str) -> None:
    print(message, file=_terminal or sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}")


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `items` under a bar in a terminal or notebook, and with an occasional line in a log."""
    console = Console(file=_terminal, force_jupyter=False) if _terminal else Console(stderr=True)
    if console.is_jupyter or console.file.isatty():
        columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
        with Progress(*columns, console=console, transient=True, refresh_per_second=4) as bar:
            yield from bar.track(items, total=total, description=description)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items, 1):
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LOG_LINES:
            say(f"{description}: {done}/{total}")
            last_line = time.monotonic()
        yield item
