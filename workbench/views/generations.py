"""The sections of the `generations` report."""

from collections.abc import Callable

import altair as alt
import pandas as pd
from markupsafe import Markup

from workbench import catalog
from workbench.studies.bench import winners
from workbench.studies.dispatch import overtakes
from workbench.studies.generations import Generations, Tuning, swap_losses
from workbench.sweeps import ranked
from workbench.sweeps.ranking import TIE
from workbench.views import charts, maps, page, wording
from workbench.views.page import Blocks, sentence, words
from workbench.views.text import cell_text
from workbench.views.wording import by_agreement, for_display, percent


def answer(study: Generations) -> Blocks:
    small, large = study.small, study.large
    names = wording.short_names(large.rows)

    def choices(spell: Callable[[pd.Series], str]) -> str:
        return by_agreement((names[row["device"]], spell(row)) for _, row in large.best.iterrows())

    template = "The best <code>mmf</code> tile at n={} is {}. The best layout is {}."
    headline = sentence(template, large.problem.n, choices(wording.tile), choices(wording.layout))
    caveat = wording.caveat(study.bench, pd.concat([small.rows, large.rows]))
    opening = page.answer(
        headline,
        _what_decides(small),
        _what_decides(large),
        _worst_swap(large),
        evidence=wording.all_evidence(large.rows),
        caveat=caveat,
    )
    text = (
        f"The best {small.problem.type} tile (m×n×k) and layout at m={small.problem.m}, k={small.problem.k}, with "
        f"cold weights. Times within {TIE:.0%} are tied, and the tie goes to the fewest LDS cycles. The loss if "
        "borrowed is the most time that the card loses with another card's best settings."
    )
    return opening + page.table(_best_table(study), text, wording.all_evidence(large.rows))


def _what_decides(tuning: Tuning) -> str:
    rows, names = tuning.rows, wording.short_names(tuning.rows)
    limits = by_agreement(
        (names[row["device"]], wording.limit(row["bound"])) for _, row in tuning.best.dropna(subset="bound").iterrows()
    )
    layouts = pd.concat(ranked(group) for _, group in tuning.layouts.groupby("device"))
    on_lds = layouts[layouts["bound"] == "lds"]
    cards = layouts["device"].nunique()
    ties, others = layouts["tied"].sum() - cards, len(layouts) - cards
    if 2 * ties >= others > 0:
        verdict = f"{ties} of the {others} other layouts tie with the best, and LDS cycles break the tie"
    else:
        verdict = f"Only {ties} of the {others} other layouts tie with the best"
    lds = (
        f"The LDS is the limit for {len(on_lds)}, taking up to {1 + on_lds['loss'].max():.1f} times as long."
        if len(on_lds)
        else "The LDS is the limit for none."
    )
    limited = sentence("the limit is {}", limits) if limits else "the limit is not modelled"
    return sentence("<b>At n={}</b> {}. {}. {}", rows["n"].iloc[0], limited, verdict, lds)


def _worst_swap(tuning: Tuning) -> str:
    names = wording.short_names(tuning.rows)
    borrowed = tuning.swaps[tuning.swaps["device"] != tuning.swaps["choice_of"]]
    if borrowed["loss"].isna().all():
        return ""
    worst = borrowed.loc[borrowed["loss"].idxmax()]
    if worst["loss"] <= TIE:
        return f"Any card's choice that runs on another ties there, at n={tuning.problem.n}."
    return (
        f"Borrowing costs most on {names[worst['device']]}, which loses {percent(worst['loss'])} with "
        f"{names[worst['choice_of']]}'s choice at n={tuning.problem.n}."
    )


def _best_table(study: Generations) -> pd.DataFrame:
    time = wording.time_title(study.large.rows)
    rows = []
    for tuning in (study.small, study.large):
        names = wording.short_names(tuning.rows)
        for _, best in for_display(tuning.best).iterrows():
            swaps = tuning.swaps[tuning.swaps["device"] == best["device"]].dropna(subset="loss")
            worst = swaps.loc[swaps["loss"].idxmax()]
            borrowing = f"{percent(worst['loss'])} ({names[worst['choice_of']]}'s)" if worst["loss"] > TIE else "tied"
            rows.append(
                {
                    "n": best["n"],
                    "card": best["card"],
                    "tile": wording.tile(best),
                    "waves": best["waves"],
                    "pad, B": best["pad"],
                    "swizzle": best["swizzle"],
                    time: best["us"],
                    "limit": wording.limit(best["bound"]),
                    "tied with": best["ties"],
                    "loss if borrowed": borrowing,
                }
            )
    table = pd.DataFrame(rows)
    return table if len(study.bench.cards) > 1 else table.drop(columns="loss if borrowed")


def swaps(study: Generations) -> Blocks:
    panels = []
    for tuning in (study.small, study.large):
        names = wording.short_names(tuning.rows)
        data = tuning.swaps.assign(
            runs_on=tuning.swaps["device"].map(names),
            tuned_for=tuning.swaps["choice_of"].map(names),
            label=[_swap_label(row) for _, row in tuning.swaps.iterrows()],
        )
        x, y = (
            maps.in_order(alt.X, data, "tuned_for", "with the best settings of"),
            maps.in_order(alt.Y, data, "runs_on", "running on"),
        )
        chart = maps.heat_map(x, y, "loss", (0, 0.6), ["device", "choice_of", "label"])
        panels.append(
            chart.properties(data=data, title=f"n = {tuning.problem.n}", width=alt.Step(104), height=alt.Step(34))
        )
    text = "Time lost against the card's own best, and LDS cycles as a multiple of its own best's."
    return page.figure(alt.concat(*panels, columns=2), text, ["emulated", *wording.time_evidence(study.large.rows)])


def _swap_label(swap: pd.Series) -> str:
    if pd.isna(swap["loss"]):
        return "cannot run"
    if swap["device"] == swap["choice_of"]:
        return "own"
    time = "tied" if swap["loss"] <= TIE else f"+{percent(swap['loss'])}"
    return time if pd.isna(swap["lds_ratio"]) else f"{time}, LDS {swap['lds_ratio']:.1f}×"


def conflict_maps(study: Generations) -> Blocks:
    tuning = study.large
    rows = tuning.layouts[tuning.layouts["generation"] != "NVIDIA"]
    if rows.empty:
        return page.prose("Bank conflicts are counted on Radeons only.")
    data = for_display(rows).assign(conflicts=rows["lds_conflict_cycles"] / rows["lds_cycles"])
    data["card"] += "\ntile " + data.apply(wording.tile, axis=1)
    data["loss"] = data["us"] / data.groupby("device")["us"].transform("min") - 1
    names = wording.short_names(rows)
    clean = data.groupby("device", sort=False).apply(_cleanest_layouts)
    finding = sentence(
        "The fewest LDS cycles come from {}.", by_agreement(zip(clean.index.map(names), clean, strict=True))
    )

    def draw(value: str, labels: pd.Series) -> alt.FacetChart:
        cells = data.assign(label=labels.where(data["status"] == "ok", "–"))
        cells = cells[["card", "pad", "swizzle", value, "label", "lds_cycles", "bound", "reason"]]
        x, y = maps.in_order(alt.X, cells, "pad", "pad, bytes"), maps.in_order(alt.Y, cells, "swizzle", None)
        chart = maps.heat_map(x, y, value, (0, 1), ["lds_cycles:Q", "bound:N", "reason:N"])
        return charts.by_card(chart, cells, width=228, height=96)

    shares = data["conflicts"].map(lambda share: f"{share:.0%}")
    losses = data["loss"].map(lambda loss: "tied" if loss <= TIE else f"{1 + loss:.2f}")
    where = f"on each card's best tile at n={tuning.problem.n}"
    return page.join(
        [
            page.prose(finding),
            page.figure(
                draw("conflicts", shares),
                f"The share of LDS cycles lost to bank conflicts, {where}. A dash marks a layout that cannot be "
                "built; point at it for the reason.",
                ["emulated"],
            ),
            page.figure(
                draw("loss", losses),
                f"Time as a multiple of the best layout's, {where}.",
                wording.time_evidence(rows),
            ),
        ]
    )


def _cleanest_layouts(rows: pd.DataFrame) -> str:
    """Of those with the fewest cycles, the plain ones: a pad or a swizzle, where either does as well as both."""
    least = rows[rows["lds_cycles"] <= rows["lds_cycles"].min() * (1 + TIE)]
    plain = least[(least["pad"] == 0) | (least["swizzle"] == "none")]
    return words(map(wording.layout, (row for _, row in (plain if len(plain) else least).iterrows())), "or")


def registers(study: Generations) -> Blocks:
    rows = study.large.tiles.dropna(subset=["vgprs", "occupancy"])
    if rows.empty:
        return page.prose("Occupancy is computed for Radeons only.")
    data = for_display(rows).assign(
        tile=rows.apply(lambda row: f"{wording.tile(row)}, {row['waves']} waves", axis=1),
        note=[
            f"{row.occupancy:g}" + (f", spills {row.spilled_vgprs:.0f}" if row.spilled_vgprs else "")
            for row in rows.itertuples()
        ],
    )
    data = data.sort_values(["tile_m", "tile_n", "waves"], kind="stable").drop_duplicates(["card", "tile"])
    data = data[["card", "generation", "tile", "vgprs", "note", "occupancy", "occupancy_limit", "lds_bytes", "us"]]
    base = alt.Chart().encode(
        x=alt.X(
            "vgprs:Q", title="VGPRs", scale=alt.Scale(domain=[0, 320]), axis=alt.Axis(values=[0, 64, 128, 192, 256])
        ),
        y=maps.in_order(alt.Y, data, "tile", None),
        tooltip=[
            "tile",
            "vgprs",
            "lds_bytes",
            "occupancy",
            "occupancy_limit",
            alt.Tooltip("us:Q", title="µs", format=".0f"),
        ],
    )
    bars = base.mark_bar().encode(color=charts.generation_color(data, legend=False))
    chart = alt.layer(bars, base.mark_text(align="left", dx=4, fontSize=11).encode(text="note:N"))
    limits = rows["occupancy_limit"].value_counts()
    spilling = int((rows["spilled_vgprs"] > 0).sum())
    finding = (
        f"Of {len(rows)} builds, registers limit occupancy in {limits.get('vgprs', 0)} and the LDS in "
        f"{limits.get('lds', 0)}; {spilling or 'none'} {'spills' if spilling <= 1 else 'spill'}."
    )
    text = "Each bar is a tile's vector registers. The number beside it is its occupancy, in waves per SIMD, of 16."
    figure = charts.by_card(chart, data, width=195, height=17 * data["tile"].nunique())
    return page.prose(finding) + page.figure(figure, text, ["compiled"])


def crossover(study: Generations) -> Blocks:
    rows, names = study.crossover, wording.short_names(study.crossover)
    starts = {device: overtakes(group, "mmf", "mmvf") for device, group in rows.groupby("device", sort=False)}
    findings = (
        (names[device], f"from n={n}" if n else f"at no n up to {rows['n'].max()}") for device, n in starts.items()
    )
    finding = sentence("<code>mmf</code> beats <code>mmvf</code> by more than a tie: {}.", by_agreement(findings))
    text = "Both at their tuned defaults, with cold weights. While both wait on DRAM, their lines lie together."
    return page.prose(finding) + page.figure(
        maps.time_against(rows, "n", "batch size n", "kernel"), text, wording.time_evidence(rows)
    )


def kernel_set(study: Generations) -> Blocks:
    rows, names = study.kernel_set, wording.short_names(study.kernel_set)
    losses = pd.concat(swap_losses(group) for _, group in rows.groupby("kernel") if (group["status"] == "ok").any())
    worst = losses.groupby(["kernel", "device"])["loss"].max()
    table: dict[str, dict[str, str]] = {}
    for _, best in for_display(winners(rows, ["kernel", "device"])).iterrows():
        problem = " ".join(
            [
                best["type"],
                *(f"{name}={cell_text(best[name])}" for name in "mnk" if name in catalog.get(best["kernel"]).shape),
            ]
        )
        row = table.setdefault(
            best["kernel"], {"kernel": sentence("<b>{}</b><br><small>{}</small>", best["kernel"], problem)}
        )
        loss = worst[best["kernel"], best["device"]]
        details = [_own_settings(best, rows), f"+{percent(loss)} if borrowed" if loss > TIE else ""]
        lines = [
            f"{cell_text(best['us'])} µs, {wording.limit(best['bound'])}",
            *(sentence("<small>{}</small>", each) for each in details if each),
        ]
        row[names[best["device"]]] = Markup("<br>").join(lines)
    kernel, device = worst.idxmax()
    finding = f"In {(worst <= TIE).sum()} of {len(worst)} cases, every other card's settings that run there would tie."
    if worst.max() > TIE:
        finding += f" The largest loss is {percent(worst.max())}, for {kernel} on {names[device]}."
    text = (
        "Each card's time and its limit, its best settings where the cards' tuned defaults differ, and the most that "
        "another card's would cost it. For a kernel's whole space, run workbench sweep."
    )
    return page.prose(finding if len(names) > 1 else "") + page.table(
        pd.DataFrame(table.values()), text, wording.all_evidence(rows)
    )


def _own_settings(best: pd.Series, rows: pd.DataFrame) -> str:
    tried = rows[rows["kernel"] == best["kernel"]]
    differing = [each.name for each in catalog.get(best["kernel"]).parameters if tried[each.name].nunique() > 1]
    return " ".join(f"{name}={cell_text(best[name])}" for name in differing)


def correctness(study: Generations) -> Blocks:
    rows = study.matrix
    passed = rows["status"] == "ok"
    labels = rows["nmse"].map(lambda nmse: f"{nmse:.0e}").where(passed, rows["status"])
    finding = (
        f"{passed.sum()} of {len(rows)} builds for {rows['target'].nunique()} targets give the right answer, with "
        f"every workgroup run on a shape that no tile divides. The largest NMSE is {rows['nmse'].max():.1e}; ggml "
        "allows 5e-4."
    )
    chart = maps.status_grid(rows, labels, ~passed & (rows["status"] != "invalid"), ["type", "status", "reason"])
    text = "NMSE against a float64 reference. The target_matrix report does this for every kernel."
    return page.prose(finding) + page.figure(chart, text, ["emulated"]) + wording.rejected(study.rows)


def measurements(study: Generations) -> Blocks:
    """What card owners sent."""
    rows = study.owners[study.owners["status"] == "ok"] if len(study.owners) else study.owners
    if rows.empty:
        return page.prose(
            sentence(
                "No card owner's file was given. One runs {} and sends that file; {} then adds it here.",
                page.code("workbench sweep mmf --measure --store mine.sqlite"),
                page.code("-p results mine.sqlite"),
            )
        )
    table = []
    for (device, kernel, type, m, n, k), group in rows.groupby(
        ["device", "kernel", "type", "m", "n", "k"], sort=False, dropna=False
    ):
        best = ranked(group).iloc[0]
        modelled = group.dropna(subset="model_time_us")
        pick = ranked(modelled.assign(time_us=None)).index[0] if len(modelled) else None
        choices = [name for name in group.loc[:, "k":"status"].columns[1:-1] if group[name].nunique() > 1]
        table.append(
            {
                "card": device,
                "kernel": kernel,
                "problem": f"{type} m={cell_text(m)} n={cell_text(n)} k={cell_text(k)}",
                "points": len(group),
                "fastest": " ".join(f"{name}={cell_text(best[name])}" for name in choices),
                "measured, µs": best["time_us"],
                "modelled, µs": best["model_time_us"],
                "the model's pick loses": ""
                if pick is None
                else percent(group.at[pick, "time_us"] / best["time_us"] - 1),
            }
        )
    return page.table(
        pd.DataFrame(table), "The fastest measured point of each case in the files.", ["measured", "modelled"]
    )


def files(study: Generations) -> Blocks:
    rows = pd.concat([study.rows, study.owners.assign(part="card owners")], ignore_index=True)
    problem = study.small.problem
    note = f"`mmf`, {problem.type}, m={problem.m}, k={problem.k}. {wording.caveat(study.bench, study.large.rows)}"
    return page.attach(rows, _best_table(study), note)
