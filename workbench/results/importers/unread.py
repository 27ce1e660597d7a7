"""Lines that look like data and were not understood."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

MOST_QUOTED = 8
MOST_NUMBERED = 40
LONGEST_QUOTE = 100


class NotUnderstood(ValueError):
    """One line cannot be read. The rest of its file still can."""


@dataclass
class Unread:
    source: str
    causes: dict[int, str] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    """The text, for quoting."""

    def add(self, line: int, cause: str) -> None:
        self.causes.setdefault(line, cause)

    @contextmanager
    def at(self, line: int) -> Iterator[None]:
        try:
            yield
        except NotUnderstood as error:
            self.add(line, str(error))

    def messages(self) -> list[str]:
        numbers = sorted(self.causes)
        messages = [
            f"{self.source}, line {line}: {self.causes[line]}{self._quote(line)}" for line in numbers[:MOST_QUOTED]
        ]
        if rest := numbers[MOST_QUOTED:]:
            listed = ", ".join(map(str, rest[:MOST_NUMBERED])) + (", ..." if len(rest) > MOST_NUMBERED else "")
            messages.append(f"{self.source}: {len(rest)} more lines were not understood: {listed}")
        return messages

    def _quote(self, line: int) -> str:
        text = " ".join(self.lines[line - 1].split()) if line <= len(self.lines) else ""
        if len(text) > LONGEST_QUOTE:
            text = f"{text[: LONGEST_QUOTE // 2]} ... {text[-LONGEST_QUOTE // 2 :]}"
        return f": {text!r}" if len(text) > 1 else ""
