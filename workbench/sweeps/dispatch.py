"""Which kernel should serve which type and batch size, and does ggml agree?"""

from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import pandas as pd

from workbench import formats, registry
from workbench.catalog import Point
from workbench.devices import Device
from workbench.ggml import baselines, routes
from workbench.ops import MulMatId, Problem
from workbench.ops.ggml_problem import TooLarge
from workbench.registry import Ggml
from workbench.results.rows import ORIGIN, checked
from workbench.sweeps.ranking import JITTER, MEASURED_TIE, ranked, time_column
from workbench.sweeps.winners import require_a_pass

FLOAT_RIVALS = ("mmvf", "mmf", "gemm")
QUANTIZED_RIVALS = ("mmvq", "mmq", "mmqf", "dequantize_gemm")
FLOAT_EXPERT_RIVALS = ("mmf_ids",)
QUANTIZED_EXPERT_RIVALS = ("mmvq_ids", "mmq_ids", "mmqf_ids")
# Past these a kernel still works, but cannot win, and emulating it would take most of a study's time.
MOST_COLUMNS = {"mmvf": 16, "mmvq": 16, "mmvq_ids": 16}
LEAST_COLUMNS = {"gemm": 4, "mmqf": 4, "mmqf_ids": 8, "dequantize_gemm": 16}
GGML_RIVALS = ("ggml:mmvf", "ggml:mmf", "ggml:mmvq", "ggml:mmq")
CASE = ("target", "device", "generation", "type", "m", "n", "k")
OURS = ("kernel", "tied_with", "model_time_us", "time_us", "bound", "ggml", "differs", "route_loss")
THEIRS = ("ggml_best", "ggml_loss", "ggml_time_us", "ggml_model_time_us")
OWN_ROUTE = "ggml_route"
GGML_NAMES = {"mmqf": "mmq", "gemm": routes.BLAS, "dequantize_gemm": routes.BLAS}


def rivals(problem: Problem, cards: Sequence[Device], ggml: Ggml = None) -> list[Point]:
    """Every kernel that might serve the problem, at its defaults for each card. With `ggml`, its kernels too."""
    is_float = problem.type in formats.FLOATS
    if isinstance(problem, MulMatId):
        names: Sequence[str] = FLOAT_EXPERT_RIVALS if is_float else QUANTIZED_EXPERT_RIVALS
    else:
        names = FLOAT_RIVALS if is_float else QUANTIZED_RIVALS
    fitting = [name for name in names if LEAST_COLUMNS.get(name, 1) <= problem.n <= MOST_COLUMNS.get(name, problem.n)]
    kernels = [registry.get(name) for name in fitting]
    if ggml:
        kernels += [each for name in GGML_RIVALS for each in registry.every(name, ggml) if problem.type in each.types]
    return list(filter(_can_run, (kernel.point(problem, card) for kernel in kernels for card in cards)))


def _can_run(point: Point) -> bool:
    try:
        return not point.objection()
    except TooLarge:  # a vocabulary's matrix, expanded to f16
        return False


def with_own_routes(rows: pd.DataFrame, points: Sequence[Point]) -> pd.DataFrame:
    """The rows of `points`, with what each ggml's own host code picks, where that can be run."""
    own = {
        (point.declaration.origin["ggml_tree"], point.device.name, point.type, point.n): baselines.route(point)
        for point in points
        if point.declaration.origin
    }
    if not any(own.values()):
        return rows
    cases = rows[["ggml_tree", "device", "type", "n"]].itertuples(index=False)
    return rows.assign(**{OWN_ROUTE: list(map(own.get, cases))})


def named(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that a decision names: the best of ours, those that tie with it, and each of ggml's."""
    is_ggmls = rows["kernel"].isin(GGML_RIVALS)
    leaders = [ranked(case).query("tied") for _, case in rows[~is_ggmls].groupby(["device", "type", "n"])]
    return pd.concat([*leaders, rows[is_ggmls]])


def decide(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each card, type and batch size, and for each ggml that was run.

    `differs` is set where our kernel of the kind that ggml picks is slower than our best, by `route_loss`, and not tied
    with it. `ggml_loss` is what ggml's pick loses against the best of ggml's own kernels, where those were run.
    """
    decisions = []
    for _, group in rows.groupby(["device", "type", "n"], sort=False):
        case, is_ggmls = group.iloc[0], group["kernel"].isin(GGML_RIVALS)
        usual = routes.mul_mat_route(case["type"], case["n"], case["generation"], case["m"], case["k"])
        for theirs in list(_among_ggmls(group[is_ggmls], usual)) or [{"ggml": usual}]:
            decisions.append(
                {name: case[name] for name in CASE} | _among_ours(group[~is_ggmls], theirs["ggml"]) | theirs
            )
    origin = [name for name in ORIGIN if name in rows]
    table = pd.DataFrame(decisions).reindex(columns=[*CASE, *OURS, *THEIRS, *origin, "evidence", "checked"])
    card_order = {device: place for place, device in enumerate(rows["device"].unique())}
    return table.sort_values("device", key=lambda names: names.map(card_order), kind="stable", ignore_index=True)


def _among_ours(rows: pd.DataFrame, route: str | None) -> dict[str, Any]:
    order, time = ranked(rows), time_column(rows)
    decision: dict[str, Any] = {"differs": False}
    if len(order):
        best = order.loc[order[time].sort_index().idxmin()]
        tied = order.loc[order["tied"] & (order["kernel"] != best["kernel"]), "kernel"]
        decision |= {"kernel": best["kernel"], "tied_with": " ".join(tied), time: best[time], "bound": best["bound"]}
        decision |= {"evidence": "measured" if time == "time_us" else "modelled", "checked": checked(order)[best.name]}
    if len(on_route := order[order["kernel"].map(lambda name: GGML_NAMES.get(name, name)) == route]):
        decision |= {"differs": not on_route["tied"].iloc[0], "route_loss": on_route["loss"].iloc[0]}
    return decision


def _among_ggmls(rows: pd.DataFrame, usual: str | None) -> Iterator[dict[str, Any]]:
    """BLAS is no kernel of ggml's, so a route to it has no loss."""
    for _, build in rows.groupby("ggml_tree", sort=False) if len(rows) else ():
        order, time = ranked(build), time_column(build)
        route = next(iter(build.get(OWN_ROUTE, pd.Series()).dropna()), usual)
        decision = {name: build[name].iloc[0] for name in ORIGIN} | {"ggml": route}
        if len(order):
            decision["ggml_best"] = order.loc[order[time].idxmin(), "kernel"].removeprefix("ggml:")
        if len(chosen := order[order["kernel"] == f"ggml:{route}"]):
            decision |= {"ggml_loss": chosen["loss"].iloc[0], f"ggml_{time}": chosen[time].iloc[0]}
        yield decision


def overtakes(rows: pd.DataFrame, challenger: str, incumbent: str) -> int | None:
    """For one card and type, the batch size from which `challenger` is faster and not tied, at every size tried."""
    start = None
    for n, group in rows[rows["kernel"].isin([challenger, incumbent])].groupby("n"):
        order = ranked(group)
        leads = list(order.loc[order["tied"], "kernel"]) == [challenger]
        start = (start or int(n)) if leads else None
    return start


def holders(rows: pd.DataFrame) -> pd.DataFrame:
    """For each type, card and batch size, the likeliest winner's row. No kernel loses its place to mere noise."""
    require_a_pass(rows)
    ours = rows[(rows["status"] == "ok") & ~rows["kernel"].isin(GGML_RIVALS)]
    held = [place for _, group in ours.groupby(["type", "device"], sort=False) for place in _steady(group)]
    return rows.loc[held].reset_index(drop=True)


def _steady(rows: pd.DataFrame) -> Iterator[Hashable]:
    holder = ""
    for _, case in rows.groupby("n"):
        order, noise = ranked(case).sort_index(), MEASURED_TIE if time_column(case) == "time_us" else JITTER
        keeps = order[(order["kernel"] == holder) & order["tied"] & (order["loss"] <= noise)]
        place = (keeps if len(keeps) else order)["loss"].idxmin()
        holder = order.at[place, "kernel"]
        yield place
