"""A review for people: a line for each card, one table, and the commands that confirm it."""

import re
import shlex
from collections.abc import Callable

import pandas as pd

from workbench import formats, timing
from workbench.binary.display import count
from workbench.ops.cases import split_parameters
from workbench.presentation import throughput_table
from workbench.presentation.text import cell_text, escape_markdown, printable, to_markdown, to_plain
from workbench.review import shapes
from workbench.review.outcome import Review

MOST_ROWS, MOST_FAILURES_OF_A_CARD = 48, 3
ARROW = " → "
CHECKS = {"test": "tests", "small": "small shapes"}


def headline(review: Review) -> str:
    rows = review.rows
    if not review.edited:
        return "Nothing differs that the HIP back end is compiled from, comments aside."
    groups = {"Broken": "broken", "Some shapes simulate slower": "slower", "Some shapes simulate faster": "faster"}
    found = {word: rows.loc[rows["verdict"] == verdict, "target"].unique() for word, verdict in groups.items()}
    said = [f"{word} on {', '.join(targets)}." for word, targets in found.items() if len(targets)]
    if (rows["verdict"] == "unchanged").all():
        return "It compiles, and no kernel or launch differs."
    if not (len(review.breaks) or (rows["checked"] == "whole").any()):
        return "It compiles, but no case that reaches the edit ran whole."
    return " ".join(said if len(review.breaks) else ["No break found.", *said])


def cards(review: Review) -> list[str]:
    return [f"{card.target} ({card.name}): {_of_card(review, card.name)}" for card in review.cards]


def _of_card(review: Review, device: str) -> str:
    rows = review.rows[review.rows["device"] == device]
    if (rows["status"] == "compile_error").any():
        return "does not compile"
    if not review.edited:
        return "unchanged"
    unreached = (rows["source"] == "kernel").sum()
    parts = ["compiles", f"{count(len(review.changed[device]), 'kernel')} changed"]
    parts[-1] += f", of which {unreached} did not run" * bool(unreached)
    for source, noun in CHECKS.items():
        if len(ran := rows[rows["source"] == source]):
            parts.append(f"{(ran['status'] == 'ok').sum()} of {len(ran)} {noun} pass")
    return "; ".join(parts)


def facts(review: Review) -> dict[str, str]:
    scope = f"{', '.join(review.ops) or 'every op'} with {', '.join(_types(review)) or 'every type'}"
    model = review.model and f"{review.model}, in {', '.join(review.model_types)}"
    found = {"Base": review.base_commit, "Edit": review.commit, "Compiler": review.compiler}
    found |= {"Reviewed": scope if review.edited else "", "Model": model}
    return {name: value for name, value in found.items() if value}


def _types(review: Review) -> list[str]:
    spellings = {name.lower(): name for name in formats.ALL}
    return [spellings.get(name, name) for name in review.types]


def main_rows(review: Review) -> pd.DataFrame:
    """The first failures of each card, and what was timed. A card that has neither shows its tests."""
    chosen = []
    for _, rows in review.rows.groupby("device", sort=False):
        odd = rows[(rows["source"] != "kernel") & ~rows["status"].isin(["ok", "unchecked"])]
        odd = odd[odd["source"] != "shape"].sort_values("verdict", kind="stable").head(MOST_FAILURES_OF_A_CARD)
        timed = rows[(rows["source"] == "shape") | rows["speedup"].notna()]
        alike = pd.DataFrame({name: rows[f"base_{name}"] == rows[name] for name in ("kernel", "threads", "grid")})
        moved_first = rows.loc[alike.sum(axis=1).sort_values(kind="stable").index]
        chosen += [odd, timed] if len(odd) + len(timed) else [moved_first.head(MOST_FAILURES_OF_A_CARD)]
    rows = pd.concat(chosen)
    urgency = (rows["verdict"] != "broken").astype(int) + rows["verdict"].isin(["tie", "unchanged"])
    return rows[urgency.rank(method="first") <= MOST_ROWS]


def table(rows: pd.DataFrame) -> pd.DataFrame:
    """A figure that changed reads `old → new`. Columns that would be empty are left out."""
    rows = rows.assign(**{f"{side}conflicts": _conflicts(rows, side) for side in ("base_", "")})
    moved = {"kernel": "kernel", "tile rows": "tile_rows", "threads": "threads", "VGPRs": "vgprs"}
    moved |= {"spills": "spilled_vgprs", "conflicts %": "conflicts", "modelled µs": "model_time_us"}
    shown = rows[["target", "op", "type"]].assign(shape=rows.apply(_shape, axis=1))
    shown = shown.assign(**{title: list(map(_move, rows[f"base_{name}"], rows[name])) for title, name in moved.items()})
    shown = shown.assign(speedup=rows["speedup"].map("{:.2f}".format, na_action="ignore"))
    shown = shown.assign(status=rows["status"], verdict=rows["verdict"]).map(cell_text)
    return shown.loc[:, (shown != "").any()]


def _conflicts(rows: pd.DataFrame, side: str) -> pd.Series:
    cycles = rows[f"{side}lds_cycles"].astype(float)
    return (100 * rows[f"{side}lds_conflict_cycles"].astype(float) / cycles.clip(lower=1)).round()


def _shape(row: pd.Series) -> str:
    titles = ("keys", "n", "head") if row["op"] == shapes.OPS["flash_attn"] else "mnk"
    sizes = " ".join(
        f"{title}={int(row[name])}" for title, name in zip(titles, "mnk", strict=True) if pd.notna(row[name])
    )
    if pd.notna(row["case"]) and {"n_used", "n_mats"} <= set(given := split_parameters(row["case"])):
        sizes += f" experts={given['n_used']}/{given['n_mats']}"
    return f"test {sizes}".strip() if row["source"] == "test" else sizes


def _move(old: object, new: object) -> str:
    before, after = cell_text(old), cell_text(new)
    return after if not before or before == after else f"{before}{ARROW}{after or 'none'}"


def rates(review: Review) -> pd.DataFrame:
    table = review.rates
    shown = table[["target", "phase"]].assign(
        **{"modelled t/s": list(map(_move, table["base_tokens_per_s"], table["tokens_per_s"]))},
        speedup=table["speedup"].map("{:.2f}".format, na_action="ignore"),
        verdict=table["verdict"],
        **{"gains most": table["gains"], "loses most": table["loses"], "not compared": table["not_compared"]},
    )
    shown = shown.map(cell_text)
    return shown.loc[:, (shown != "").any()]


def failures(review: Review) -> list[str]:
    """The cause of each card's first break."""
    firsts = review.breaks[review.breaks["status"] != "compile_error"].drop_duplicates("device")
    return [f"{row.target}: {row.case}: {row.reason or 'the test failed'}" for row in firsts.itertuples()]


def caveats(review: Review) -> list[str]:
    rows, said = review.rows, []
    if (timed := rows[rows["model_time_us"].notna()]).size:
        by_name = {card.name: card for card in review.cards}
        errors = {timing.caveat(_series(row.kernel), by_name[row.device]) for row in timed.itertuples()}
        said.append(f"Times are simulated, not measured, and tie within {timing.TIE:.0%}: {'; '.join(sorted(errors))}.")
    if review.model and review.edited and not (rows["source"] == "shape").any():
        said.append("No layer of the model reaches the edit. `--type T` gives all its matrices that type.")
    if (rows["checked"] == "whole").any():
        said.append("ok: the row's new kernels ran whole in an emulator, on this or a smaller shape, and were right.")
    if (rows["verdict"] == "not timed").any():
        said.append("not timed: on one side, BLAS or the host does the work, and neither is simulated.")
    return said + (throughput_table.caveats(review.layers) if len(review.layers) else [])


def _series(kernel: object) -> str:
    vector = re.match(r"mul_mat_vec_([qf])", str(kernel))
    return f"mmv{vector[1]}" if vector else str(kernel)


def commands(review: Review) -> list[str]:
    """For the owner of a card."""
    ops = sorted(set(review.rows["op"].dropna()))
    if not ops:
        return []
    choice = ["-o", ",".join(ops), *(["-p", f"=({'|'.join(_types(review))})(,|$)"] if review.types else [])]
    programs = ["test-backend-ops", *["llama-bench"] * bool(review.model)]
    lines = [
        f"cmake -B build -DGGML_HIP=ON && cmake --build build -j --target {' '.join(programs)}",
        shlex.join(["build/bin/test-backend-ops", "test", *choice]),
        shlex.join(["build/bin/test-backend-ops", "perf", *choice]) + f"  # and at {review.base_commit}",
    ]
    if review.model:
        file = review.model.rpartition("/")[2].removesuffix(".gguf") + ".gguf"
        lines.append(shlex.join(["build/bin/llama-bench", "-m", file, "-fa", "1", "-d", str(review.depth)]))
    return lines


def plain(review: Review) -> str:
    return _text(review, to_plain, printable, lambda lines: "".join(f"  {printable(line)}\n" for line in lines), "")


def markdown(review: Review) -> str:
    def fenced(lines: list[str]) -> str:
        return "```\n" + "".join(printable(line).replace("```", "'''") + "\n" for line in lines) + "```\n"

    return _text(review, to_markdown, lambda line: escape_markdown(cell_text(line)), fenced, "- ")


def _text(
    review: Review,
    tabulate: Callable[[pd.DataFrame], str],
    escape: Callable[[str], str],
    quote: Callable[[list[str]], str],
    bullet: str,
) -> str:
    def listed(lines: list[str]) -> str:
        return "".join(f"{bullet}{escape(line)}\n" for line in lines)

    shown = main_rows(review)
    hidden = ((review.rows["source"] == "shape").sum() - (shown["source"] == "shape").sum()).item()
    causes = [*failures(review), *(line for text in review.diagnostics for line in text.splitlines())]
    parts = [
        f"{escape(headline(review))}\n",
        listed(cards(review)),
        tabulate(table(shown)),
        f"{count(hidden, 'more shape')} on the page.\n" * bool(hidden),
        tabulate(rates(review)) if len(review.rates) else "",
        quote(causes) if causes else "",
        listed([f"{name}: {value}" for name, value in facts(review).items()] + caveats(review)),
        f"To confirm on a card:\n\n{quote(lines)}" if (lines := commands(review)) else "",
    ]
    return "\n".join(filter(None, parts))
