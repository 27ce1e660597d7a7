"""ROCm's own HIP headers and device libraries, which PyPI does not carry: where they are, and compiling with them."""

import os
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from workbench.cache import cached_file, digest
from workbench.errors import InputError, WorkbenchError
from workbench.paths import data_dir
from workbench.toolchain import clang, debian, installations, zig
from workbench.toolchain.clang import Clang

PATH_VARIABLE = "WORKBENCH_HIP_HEADERS"
SHIMS = Path(__file__).resolve().with_name("shims")
PRELUDE = SHIMS / "workbench_prelude.h"
# Each part's Debian package, and where a file of it lies under a ROCm installation or under Debian's /usr.
PARTS = {
    "libamdhip64-dev": ("include/hip/hip_fp8.h",),  # HIP 5 lacks this one, and is too old for ggml
    "libhipblas-dev": ("include/hipblas/hipblas.h",),
    "libhipblas-common-dev": ("include/hipblas-common/hipblas-common.h",),
    "rocm-device-libs-21": ("amdgcn/bitcode/ockl.bc", "lib/llvm*/lib/clang/*/**/amdgcn/bitcode/ockl.bc"),
    "libclang-common-22-dev": ("lib/llvm*/lib/clang/*/include/__clang_hip_runtime_wrapper.h",),
}


@dataclass(frozen=True)
class Sdk:
    include: Path
    device_libraries: Path
    clang_include: Path  # clang's own HIP headers, which the bundled clang ships without
    stamp: str  # changes when any part is upgraded

    @property
    def flags(self) -> tuple[str, ...]:
        """The define is there for the caches, which go by a compiler's options."""
        # Any other folder goes before /usr/include, which may hold an older HIP.
        include = f"{'-idirafter' if self.include == Path('/usr/include') else '-isystem'}{self.include}"
        return f"--rocm-device-lib-path={self.device_libraries}", include, f"-DSDK_{self.stamp}"


def find_sdk() -> Sdk:
    """The first complete set of headers."""
    if sdk := _first_complete():
        return sdk
    raise WorkbenchError(
        f"there are no real HIP headers in {', '.join(map(str, _places()))}: `workbench headers` fetches them. "
        f"{PATH_VARIABLE} names another folder"
    )


def fetch_sdk() -> Sdk:
    """As `find_sdk`, after downloading the headers if there are none."""
    if sdk := _first_complete():
        return sdk
    folder = _places()[0]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        if not _first_complete():
            try:
                debian.unpack(list(PARTS), folder)
            except WorkbenchError as error:
                raise WorkbenchError(
                    f"cannot fetch HIP's headers: {error}\nInstead you can install ROCm 6.3 or later with hipBLAS, or "
                    f"unpack these Debian sid packages into {folder}: {', '.join(PARTS)}"
                ) from None
    return find_sdk()


def with_real_headers(
    compiler: str | Path, standard_headers: Sequence[str] | None = None, fetch: bool = False
) -> Clang:
    """A clang that reads ROCm's headers, once PRELUDE is included. The bundled one has zig's standard headers.

    It leaves the code to ROCm's LLVM, unless it is asked for as "rocm-headers".
    """
    word, get_sdk = str(compiler).strip().casefold(), fetch_sdk if fetch else find_sdk
    if word == "hiprtc":
        raise InputError("hipRTC cannot compile ggml, whose files hold host code: name a ROCm or LLVM installation")
    if word in ("bundled", "rocm-llvm", "rocm-headers"):
        driver, sdk = replace(clang.bundled(), label=word, has_rocm_llvm=word != "rocm-headers"), get_sdk()
        standard = zig.standard_header_flags() if standard_headers is None else standard_headers
        wrappers = f"-isystem{sdk.clang_include}/cuda_wrappers"
        headers = ("-nogpuinc", wrappers, *standard, f"-idirafter{sdk.clang_include}", *sdk.flags)
    else:
        driver = installations.rocm() if word == "rocm" else installations.at(compiler)
        has_rocm = any(flag.startswith("--rocm-path") for flag in driver.header_flags)
        headers = driver.header_flags if has_rocm else (f"--rocm-path={get_sdk().include.parent}", *get_sdk().flags)
    return replace(driver, header_flags=(*headers, f"-idirafter{_shims()}"))


def rocm_headers() -> Clang:
    """The bundled clang with ROCm's headers and maths in place of ours."""
    driver = with_real_headers("rocm-headers")
    return replace(driver, header_flags=(*driver.header_flags, "-include", str(PRELUDE)))


def _shims() -> Path:
    """A copy that is named by its content: the caches go by a compiler's options, and so by this path."""
    content = digest(*(file.read_bytes() for file in sorted(SHIMS.rglob("*.h"))))
    return cached_file("ggml", f"{content}.include", lambda path: shutil.copytree(SHIMS, path))


def _places() -> tuple[Path, ...]:
    if chosen := os.environ.get(PATH_VARIABLE):
        return (Path(chosen).expanduser().absolute(),)
    return data_dir() / "hip-headers", installations.rocm_root(), Path("/usr")


_found: dict[tuple[Path, ...], Sdk] = {}


def _first_complete() -> Sdk | None:
    if (places := _places()) not in _found:
        for folder in places:
            if len(parts := _parts(folder)) == len(PARTS):
                hip, _, _, library, wrapper = parts
                stamp = digest(*(file.stat().st_mtime_ns for file in parts))
                _found[places] = Sdk(hip.parents[1], library.parent, wrapper.parent, stamp)
                break
    return _found.get(places)


def _parts(folder: Path) -> list[Path]:
    prefix = (folder / "usr" if (folder / "usr").is_dir() else folder).resolve()
    found = ([file for pattern in patterns for file in prefix.glob(pattern)] for patterns in PARTS.values())
    return [max(files) for files in found if files]
