"""The sections of the `kernel_sweep` report."""

import altair as alt
import pandas as pd

from workbench.catalog import Kernel
from workbench.studies.bench import Bench, winners
from workbench.sweeps.ranking import TIE
from workbench.views import charts, maps, page, wording
from workbench.views.page import Blocks, sentence
from workbench.views.sweep_table import spell, varying


def _swept(kernel: Kernel, rows: pd.DataFrame) -> list[str]:
    return varying(rows, [parameter.name for parameter in kernel.parameters])


def _table(kernel: Kernel, rows: pd.DataFrame) -> pd.DataFrame:
    best = wording.for_display(winners(rows))
    defaults = wording.for_display(rows).drop_duplicates("device").set_index("device")["us"]
    losses = best["device"].map(defaults) / best["us"] - 1
    return pd.DataFrame(
        {
            "card": best["card"],
            "best": [spell(row, _swept(kernel, rows)) for _, row in best.iterrows()],
            wording.time_title(rows): best["us"],
            "limit": best["bound"].map(wording.limit),
            "tied with": best["ties"],
            "the default": [
                "fails" if pd.isna(loss) else "ties" if loss <= TIE else f"+{wording.percent(loss)}" for loss in losses
            ],
        }
    )


def answer(bench: Bench, kernel: Kernel, rows: pd.DataFrame) -> Blocks:
    table, names = _table(kernel, rows), wording.short_names(rows)
    findings = zip(winners(rows)["device"].map(names), table["best"].replace("", "its one point"), strict=True)
    headline = sentence("For <code>{}</code>, take {}.", kernel.name, wording.by_agreement(findings))
    problem = spell(rows.iloc[0], ["type", *(name for name in kernel.dimensions if name in kernel.shape)])
    extent = f"{len(rows)} points at {problem}."
    opening = page.answer(headline, extent, evidence=wording.all_evidence(rows), caveat=wording.caveat(bench, rows))
    return opening + page.table(table, f"Times within {TIE:.0%} are tied.", wording.time_evidence(rows))


def parameters(kernel: Kernel, rows: pd.DataFrame) -> Blocks:
    data = wording.for_display(rows[rows["status"] == "ok"])
    data["ratio"] = data["us"] / data.groupby("device")["us"].transform("min")
    panels = []
    for name in _swept(kernel, data):
        best = data.groupby([name, "card", "generation"], as_index=False)["ratio"].min().astype({name: str})
        base = alt.Chart(best.rename(columns={name: "value"}), title=name).encode(
            x=maps.in_order(alt.X, best.rename(columns={name: "value"}), "value", None),
            y=alt.Y("ratio:Q", title="time over the best", scale=alt.Scale(zero=False, padding=8)),
            color=charts.generation_color(data),
            detail="card:N",
            tooltip=["card", "value", alt.Tooltip("ratio:Q", format=".2f")],
        )
        marks = base.mark_point(filled=True, size=55, opacity=1).encode(shape=charts.generation_shape(data))
        panels.append((base.mark_line(strokeWidth=1.2) + marks).properties(width=190, height=130))
    if not panels:
        return page.prose("No parameter varies among the points that passed.")
    text = "For each value, the best point that has it. Values were not all tried in the same company."
    return page.figure(alt.concat(*panels, columns=4), text, wording.time_evidence(rows))


def points(kernel: Kernel, rows: pd.DataFrame) -> Blocks:
    chart = maps.time_against_registers(wording.for_display(rows[rows["status"] == "ok"]), _swept(kernel, rows))
    text = "Every right point. Triangles have bank conflicts. Point at one for its settings."
    return page.figure(chart, text, wording.all_evidence(rows)) + wording.rejected(rows)


def files(bench: Bench, kernel: Kernel, rows: pd.DataFrame) -> Blocks:
    return page.attach(rows, _table(kernel, rows), wording.caveat(bench, rows))
