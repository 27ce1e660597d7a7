"""How cards, settings, times and limits are named."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd
from markupsafe import Markup

from workbench.presentation.markup import sentence, words
from workbench.presentation.text import cell_text
from workbench.results.rows import checked
from workbench.sweeps.ranking import tie

UNSEEN = 0.005  # a share that rounds to 0%
LIMITS = {
    "valu": "the vector unit",
    "lds": "the LDS",
    "l0": "the L0 cache",
    "l1": "the L1 cache",
    "l2": "the L2 cache",
    "channels": "the L2's busiest channel",
    "mall": "the Infinity Cache",
    "dram": "DRAM",
    "latency": "latency",
    "barriers": "barriers",
    "tail": "the last round of workgroups",
    "launch": "the launch",
}


def for_display(rows: pd.DataFrame) -> pd.DataFrame:
    """With `card`, `checked`, and `us`: the measured time on a card that has one, and then the card's label says so.

    `tie` is the gap within which that card's times cannot be ordered.
    """
    measured = rows["time_us"].notna().groupby(rows["device"]).transform("any")
    card = rows["generation"] + " · " + rows["device"] + measured.map({True: " (measured)", False: ""})
    us = rows["time_us"].where(measured, rows["model_time_us"])
    return rows.assign(card=card, checked=checked(rows), us=us, tie=measured.map(tie))


def time_evidence(rows: pd.DataFrame) -> list[str]:
    """The kinds of evidence behind `us`."""
    measured = rows["time_us"].notna().groupby(rows["device"]).any()
    return [kind for kind, used in {"modelled": not measured.all(), "measured": measured.any()}.items() if used]


def time_title(rows: pd.DataFrame, unit: str = "µs") -> str:
    return f"{' or '.join(time_evidence(rows))} time, {unit}"


def tie_rule(rows: pd.DataFrame) -> str:
    rules = {
        "modelled": "Modelled times within {:.0%} are tied: real cards too often reverse a smaller gap.",
        "measured": "Measured times within {:.0%} are tied.",
    }
    return " ".join(rules[kind].format(tie(kind == "measured")) for kind in time_evidence(rows))


def gap(loss: float, width: float) -> str:
    """A loss keeps its figure within a tie of that `width`, since it still tells which way the evidence leans."""
    return "tied" if loss < UNSEEN else f"+{percent(loss)}" + (", tied" if loss <= width else "")


def all_evidence(rows: pd.DataFrame) -> list[str]:
    return ["compiled", *(["emulated"] if rows["instructions"].notna().any() else []), *time_evidence(rows)]


def short_names(rows: pd.DataFrame) -> dict[str, str]:
    """For each card its generation, or its own name where a report has two of one generation."""
    cards = rows.drop_duplicates("device")
    names = cards["device"].where(cards["generation"].duplicated(keep=False), cards["generation"])
    return dict(zip(cards["device"], names, strict=True))


def full_names(rows: pd.DataFrame) -> pd.Series:
    return (rows["generation"] + " (" + rows["device"] + ", " + rows["target"] + ")").rename("card")


def sizes_tried(rows: pd.DataFrame) -> str:
    return f"n={words(sorted(rows['n'].unique())).striptags()}"


def limit(bound: object) -> str:
    return LIMITS.get(str(bound), cell_text(bound))


def absence(status: str) -> str:
    """In a chart's cell, for a point that has no figure."""
    return "–" if status == "invalid" else status.replace("compile_", "")


def span(values: Iterable[str]) -> str:
    """Of values in order: `a to z`, or `a` where they read the same."""
    first, *rest = dict.fromkeys(values)
    return f"{first} to {rest[-1]}" if rest else first


def percent(share: float) -> str:
    return "" if pd.isna(share) else f"{share:.1%}" if 0 < abs(share) < 0.095 else f"{share:.0%}"


def change(share: float) -> str:
    return "" if pd.isna(share) else "±0%" if abs(share) < UNSEEN else f"{share:+.0%}".replace("-", "−")


def by_agreement(findings: Iterable[tuple[str, str]]) -> Markup:
    """(card, finding) pairs as `this on A and B; that on C`."""
    cards: dict[str, list[str]] = {}
    for card, finding in findings:
        cards.setdefault(finding, []).append(card)
    return Markup("; ").join(sentence("{} on {}", finding, words(names)) for finding, names in cards.items())


def varying(rows: pd.DataFrame, names: Iterable[str]) -> list[str]:
    return [name for name in names if name in rows and rows[name].nunique(dropna=False) > 1]


def spell(values: Mapping[str, Any] | pd.Series, names: Iterable[str]) -> str:
    return " ".join(f"{name}={cell_text(values[name])}" for name in names)
