"""What an emulation found."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from workbench.emulator import abi
from workbench.emulator.counts import Counts
from workbench.emulator.decode import COSTS
from workbench.emulator.faults import Fault
from workbench.emulator.program import Program
from workbench.launch import Launch

if TYPE_CHECKING:
    import pandas as pd


class Run:
    """One emulated launch: its `faults`, its `counts`, and the share of its workgroups that ran (`sampled`)."""

    def __init__(
        self,
        launch: Launch,
        faults: list[Fault],
        sampled: float,
        program: Program,
        counters: np.ndarray,
        footprint_lines: np.ndarray,
        examples: np.ndarray,
    ) -> None:
        self.launch = launch
        self.faults = faults
        self.sampled = sampled
        self._program = program
        self._examples = examples
        self._footprints = [round(lines * abi.LINE_BYTES) for lines in footprint_lines]
        self._columns = dict(zip(abi.COUNTERS, counters.T, strict=True))
        self._columns |= zip(COSTS, program.costs.T * self._columns["executions"], strict=True)

    @cached_property
    def counts(self) -> Counts:
        return Counts(
            waves=self.launch.workgroups * -(-self.launch.threads // abi.LANES),
            workgroup_footprint_bytes=sum(self._footprints[abi.FIRST_BUFFER_REGION :]),
            buffer_footprint_bytes=tuple(self._footprints[abi.FIRST_BUFFER_REGION :]),
            **{name: round(column.sum()) for name, column in self._columns.items() if name != "executions"},
        )

    @property
    def instructions(self) -> int:
        """Wave-instructions executed."""
        return self.counts.instructions

    @cached_property
    def profile(self) -> "pd.DataFrame":
        """A row for each instruction, in order of address."""
        import pandas as pd

        instructions = self._program.instructions
        locations = [self.launch.kernel.code.locate(item.address) for item in instructions]
        counted = {name: column.round().astype(np.int64) for name, column in self._columns.items()}
        return pd.DataFrame(
            {
                "address": self._program.addresses,
                "file": [location and location.kernel_file for location in locations],
                "line": pd.array([location and location.kernel_line for location in locations], "Int64"),
                "inner_file": [location and location.file for location in locations],
                "inner_line": pd.array([location and location.line for location in locations], "Int64"),
                "instruction": [item.text for item in instructions],
                **{name: counted[name] for name in ("executions", "valu_cycles", "lds_cycles", "lds_conflict_cycles")},
                "lds_misaligned": counted["lds_misaligned"],
                "line_bytes": counted["line_bytes"],
                "wasted_bytes": counted["line_bytes"] - counted["used_bytes"],
                "memory_waits": counted["memory_waits"],
            }
        )

    @cached_property
    def lds(self) -> "pd.DataFrame":
        """A row for each instruction that used the LDS."""
        used = self.profile[self.profile["lds_cycles"] > 0].rename(columns=lambda name: name.removeprefix("lds_"))
        columns = ["line", "instruction", "cycles", "conflict_cycles", "executions", "misaligned", "address", "file"]
        return used[columns].reset_index(drop=True)
