"""A user's extra compiler options."""

import re
import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from workbench.errors import InputError

FOLDER_OPTIONS = ("-I", "-isystem", "-iquote", "-idirafter")
PATH_OPTIONS = (*FOLDER_OPTIONS, "--rocm-path=", "--rocm-device-lib-path=", "--hip-path=")
JOINED_PATH = re.compile(f"({'|'.join(PATH_OPTIONS)})(.+)")


def absolute_flags(flags: str | Iterable[str]) -> tuple[str, ...]:
    """The options, each path made absolute and joined to its option, since compilers run in a folder of their own."""
    try:
        words = iter(shlex.split(flags) if isinstance(flags, str) else map(str, flags))
    except ValueError as error:
        raise InputError(f"cannot read the compiler flags {flags!r}: {error}") from None
    options = []
    for word in words:
        if word == "-include":
            name = next(words, "")
            options += [word, _absolute(name) if Path(name).is_file() else name]
        elif match := JOINED_PATH.fullmatch(word + next(words, "") if word in FOLDER_OPTIONS else word):
            options.append(match[1] + _absolute(match[2]))
        else:
            options.append(word)
    return tuple(options)


def include_folders(options: Sequence[str]) -> list[Path]:
    matches = (JOINED_PATH.fullmatch(option) for option in options)
    return [Path(match[2]) for match in matches if match and match[1] in FOLDER_OPTIONS]


def _absolute(path: str) -> str:
    return str(Path(path).expanduser().absolute())
