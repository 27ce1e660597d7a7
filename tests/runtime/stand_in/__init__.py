"""A Radeon for the tests: the real bindings call a library that runs launches in the emulator."""

import os
from pathlib import Path

from workbench import toolchain

ROOT = Path(__file__).resolve().parents[3]
LAUNCH_US = 2.0
BLAS_US = 25.0
READ_GBPS = 80.0


def environment(folder, card="AMD Radeon 780M Graphics", target="gfx1103:xnack-"):
    """The variables under which a process finds the stand-in. `folder` becomes its ROCm, and holds its log."""
    library = toolchain.host_library([Path(__file__).with_name("forward.c")])
    (folder / "lib").mkdir(parents=True)
    for name in ("libamdhip64.so", "libhipblas.so"):
        (folder / "lib" / name).symlink_to(library)
    return {
        "ROCM_PATH": str(folder),
        "HIP_STAND_IN_CARD": card,
        "HIP_STAND_IN_TARGET": target,
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
    }
