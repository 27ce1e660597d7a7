"""Patches for a checkout, as `git apply` takes them. They are saved outside it."""

import re
import shlex
from collections.abc import Iterator
from difflib import SequenceMatcher
from pathlib import Path

from workbench.cache import digest
from workbench.errors import InputError
from workbench.paths import data_dir

CONTEXT_LINES = 3


def read_saved(path: Path) -> str:
    """With each line's own end, and any bytes that are no UTF-8."""
    text = path.read_bytes().decode(errors="surrogateescape")
    if "\0" in text:
        raise InputError(f"{path} holds zero bytes, as UTF-16 does: save it as UTF-8")
    if "\r" in text and "\n" not in text:
        raise InputError(f"{path} ends its lines with CR, which git cannot patch: use LF or CRLF")
    return text


def with_lf(saved: str) -> str:
    return saved.replace("\r\n", "\n")


def diff(name: Path, saved: str | None, text: str | None) -> str:
    """From a file as it is saved to `text`, whose lines end with LF. None is no file.

    It has no `diff --git` line: git would silently skip those in a checkout that lies inside another.
    """
    hunks = "".join(_hunks(saved or "", text or ""))
    before, after = "/dev/null" if saved is None else f"a/{name}", "/dev/null" if text is None else f"b/{name}"
    return hunks and f"--- {before}\n+++ {after}\n{hunks}"


def _hunks(content: str, text: str) -> Iterator[str]:
    saved, old, new = (re.findall(r".*\n|.+", each) for each in (content, with_lf(content), text))
    end = "\r\n" if saved and saved[0].endswith("\r\n") else "\n"
    for hunk in SequenceMatcher(None, old, new).get_grouped_opcodes(CONTEXT_LINES):
        (_, start, _, new_start, _), (_, _, stop, _, new_stop) = hunk[0], hunk[-1]
        yield f"@@ -{start + bool(old)},{stop - start} +{new_start + bool(new)},{new_stop - new_start} @@\n"
        for kind, first, last, new_first, new_last in hunk:
            lines = [("-" if kind != "equal" else " ") + line for line in saved[first:last]]
            lines += ["+" + line.replace("\n", end) for line in new[new_first:new_last] if kind != "equal"]
            yield from (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def patch_path(checkout: Path, path: str | Path, title: str) -> Path:
    """Refused if it lies in the checkout, or holds anything but an earlier patch with this title."""
    path = Path(path).expanduser()
    if path.resolve().is_relative_to(checkout):
        raise InputError(f"{path} lies in the checkout, which is never written to: give --out a file outside it")
    if path.is_dir() or (path.is_file() and path.stat().st_size and not path.read_bytes().startswith(title.encode())):
        raise InputError(f"{path} is no patch from an earlier run, and is left as it is")
    return path


def save(checkout: Path, patch: str, path: str | Path | None = None) -> Path:
    """By default into the workbench's data folder, under a name that no other patch has."""
    usual = data_dir() / "patches" / f"{checkout.name}-{digest(patch)[:8]}.patch"
    path = patch_path(checkout, path or usual, patch.partition("\n")[0])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(patch.encode(errors="surrogateescape"))
    return path


def command(checkout: Path, path: Path) -> str:
    """That applies the patch in a file."""
    return shlex.join(["git", "-C", str(checkout), "apply", str(path.absolute())])
