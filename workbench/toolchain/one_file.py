"""Folding a source, its defines and its headers into one file that any HIP compiler takes."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path

from workbench.toolchain.includes import (
    INCLUDE,
    Defines,
    find_header,
    header_folders,
    macros,
    read_source,
    source_file,
)

# Comments and strings are matched too, so that what looks like a directive inside them is passed over.
DIRECTIVE = re.compile(
    r"""/\*.*?\*/ | //[^\n]* | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])' |
    ^[ \t]*\#[ \t]*(?P<word>include[ \t]*(?:"[^"\n]+"|<[^>\n]+>)|pragma[ \t]+once|if|el|endif)""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


def standalone(source: str | Path, defines: Defines | None = None, headers: Mapping[str, str] | None = None) -> str:
    """One file for `hipcc -std=c++20`: the defines written out, and all but HIP's and the standard headers inlined."""
    settings = "".join(f"#define {name} {text}\n" for name, text in macros(defines).items())
    body = _Inliner(header_folders(headers)).expand(source_file(source).resolve())
    return f"{settings}\n{body}" if settings else body


class _Inliner:
    def __init__(self, folders: tuple[Path, ...]) -> None:
        self.folders = folders
        self.open_files: list[Path] = []
        self.branches: list[int] = []  # the #if branches that enclose the current line
        self.branch_numbers = count()
        self.once: set[Path] = set()
        self.inlined_under: dict[Path, list[list[int]]] = {}

    def expand(self, file: Path) -> str:
        self.open_files.append(file)
        text = DIRECTIVE.sub(self._replace, read_source(file))
        self.open_files.pop()
        return text

    def _replace(self, match: re.Match[str]) -> str:
        word, file = match["word"] or "", self.open_files[-1]
        if word.startswith("pragma"):
            self.once.add(file)
            return ""
        if word in ("el", "endif"):
            del self.branches[-1:]
        if word in ("if", "el"):
            self.branches.append(next(self.branch_numbers))
        if (line := INCLUDE.match(match[0])) and (header := find_header(line, file, self.folders)):
            return self._inline(header)
        return match[0]

    def _inline(self, header: Path) -> str:
        earlier = self.inlined_under.setdefault(header, [])
        surely_seen = any(self.branches[: len(branches)] == branches for branches in earlier)
        if header in self.open_files or (header in self.once and surely_seen):
            return ""
        earlier.append(self.branches.copy())
        text = re.sub(r"\n{3,}", "\n\n", self.expand(header)).strip("\n")
        if header in self.once and (self.branches or len(earlier) > 1):
            guard = re.sub(r"\W", "_", f"INLINED_{list(self.inlined_under).index(header)}_{header.name.upper()}")
            text = f"#ifndef {guard}\n#define {guard}\n{text}\n#endif"
        return f"// ---- {header.name}\n{text}\n// ---- end of {header.name}\n"
