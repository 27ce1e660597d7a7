"""What a compile reads: the source, its defines, and the headers that its #include lines can reach."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from workbench.cache import cached_file, digest
from workbench.errors import InputError
from workbench.paths import KERNELS

KERNEL_HEADERS = KERNELS / "include"
HIP_HEADERS = Path(__file__).resolve().with_name("include")
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>).*$', re.MULTILINE)

Defines = Mapping[str, int | float | bool | str]


def source_file(source: str | Path) -> Path:
    path = Path(source).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"{source}: {'not a file' if path.exists() else 'no such file'}")
    with path.open("rb") as file:
        if b"\0" in file.read(256):
            raise InputError(f"{source}: not UTF-8 text. It is a binary file, or a source saved as UTF-16")
    return path


def saved(files: Mapping[str, str]) -> Path:
    """A lasting folder that holds `files`."""
    for name in files:
        if not name or name.startswith("/") or ".." in PurePosixPath(name).parts:
            raise InputError(f"{name!r} cannot name a generated file: give a relative path with no '..'")

    def write(folder: Path) -> None:
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")

    return cached_file("sources", digest(*(part.encode() for file in sorted(files.items()) for part in file)), write)


def header_folders(generated: Mapping[str, str] | None) -> tuple[Path, ...]:
    return (saved(generated), KERNEL_HEADERS) if generated else (KERNEL_HEADERS,)


def macros(defines: Defines | None) -> dict[str, str]:
    """Each macro's replacement text."""
    if not isinstance(defines, Mapping | None):
        raise InputError(f"defines must be a dict, as in {{'PAD': 1}}, not {defines!r}")
    texts = {}
    for name, value in sorted((defines or {}).items()):
        if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name):
            raise InputError(f"cannot define {name!r}: not a macro name")
        value = value.item() if isinstance(value, np.generic) else value
        text = str(int(value) if isinstance(value, bool) else value)
        if not isinstance(value, int | float | str) or re.search(r"[\n\r\0]", text):
            raise InputError(f"cannot define {name} as {value!r}: give a number, a bool or one line of text")
        texts[name] = text
    return texts


def reachable(source: Path, folders: Sequence[Path]) -> list[Path]:
    """The source and every header in `folders` or beside it that it could include, under any defines."""
    files = [source]
    for file in files:
        for line in INCLUDE.finditer(read_source(file)):
            header = find_header(line, file, folders)
            if header and header not in files:
                files.append(header)
    return files


def source_digest(source: str | Path) -> str:
    """A key that changes with the source and with any header that it can include."""
    files = reachable(source_file(source), (KERNEL_HEADERS, HIP_HEADERS))
    return digest(*(file.read_bytes() for file in files))


def read_source(file: Path) -> str:
    return file.read_text(encoding="utf-8-sig", errors="replace")


def find_header(line: re.Match[str], includer: Path, folders: Iterable[Path]) -> Path | None:
    searched = (includer.parent, *folders) if line["quoted"] else folders
    candidates = (folder / (line["quoted"] or line["angled"]) for folder in searched)
    return next((path.resolve() for path in candidates if path.is_file()), None)
