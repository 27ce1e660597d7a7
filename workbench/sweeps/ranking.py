"""Which point wins, and which ones the evidence cannot tell from it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

# Times this close are called tied. It is far inside the model's error, and about a measurement's repeatability.
TIE = 0.02
TIE_BREAKERS = ("lds_cycles", "lds_bytes")


def time_column(rows: "pd.DataFrame") -> str:
    """Measured time if every point that passed has one. The two kinds are never ranked against each other."""
    passed = rows[rows["status"] == "ok"]
    return "time_us" if len(passed) and passed["time_us"].notna().all() else "model_time_us"


def ranked(rows: "pd.DataFrame") -> "pd.DataFrame":
    """The passing points of one problem on one card, best first, with `loss` against the fastest and `tied` with it.

    Among tied modelled times, the point that asks least of the LDS comes first.
    """
    time = time_column(rows)
    passed = rows[rows["status"] == "ok"]
    loss = passed[time] / passed[time].min() - 1
    passed = passed.assign(loss=loss, tied=loss <= TIE)
    rank = passed["loss"] if time == "time_us" else passed["loss"].where(~passed["tied"], 0)
    return passed.assign(rank=rank).sort_values(["rank", *TIE_BREAKERS, "loss"], kind="stable").drop(columns="rank")
