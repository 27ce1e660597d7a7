"""The back end's files as text, just enough C++ to find a place in them, and the patch that their edits make."""

import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from workbench.cache import digest
from workbench.errors import InputError
from workbench.ggml import patches
from workbench.ggml.checkout import Checkout
from workbench.ggml.trees.tree import COMMENT_OR_LITERAL, Tree

Files = dict[str, str]
"""Text by its path below src/ggml-cuda, with LF for every line's end."""

CLOSERS = {"(": ")", "{": "}"}


class NotFound(InputError):
    """This version of ggml lacks the place."""


@dataclass(frozen=True)
class Sources:
    root: Path
    backend: Path  # from the root
    saved: Files  # with each line's own end

    @classmethod
    def read(cls, checkout: str | Path) -> "Sources":
        root = Checkout.open(checkout).root
        backend = Tree.find(root).backend
        paths = (path for path in sorted(backend.rglob("*")) if path.suffix in (".cu", ".cuh", ".h") and path.is_file())
        saved = {str(path.relative_to(backend)): patches.read_saved(path) for path in paths}
        return cls(root, backend.relative_to(root), saved)

    @cached_property
    def version(self) -> str:
        return digest(self.saved)

    @cached_property
    def files(self) -> Files:
        return {name: patches.with_lf(text) for name, text in self.saved.items()}

    def edits(self, files: Files) -> dict[str, str]:
        """As `build` takes them."""
        return {
            str(self.backend / name): files[name].encode(errors="replace").decode() for name in self._changed(files)
        }

    def diff(self, files: Files) -> str:
        changed = self._changed(files)
        return "".join(patches.diff(self.backend / name, self.saved[name], files[name]) for name in changed)

    def _changed(self, files: Files) -> list[str]:
        return [name for name, text in files.items() if text != self.files[name]]


@lru_cache(maxsize=64)
def bare(text: str) -> str:
    """With blanks for comments, strings and tabs, so that every offset still holds."""
    return COMMENT_OR_LITERAL.sub(lambda found: re.sub(r".", " ", found[0]), text).replace("\t", " ")


def closing(code: str, opening: int) -> int:
    """Where the bracket at `opening` is closed."""
    depth, opener = 0, code[opening]
    for bracket in re.compile(f"[{opener}{CLOSERS[opener]}]").finditer(code, opening):
        depth += 1 if bracket[0] == opener else -1
        if not depth:
            return bracket.start()
    return len(code)


def line_start(text: str, at: int) -> int:
    return text.rfind("\n", 0, at) + 1


def place(file: str, text: str, at: int) -> str:
    line = text.count("\n", 0, at) + 1
    return f"{file}:{line}"


def spliced(text: str, start: int, end: int, new: str) -> str:
    return text[:start] + new + text[end:]


class Function(NamedTuple):
    start: int
    head: str  # its qualifiers, type and name
    parameters: tuple[str, ...]  # their names
    opening: int  # of its body
    end: int

    @property
    def is_device_only(self) -> bool:
        return "__device__" in self.head and "__host__" not in self.head


def functions(text: str, name: str) -> list[Function]:
    """The definitions of a name, which begin at a line's first column."""
    code, found = bare(text), []
    for head in re.finditer(rf"^\w[^\n(=;]*\b{name}\(", code, re.MULTILINE) if name in code else ():
        close = closing(code, head.end() - 1)
        if body := re.compile(r"\s*{").match(code, close + 1):
            parameters = re.findall(r"[\s*&](\w+)\s*(?:=[^,]*)?(?:,|$)", code[head.end() : close])
            opening = body.end() - 1
            found.append(Function(head.start(), head[0], tuple(parameters), opening, closing(code, opening)))
    return found
