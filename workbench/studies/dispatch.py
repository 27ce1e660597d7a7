"""Which kernel should serve which type and batch size, and does ggml agree?"""

from collections.abc import Sequence

import pandas as pd

from workbench import catalog, formats
from workbench.catalog import Point
from workbench.errors import InputError
from workbench.ops import MulMatId, Problem, ggml_routes
from workbench.ops.ggml_problem import TooLarge
from workbench.studies.bench import Bench
from workbench.sweeps import ranked, time_column

FLOAT_RIVALS = ("mmvf", "mmf", "gemm")
QUANTIZED_RIVALS = ("mmvq", "mmq", "mmqf", "dequantize_gemm")
FLOAT_EXPERT_RIVALS = ("mmf_ids",)
QUANTIZED_EXPERT_RIVALS = ("mmvq_ids", "mmq_ids")
# Past these a kernel still works, but cannot win, and emulating it would take most of a study's time.
MOST_COLUMNS = {"mmvf": 16, "mmvq": 16, "mmvq_ids": 16}
LEAST_COLUMNS = {"gemm": 4, "mmqf": 4, "dequantize_gemm": 16}
GGML_NAMES = {"mmqf": "mmq", "gemm": ggml_routes.BLAS, "dequantize_gemm": ggml_routes.BLAS}


def rivals(bench: Bench, problem: Problem) -> list[Point]:
    """Every kernel that might serve the problem, at its defaults for each card."""
    is_float = problem.type in formats.FLOATS
    if isinstance(problem, MulMatId):
        names: Sequence[str] = FLOAT_EXPERT_RIVALS if is_float else QUANTIZED_EXPERT_RIVALS
    else:
        names = FLOAT_RIVALS if is_float else QUANTIZED_RIVALS
    fitting = [name for name in names if LEAST_COLUMNS.get(name, 1) <= problem.n <= MOST_COLUMNS.get(name, problem.n)]
    points = [catalog.get(name).point(problem, card) for name in fitting for card in bench.cards]
    return list(filter(_can_run, points))


def _can_run(point: Point) -> bool:
    try:
        return not point.objection()
    except TooLarge:  # a vocabulary's matrix, expanded to f16
        return False


def contest(
    bench: Bench, types: Sequence[str], batch_sizes: Sequence[int], m: int, k: int, cache: str = "cold"
) -> pd.DataFrame:
    """A sweep's row for each rival, card, type and batch size."""
    if not types or not batch_sizes:
        raise InputError("at least one type and one batch size are needed")
    first_rival = {
        name: "mmf" if name in formats.FLOATS else "mmq" for name in (formats.get(type).name for type in types)
    }
    problems = [
        bench.problem(kernel, type, m=m, n=n, k=k)
        for type, kernel in first_rival.items()
        for n in bench.few(sorted(batch_sizes))
    ]
    return bench.run([point for problem in problems for point in rivals(bench, problem)], "dispatch", cache=cache)


def decide(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each card, type and batch size.

    `differs` is set where our kernel of the kind that ggml picks is slower than our best, by `ggml_loss`, and not tied
    with it. That compares routes among our kernels; it does not time ggml's.
    """
    decisions = []
    for _, group in rows.groupby(["device", "type", "n"], sort=False):
        case = group.iloc[0]
        order, time = ranked(group), time_column(group)
        route = ggml_routes.mul_mat_route(case["type"], case["n"], case["generation"], case["m"], case["k"])
        on_route = order[order["kernel"].map(lambda name: GGML_NAMES.get(name, name)) == route]
        decision = {name: case[name] for name in ("target", "device", "generation", "type", "m", "n", "k")}
        if len(order):
            best = order.loc[order[time].idxmin()]
            tied = order.loc[order["tied"] & (order["kernel"] != best["kernel"]), "kernel"]
            decision |= {
                "kernel": best["kernel"],
                "tied_with": " ".join(tied),
                time: best[time],
                "bound": best["bound"],
            }
            decision["evidence"] = "measured" if time == "time_us" else "modelled"
        decision |= {"ggml": route, "differs": bool(len(on_route)) and not on_route["tied"].iloc[0]}
        decisions.append(decision | {"ggml_loss": on_route["loss"].iloc[0] if len(on_route) else None})
    columns = [
        "target",
        "device",
        "generation",
        "type",
        "m",
        "n",
        "k",
        "kernel",
        "tied_with",
        "model_time_us",
        "time_us",
    ]
    table = pd.DataFrame(decisions).reindex(columns=[*columns, "bound", "ggml", "differs", "ggml_loss", "evidence"])
    card_order = {device: place for place, device in enumerate(rows["device"].unique())}
    return table.sort_values("device", key=lambda names: names.map(card_order), kind="stable", ignore_index=True)


def overtakes(rows: pd.DataFrame, challenger: str, incumbent: str) -> int | None:
    """For one card and type, the batch size from which `challenger` is faster and not tied, at every size tried."""
    start = None
    for n, group in rows[rows["kernel"].isin([challenger, incumbent])].groupby("n"):
        order = ranked(group)
        leads = list(order.loc[order["tied"], "kernel"]) == [challenger]
        start = (start or int(n)) if leads else None
    return start
