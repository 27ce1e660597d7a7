"""The clang, linker and standard headers inside the ziglang package."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

from workbench.errors import WorkbenchError

LIBCXX_FOLDERS = ("libcxx/include", "libcxxabi/include")
LIBC_FOLDERS = (
    "include",
    "libc/include/x86_64-linux-musl",
    "libc/include/generic-musl",
    "libc/include/x86-linux-any",
    "libc/include/any-linux-any",
)
# Zig's libc++ has no __config_site header: `zig c++` passes its settings as options, and `zig clang` does not.
LIBCXX_SETTINGS = tuple(
    f"-D_LIBCPP_{setting}"
    for setting in (
        "ABI_VERSION=1",
        "ABI_NAMESPACE=__1",
        "HAS_THREADS=1",
        "HAS_MONOTONIC_CLOCK",
        "HAS_TERMINAL",
        "HAS_MUSL_LIBC=1",
        "DISABLE_VISIBILITY_ANNOTATIONS",
        "HAS_VENDOR_AVAILABILITY_ANNOTATIONS=0",
        "HAS_FILESYSTEM=1",
        "HAS_RANDOM_DEVICE",
        "HAS_LOCALIZATION",
        "HAS_UNICODE",
        "HAS_WIDE_CHARACTERS",
        "HAS_NO_STD_MODULES",
        "HAS_TIME_ZONE_DATABASE",
        "PSTL_BACKEND_SERIAL",
        "HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE",
        "ASSERTION_SEMANTIC_DEFAULT=_LIBCPP_ASSERTION_SEMANTIC_IGNORE",
    )
)


@cache
def executable() -> Path:
    package = find_spec("ziglang")
    if package is None or package.origin is None:
        raise WorkbenchError("the bundled clang is missing: pip install ziglang")
    return Path(package.origin).resolve().with_name("zig")


def library() -> Path:
    return executable().with_name("lib")


def standard_header_flags() -> list[str]:
    """Options that make libc++ and musl the standard headers, whatever the machine has installed."""
    folders = [f"-isystem{library() / folder}" for folder in LIBCXX_FOLDERS + LIBC_FOLDERS]
    return ["-nostdinc", *LIBCXX_SETTINGS, *folders]
