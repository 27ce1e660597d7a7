"""A run's counts by instruction and by source line."""

import linecache
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from workbench.binary import CodeObject, Instruction

COUNTED = (
    "valu_cycles",
    "lds_cycles",
    "lds_conflict_cycles",
    "lds_misaligned",
    "line_bytes",
    "wasted_bytes",
    "memory_waits",
)


def by_instruction(
    code: CodeObject, instructions: Sequence[Instruction], counts: Mapping[str, np.ndarray]
) -> pd.DataFrame:
    places = [code.locate(instruction.address) for instruction in instructions]
    counts = {**counts, "wasted_bytes": counts["line_bytes"] - counts["used_bytes"]}
    return pd.DataFrame(
        {
            "address": [instruction.address for instruction in instructions],
            "file": [place and place.kernel_file for place in places],
            "line": pd.array([place and place.kernel_line for place in places], "Int64"),
            "inner_file": [place and place.file for place in places],
            "inner_line": pd.array([place and place.line for place in places], "Int64"),
            "instruction": [instruction.text for instruction in instructions],
            **{name: counts[name].round().astype(np.int64) for name in ("executions", *COUNTED)},
        }
    )


def by_line(profile: pd.DataFrame, inner: bool) -> pd.DataFrame:
    """Instructions that have no line share the last row."""
    if inner:
        profile = profile.assign(file=profile["inner_file"], line=profile["inner_line"])
    groups = profile[profile["executions"] > 0].groupby(["file", "line"], dropna=False)
    totals = groups.agg(
        executions=("executions", "max"),
        instructions=("executions", "sum"),
        **{name: (name, "sum") for name in COUNTED},
    ).reset_index()
    totals.insert(2, "source", [source_text(*place) for place in zip(totals["file"], totals["line"], strict=True)])
    return totals


def source_text(file: object, line: int) -> str:
    """The line as the file has it now; empty if the file is not on this machine."""
    if not isinstance(file, str) or not Path(file).is_file():
        return ""
    linecache.checkcache(file)
    return linecache.getline(file, line).rstrip().expandtabs(4)
