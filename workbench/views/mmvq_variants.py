"""The sections of the `mmvq_variants` report."""

import altair as alt
import pandas as pd

from workbench.studies.bench import Bench
from workbench.studies.mmvq_variants import BASELINE, TOGETHER, TUNED
from workbench.sweeps.ranking import TIE
from workbench.views import charts, maps, page, wording
from workbench.views.page import Blocks, sentence, words


def _against_baseline(rows: pd.DataFrame) -> pd.DataFrame:
    data = wording.for_display(rows[rows["status"] == "ok"])
    first = data.groupby(["device", "type"])[["us", "valu_cycles"]].transform("first")
    case = data["type"] + data["control"].map({True: " (control)", False: ""})
    if data["device"].nunique() > 1:
        case += ", " + data["device"].map(wording.short_names(data))
    return data.assign(
        case=case, time=data["us"] / first["us"] - 1, work=data["valu_cycles"] / first["valu_cycles"] - 1
    )


def _change(share: float) -> str:
    return "" if pd.isna(share) else "±0%" if abs(share) < 0.005 else f"{share:+.0%}".replace("-", "−")


def answer(bench: Bench, rows: pd.DataFrame) -> Blocks:
    data = _against_baseline(rows)
    changed = data[data["variant"] != BASELINE]
    singles = changed[~changed["variant"].isin([TOGETHER, TUNED])]
    findings = []
    for case, group in changed.groupby("case", sort=False):
        effects = (f"{row.variant} {_change(row.time)}" for row in group.itertuples())
        findings.append(sentence("<b>{}</b>, {} time: {}.", case, wording.time_evidence(group)[0], ", ".join(effects)))
    keeps = changed.groupby("variant", sort=False)["identical"].all()
    bits = sentence(
        "The bits are kept by {}, and changed by {}.",
        words(keeps.index[keeps.astype(bool)]),
        words(keeps.index[~keeps.astype(bool)]),
    )
    gains = singles.groupby("variant")["time"].mean()
    if len(gains) and gains.min() < -TIE:
        lead = f"Of the single changes, {gains.idxmin()} buys most: {-gains.min():.0%} less time on average."
    else:
        lead = f"No single change moves the time by more than {TIE:.0%} on average."
    headline = sentence("{} {}", lead, bits)
    return page.answer(headline, *findings, evidence=wording.all_evidence(rows), caveat=wording.caveat(bench, rows))


def effects(rows: pd.DataFrame) -> Blocks:
    data = _against_baseline(rows)
    figures = []
    measures = {
        "work": ("vector cycles against the baseline", ["emulated"]),
        "time": (f"{' or '.join(wording.time_evidence(rows))} time against the baseline", wording.time_evidence(rows)),
    }
    for measure, (title, evidence) in measures.items():
        bars = data[["generation", "variant", "bound", "vgprs"]].assign(
            card=data["case"], share=1 + data[measure], label=data[measure].map(_change)
        )
        base = alt.Chart().encode(
            x=alt.X(
                "share:Q",
                title=title,
                axis=alt.Axis(format="%", tickCount=4),
                scale=alt.Scale(domain=[0, bars["share"].max() * 1.2], nice=False),
            ),
            y=maps.in_order(alt.Y, bars, "variant", None),
            tooltip=["variant", "label", "bound", "vgprs"],
        )
        labels = base.mark_text(align="left", dx=4, fontSize=11).encode(text="label:N")
        chart = alt.layer(base.mark_bar().encode(color=charts.generation_color(bars, legend=False)), labels)
        text = f"{title.capitalize()}, activation quantization included. Shorter is better."
        figures.append(page.figure(charts.by_card(chart, bars, 260, 140), text, evidence))
    return page.join(figures)


def _table(rows: pd.DataFrame) -> pd.DataFrame:
    data = _against_baseline(rows)
    return pd.DataFrame(
        {
            "type": data["case"].mask(data["case"].duplicated(), ""),
            "variant": data["variant"],
            "vdr": data["vdr"],
            "VGPRs": data["vgprs"],
            "vector cycles": data["work"].map(_change),
            wording.time_title(rows): data["us"],
            "limit": data["bound"].map(wording.limit),
            "same bits": data["identical"].map({True: "yes", False: "no"}),
            "values that differ": data["differing"].map(wording.percent),
            "most ULPs": data["max_ulps"],
            "argmax flips": data["argmax_flips"].map(wording.percent),
        }
    )


def bits(rows: pd.DataFrame) -> Blocks:
    text = "Whole outputs against the baseline's. ULPs are largest where a sum nearly cancels, however small the error."
    return page.table(_table(rows), text, wording.all_evidence(rows)) + wording.rejected(rows)


def files(bench: Bench, rows: pd.DataFrame) -> Blocks:
    return page.attach(rows, _table(rows), wording.caveat(bench, rows))
