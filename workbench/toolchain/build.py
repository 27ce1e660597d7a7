"""Compiling a source for one target."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from workbench import devices
from workbench.binary import CodeObject
from workbench.devices import Device, Target
from workbench.errors import InputError
from workbench.toolchain import clang, diagnostics, installations, rtc, sdk
from workbench.toolchain.build_cache import build_once
from workbench.toolchain.flags import absolute_flags
from workbench.toolchain.includes import Defines, header_folders, macros, saved, source_file
from workbench.toolchain.job import Compiler, Job
from workbench.toolchain.process import MEMORY_LIMIT_MIB, TIME_LIMIT_S, Limits

# NVIDIA, and the AMD chips whose code can be inspected though not emulated: Vega, CDNA and the first RDNA.
OUTSIDE_RDNA = re.compile(r"sm_\d+a?|gfx(90[0-9ac]|942|950|101[0-3])")


def compile(
    source: str | Path,
    target: str | Target | Device,
    defines: Defines | None = None,
    *,
    flags: str | Iterable[str] = (),
    compiler: str | Path = "bundled",
    headers: Mapping[str, str] | None = None,
    timeout_s: float = TIME_LIMIT_S,
    memory_mib: int = MEMORY_LIMIT_MIB,
) -> CodeObject:
    """Compile a HIP source file's device code, or find it in the cache.

    `target` is a gfx name, a generation or a card, or "sm_90" and the like for NVRTC. `compiler` is "bundled",
    "rocm-headers" (the bundled clang with ROCm's headers), "rocm-llvm" (its front end before ROCm's LLVM),
    "hiprtc", "rocm", or the path of a ROCm or LLVM installation. `headers` are extra includes, from name to text.
    """
    options = tuple(f"-D{name}={text}" for name, text in macros(defines).items())
    job = Job(source_file(source), _target_name(target), options, absolute_flags(flags), header_folders(headers))
    chosen = _choose(compiler, job.target)
    outcome = build_once(chosen, job, Limits(timeout_s, memory_mib))
    if outcome.image is None:
        raise diagnostics.failure(job, outcome.diagnostics, chosen.stands_in_for_rocm)
    if job.target.startswith("sm_"):
        from workbench.binary.cubin import Cubin

        return Cubin(outcome.image, chosen.name)
    return CodeObject(outcome.image, chosen.name)


def compile_text(
    text: str,
    target: str | Target | Device,
    defines: Defines | None = None,
    *,
    name: str = "kernel.hip",
    **options: Any,
) -> CodeObject:
    """As `compile`, for source held in a string. It is saved in the cache, so that its lines can be shown later."""
    return compile(saved({name: text}) / name, target, defines, **options)


def compiler_name(compiler: str | Path = "bundled", target: str | Target | Device = "gfx1100") -> str:
    """What `CodeObject.compiler` says for code that `compiler` builds. Raises if that compiler is not there."""
    return _choose(compiler, _target_name(target)).name


def _choose(compiler: str | Path, target: str) -> Compiler:
    word = str(compiler).strip().casefold()
    if target.startswith("sm_"):
        if word not in ("bundled", "nvrtc"):
            raise InputError(f"compiler {str(compiler)!r} builds for AMD targets only; {target} is built by NVRTC")
        return rtc.nvrtc()
    if word == "bundled":
        return clang.bundled()
    if word == "rocm-headers":
        return sdk.rocm_headers()
    if word == "rocm-llvm":
        return replace(clang.bundled(), has_rocm_llvm=True)
    if word == "hiprtc":
        return rtc.hiprtc()
    if word == "nvrtc":
        raise InputError(f"NVRTC builds for NVIDIA targets only, not for {target}")
    return installations.rocm() if word == "rocm" else installations.at(compiler)


def _target_name(target: str | Target | Device) -> str:
    if isinstance(target, str):
        if OUTSIDE_RDNA.fullmatch(name := target.strip().lower()):
            return name
        target = devices.get(target)
    return target.target.name if isinstance(target, Device) else target.name
