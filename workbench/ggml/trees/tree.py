"""A ggml source tree: where its kernels are defined, and what each file includes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from workbench.cache import digest
from workbench.errors import InputError, unknown

BACKEND = "src/ggml-cuda"
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*"([^"]+)"', re.MULTILINE)
KERNEL = re.compile(r"__global__\s+void\s+(?:__launch_bounds__\(.*\)\s+)?(\w+)\s*\(")
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])')""", re.DOTALL)
CLOSING_BRACE = re.compile(r"^}", re.MULTILINE)
CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if|endif)", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    text: str
    digest: str
    includes: tuple[str, ...]
    kernels: dict[str, int]  # where each kernel's parameter list begins


def read(path: Path) -> Source:
    status = path.stat()
    return _read(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=2048)
def _read(path: Path, *_version: int) -> Source:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    kernels = {match[1]: match.end() for match in KERNEL.finditer(text)}
    return Source(text, digest(text), tuple(INCLUDE.findall(text)), kernels)


@dataclass(frozen=True)
class Tree:
    root: Path  # the folder that holds ggml's include/ and src/

    @classmethod
    def find(cls, path: "str | Path | Tree") -> "Tree":
        """The ggml in a checkout of ggml itself, or of a project that carries it, such as llama.cpp."""
        if isinstance(path, Tree):
            return path
        folder = Path(path).expanduser().resolve()
        for root in (folder, folder / "ggml", *folder.parents[:2]):
            if (root / BACKEND / "common.cuh").is_file():
                return cls(root)
        raise InputError(f"{path} is no ggml or llama.cpp source tree: it has no [ggml/]{BACKEND}/common.cuh")

    @property
    def backend(self) -> Path:
        return self.root / BACKEND

    @property
    def include_folders(self) -> tuple[Path, ...]:
        return self.root / "include", self.root / "src", self.backend

    def units(self) -> list[Path]:
        """Every file that ggml's own build compiles."""
        return sorted(self.backend.rglob("*.cu"))

    def dependencies(self, *files: Path) -> list[Path]:
        """`files` and the tree's files that they can include, whichever way their conditionals go."""
        found, pending = set(files), list(files)
        while pending:
            current = pending.pop()
            for name in read(current).includes:
                places = (folder / name for folder in (current.parent, *self.include_folders))
                included = next((place.resolve() for place in places if place.is_file()), None)
                if included and included not in found:
                    found.add(included)
                    pending.append(included)
        return sorted(found)

    def digest(self, *files: Path) -> str:
        """Equal for two trees, wherever they lie, if `files` compile to the same code in both."""
        return digest(*((path.name, read(path).digest) for file in files for path in self.dependencies(file)))

    def kernels(self) -> dict[str, Path]:
        """Each `__global__` function or template, with the file that defines it."""
        return {name: file for file in sorted(self.backend.glob("*.cu*")) for name in read(file).kernels}

    def types(self) -> set[str]:
        """As in ggml.h, without GGML_TYPE_."""
        return set(re.findall(r"GGML_TYPE_(\w+) +=", read(self.root / "include/ggml.h").text))

    def home(self, kernel: str) -> Path:
        kernels = self.kernels()
        if kernel not in kernels:
            raise unknown(f"kernel of {self.root}", kernel, kernels)
        return kernels[kernel]


def through_kernels(file: Path, kernels: Iterable[str]) -> str:
    """The text of `file` as far as the last of `kernels`.

    The host code after a kernel instantiates it hundreds of times, which takes a minute where one takes a second.
    """
    if file.suffix != ".cu":  # a header instantiates nothing by itself
        return f'#include "{file.name}"\n'
    source = read(file)
    end = CLOSING_BRACE.search(source.text, max(source.kernels[kernel] for kernel in kernels))
    text = source.text[: end.end()] if end else source.text
    directives = CONDITIONAL.findall(text)
    return text + "\n#endif" * (directives.count("if") - directives.count("endif")) + "\n"
