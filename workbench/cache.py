"""Files cached under a digest of everything that went into them."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from workbench.paths import cache_dir


def digest(*parts: object) -> str:
    """A key for bytes, and for any value whose `repr` tells it from all others."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        hasher.update(len(data).to_bytes(8, "little"))
        hasher.update(data)
    return hasher.hexdigest()[:32]


def cached_file(section: str, name: str, build: Callable[[Path], object]) -> Path:
    """The cached file `name`, which `build(path)` writes on a miss, in a throwaway folder of its own.

    The file appears whole or not at all, and of several processes that want it only one builds it.
    """
    path = cache_dir(section) / name
    if path.exists():
        return path
    with FileLock(cache_dir("locks") / digest(section, name)):
        if not path.exists():
            with TemporaryDirectory(dir=path.parent, prefix=".building-") as scratch:
                draft = Path(scratch) / name
                build(draft)
                draft.replace(path)
    return path
