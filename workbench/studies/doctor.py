"""What works on this machine. Each part is tried, not looked for."""

import platform
from collections.abc import Callable
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from workbench import devices, emulator, runtime, toolchain
from workbench.errors import WorkbenchError
from workbench.paths import cache_dir, data_dir
from workbench.toolchain import ggml

PROBE = """
extern "C" __attribute__((global)) void squares(int* out) {
    int lane = __builtin_amdgcn_workitem_id_x();
    out[lane] = lane * lane;
}
"""


def _compiler() -> str:
    cards = devices.resolve()
    names = {toolchain.compile_text(PROBE, card).compiler for card in cards}
    return f"{', '.join(names)} builds for {', '.join(card.target.name for card in cards)}"


def _emulator() -> str:
    for card in devices.resolve():
        squares = np.zeros(32, np.int32)
        emulator.emulate(toolchain.compile_text(PROBE, card).kernel("squares"), grid=1, block=32, args=[squares])
        if not np.array_equal(squares, np.arange(32) ** 2):
            raise WorkbenchError(f"a probe kernel gave wrong values on {card.target}")
    return "ran a probe kernel on every generation"


def _folders() -> str:
    return f"caches in {cache_dir('')} (safe to delete), results in {data_dir()}"


def _gpu() -> str:
    runtime.gpu(0)
    return "; ".join(f"{gpu.index}: {gpu.device}, driver {gpu.driver}" for gpu in runtime.gpus())


def _packages(*names: str, remedy: str) -> Callable[[], str]:
    def versions() -> str:
        try:
            return ", ".join(f"{name} {version(name)}" for name in names)
        except PackageNotFoundError as error:
            raise WorkbenchError(f"{error.name} is not installed: {remedy}") from error

    return versions


# Each part, whether the workbench is of any use without it, and its trial.
PARTS: list[tuple[str, bool, Callable[[], str]]] = [
    ("host", True, lambda: f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"),
    ("folders", True, _folders),
    ("compiler", True, _compiler),
    ("emulator", True, _emulator),
    ("notebooks", False, _packages("jupyterlab", "papermill", "altair", remedy="install the workbench again")),
    ("gpu", False, _gpu),
    ("rocm compiler", False, lambda: toolchain.compiler_name("rocm")),
    ("hiprtc", False, lambda: toolchain.compiler_name("hiprtc")),
    ("ggml headers", False, lambda: str(ggml.find_sdk().include)),
    ("dask", False, _packages("distributed", remedy="`./run setup dask`, or install the extra `dask`")),
]


def examine() -> list[dict[str, str]]:
    """A row for each part: `ok`, `absent` where it is optional, or `broken`."""
    rows = []
    for part, essential, trial in PARTS:
        try:
            status, detail = "ok", trial()
        except (WorkbenchError, OSError, ImportError) as error:
            status, detail = "broken" if essential else "absent", str(error)
        rows.append({"part": part, "status": status, "detail": detail})
    return rows
