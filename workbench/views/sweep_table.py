"""A sweep's rows cut down for a reader, and what they come to."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from workbench import devices, model
from workbench.catalog import Kernel
from workbench.results.rows import BIT_IDENTITY, choice_columns
from workbench.sweeps import ranked, time_column
from workbench.sweeps.ranking import TIE
from workbench.views.text import cell_text

MOST_WINNERS_LISTED = 16
EVIDENCE_SHOWN = ("vgprs", "spilled_vgprs", "occupancy", "nmse", "valu_cycles", "lds_cycles", "lds_conflict_cycles")
TIMES_SHOWN = ("model_time_us", "bound", "time_us", "spread")


def varying(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in rows and rows[name].nunique(dropna=False) > 1]


def spell(values: Mapping[str, Any] | pd.Series, names: Iterable[str]) -> str:
    return " ".join(f"{name}={cell_text(values[name])}" for name in names)


def case_columns(rows: pd.DataFrame, kernel: Kernel) -> list[str]:
    """What tells one problem on one card from another. Only within one are points rivals."""
    return ["device", *varying(rows, ["type", *kernel.dimensions, "tensor"])]


def main_columns(rows: pd.DataFrame, stands_alone: bool) -> list[str]:
    """The columns that differ between the points, and the evidence that there is.

    A table that `stands_alone`, to be pasted, also says what its rows share: the kernel and the problem.
    """
    card = ["target", "device"] if rows["device"].nunique() > rows["target"].nunique() else ["target"]
    case = [name for name in ("kernel", "type", "m", "n", "k") if rows[name].notna().any()]
    choices = [*(case if stands_alone else varying(rows, case)), *varying(rows, [*choice_columns(rows), "compiler"])]
    evidence = ["tensors", "share", *EVIDENCE_SHOWN, *BIT_IDENTITY, *TIMES_SHOWN]
    present = [name for name in evidence if name in rows and rows[name].notna().any()]
    reason = ["reason"] if (rows["status"] != "ok").any() else []
    return [*card, *(name for name in choices if name != "tensor"), "status", *present, *reason]


def summary(rows: pd.DataFrame, kernel: Kernel) -> str:
    """What the points share, the winner of each case, and what the times are worth."""
    parameters = [parameter.name for parameter in kernel.parameters]
    changed = varying(rows, [*parameters, "compiler", "flags"])
    shared = [name for name in ("type", "m", "n", "k", *parameters) if rows[name].nunique() == 1]
    tally = ", ".join(f"{count} {status}" for status, count in rows["status"].value_counts().items())
    compilers = " and ".join(rows["compiler"].dropna().unique())
    lines = ["", f"{kernel.name} {spell(rows.iloc[0], shared)}, by {compilers}: {tally}"]

    keys = case_columns(rows, kernel)
    contests = [group for _, group in rows.groupby(keys, sort=False) if (group["status"] == "ok").sum() > 1]
    for group in contests[:MOST_WINNERS_LISTED]:
        order, time = ranked(group), time_column(group)
        best, ties = order.iloc[0], int(order["tied"].sum()) - 1
        lines.append(
            f"best on {' '.join(filter(None, [best['device'], spell(best, keys[1:])]))}: {spell(best, changed)}, "
            f"{cell_text(best[time])} us {'measured' if time == 'time_us' else 'modelled'}"
            + (f", tied with {ties} more within {TIE:.0%}" if ties else "")
        )
    if len(contests) > MOST_WINNERS_LISTED:
        lines.append(f"and {len(contests) - MOST_WINNERS_LISTED} more cases")
    if (shares := rows.loc[(rows["status"] == "ok") & rows["time_us"].isna(), "sampled"]).min() < 1:
        lines.append(
            f"Outputs were checked on as little as {shares.min():.2%} of the workgroups; `check` runs them all."
        )
    lines += model_caveats(rows)
    return "\n".join(lines)


def model_caveats(rows: pd.DataFrame) -> list[str]:
    """What is known of the model's error for these rows: a sentence for each distinct answer."""
    generations: dict[tuple[str, str], dict[str, None]] = {}
    for kernel, target in rows.loc[rows["model_time_us"].notna(), ["kernel", "target"]].drop_duplicates().to_numpy():
        card = devices.get(target)
        generations.setdefault((model.caveat(kernel, card), kernel), {})[card.generation] = None
    kernels: dict[str, dict[str, list[str]]] = {}
    for (error, kernel), names in generations.items():
        kernels.setdefault(error, {}).setdefault(", ".join(names), []).append(kernel)
    beyond = _cold_weights_caveat(rows)
    if len(kernels) == 1:
        return [f"Modelled times are estimates, not measurements: {error}." for error in kernels] + beyond
    scopes = {
        error: "; ".join(f"{', '.join(names)} on {where}" for where, names in cases.items())
        for error, cases in kernels.items()
    }
    return [f"Modelled times of {scope}: {error}." for error, scope in scopes.items()] + beyond


def _cold_weights_caveat(rows: pd.DataFrame) -> list[str]:
    cases = rows[rows["model_time_us"].notna()].reindex(columns=["kernel", "target", "type", "m", "k", "cache"])
    for kernel, target, type, m, k, _ in cases[cases["cache"] == "cold"].drop_duplicates().to_numpy():
        if model.is_timed_only_warm(kernel, devices.get(target), type, m, k):
            return ["That error was not measured with cold weights that would fit the MALL."]
    return []
