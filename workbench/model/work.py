"""What one launch asks of a card, as plain numbers that can be stored."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from workbench.emulator import Run


class Traffic(NamedTuple):
    """One buffer's part in a launch."""

    size: int
    footprint: float  # the bytes of the distinct lines that a workgroup touches, summed over workgroups
    is_weight: bool

    @property
    def distinct(self) -> float:
        return min(self.size, self.footprint)


@dataclass(frozen=True)
class Work:
    workgroups: int
    threads: int
    vgprs: int
    lds_bytes: int
    cu_mode: bool
    traffic: Sequence[Traffic]
    # The rest are the emulator's counts of the same names, for the whole grid.
    waves: float
    valu_cycles: float
    matrix_cycles: float
    transcendental_cycles: float
    salu_instructions: float
    lds_cycles: float
    lds_misaligned: float
    barriers: float
    vmem_dwords: float
    line_bytes: float
    scratch_traffic_bytes: float
    memory_waits: float
    first_touch_waits: float
    memory_wait_cover_cycles: float
    lds_waits: float
    scalar_waits: float

    @classmethod
    def of(cls, run: "Run", weights: Sequence[np.ndarray] = ()) -> "Work":
        launch, kernel = run.launch, run.launch.kernel
        traffic = [
            Traffic(buffer.nbytes, footprint, any(np.may_share_memory(buffer, weight) for weight in weights))
            for buffer, footprint in zip(launch.buffers, run.counts.buffer_footprint_bytes, strict=True)
        ]
        shape = (launch.workgroups, launch.threads, kernel.vgprs, launch.total_lds_bytes, kernel.cu_mode, traffic)
        counted = list(cls.__dataclass_fields__)[len(shape) :]
        return cls(*shape, *(getattr(run.counts, name) for name in counted))
