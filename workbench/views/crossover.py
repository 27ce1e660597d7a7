"""The sections of the `crossover` report."""

from collections.abc import Iterator
from itertools import groupby

import pandas as pd

from workbench.ops import ggml_routes
from workbench.studies.bench import Bench
from workbench.studies.dispatch import decide
from workbench.sweeps.ranking import TIE
from workbench.views import maps, page, wording
from workbench.views.page import Blocks


def _reigns(decisions: pd.DataFrame, column: str) -> str:
    """`mmvq to n=4, mmq from 6`."""
    spans = [
        (name, [n for _, n in run])
        for name, run in groupby(decisions[[column, "n"]].dropna().to_numpy(), lambda pair: pair[0])
    ]
    if len(spans) == 1:
        return f"{spans[0][0]} throughout"
    return " → ".join(f"{name} from n={sizes[0]}" if place else name for place, (name, sizes) in enumerate(spans))


def _steady(decisions: pd.DataFrame) -> Iterator[str]:
    """The winners, where a kernel keeps its place for as long as it ties."""
    holder = ""
    for row in decisions.dropna(subset="kernel").itertuples():
        holder = holder if holder in row.tied_with.split() else row.kernel
        yield holder


def _routes(rows: pd.DataFrame) -> pd.DataFrame:
    table = []
    for (type, _), group in wording.for_display(decide(rows)).groupby(["type", "device"], sort=False):
        steady = group.dropna(subset="kernel").assign(kernel=list(_steady(group)))
        differing = group[group["differs"]]
        worst = differing.loc[differing["ggml_loss"].idxmax()] if len(differing) else None
        table.append(
            {
                "type": type,
                "card": group["card"].iloc[0],
                "best here": _reigns(steady, "kernel"),
                f"ggml {ggml_routes.VERSION}": _reigns(group, "ggml"),
                "its route loses up to": "tied"
                if worst is None
                else f"{wording.percent(worst['ggml_loss'])} at n={worst['n']}",
            }
        )
    return pd.DataFrame(table).sort_values("type", kind="stable")


def _handovers(type: str, decisions: pd.DataFrame) -> str:
    """Over the cards, the range of batch sizes at which each kernel first leads."""
    firsts: dict[str, list[int]] = {}
    for _, group in decisions.dropna(subset="kernel").groupby("device"):
        for kernel, n in group.assign(kernel=list(_steady(group))).groupby("kernel")["n"].min().items():
            firsts.setdefault(kernel, []).append(n)
    if not firsts:
        return f"For {type}, no kernel can run."

    def reign(kernel: str, sizes: list[int]) -> str:
        span = "–".join(map(str, sorted({min(sizes), max(sizes)})))
        cards = decisions["device"].nunique()
        return f"{kernel} from n={span}" + (f" on {len(sizes)} of {cards} cards" if len(sizes) < cards else "")

    return (
        f"For {type}, {', then '.join(reign(*each) for each in sorted(firsts.items(), key=lambda each: min(each[1])))}."
    )


def answer(bench: Bench, rows: pd.DataFrame) -> Blocks:
    routes, decisions = _routes(rows), decide(rows)
    handovers = [_handovers(type, group) for type, group in decisions.groupby("type", sort=False)]
    headline = " ".join(handovers)
    known = decisions.dropna(subset="ggml_loss")
    against = f"In {known['differs'].sum()} of {len(known)} cases the best kernel is not of the kind that ggml picks."
    text = (
        f"A kernel keeps its place while it is within {TIE:.0%} of the best. The last column sets our own kernel of "
        "ggml's kind against our best, with gemm standing in for BLAS: it compares routes, and does not time ggml."
    )
    opening = page.answer(headline, against, evidence=wording.all_evidence(rows), caveat=wording.caveat(bench, rows))
    return opening + page.table(routes, text, wording.time_evidence(rows))


def curves(rows: pd.DataFrame) -> Blocks:
    figures = []
    for type, group in rows.groupby("type", sort=False):
        text = (
            f"{type} at m={group['m'].iloc[0]}, k={group['k'].iloc[0]}. Every launch counts, activation quantization "
            "too."
        )
        figures.append(
            page.figure(
                maps.time_against(group, "n", "batch size n", "kernel", log_time=True),
                text,
                wording.time_evidence(group),
            )
        )
    return page.join(figures) + wording.rejected(rows)


def files(bench: Bench, rows: pd.DataFrame) -> Blocks:
    return page.attach(rows, _routes(rows), wording.caveat(bench, rows))
