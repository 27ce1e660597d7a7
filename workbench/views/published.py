"""Other people's timings of ggml, beside the modelled times of our kernels on the same cards."""

import pandas as pd

from workbench import devices, formats
from workbench.ops import ggml_routes
from workbench.results import published
from workbench.studies import dispatch
from workbench.studies.bench import Bench
from workbench.views import page, wording
from workbench.views.page import Blocks, sentence


def beside_ours(bench: Bench) -> Blocks:
    """For the generations that `bench` has. Ours are always modelled, because the cards are the posters'."""
    figures = published.figures()
    figures = figures[figures["generation"].isin([card.generation for card in bench.cards])]
    if figures.empty:
        return page.prose("No published timings are on file for these GPUs.")
    figures = figures.groupby("generation").head(1) if bench.smoke else figures
    ours = _ours(figures)
    table = pd.DataFrame(
        {
            "card": figures["generation"] + " · " + figures["device"],
            "type": figures["type"],
            "n": figures["n"],
            "back end": figures["backend"],
            "ggml, published, µs": figures["published_us"],
            "ours, modelled, µs": ours["model_time_us"].astype(float),
            "our kernel": ours["kernel"],
        }
    )
    text = (
        f"MUL_MAT at m={figures['m'].iloc[0]}, k={figures['k'].iloc[0]}, with warm weights, as test-backend-ops times "
        "it. Each published figure is a single sample, and ours is one kernel at its defaults. The time model was "
        "fitted to some of these sources. A gap between the columns may be its error, and is no measured gain. "
    ) + wording.caveat(Bench([]), ours)
    return page.prose(_comparability(figures)) + page.table(table, text, ["published", "modelled"]) + _sources(figures)


def _ours(figures: pd.DataFrame) -> pd.DataFrame:
    """At the published shapes, in a smoke run too."""
    bench = Bench([])
    points = {}
    for index, figure in figures.iterrows():
        kernel = "mmf" if figure["type"] in formats.FLOATS else "mmq"
        problem = bench.problem(kernel, figure["type"], **{size: int(figure[size]) for size in "mnk"})
        rivals = dispatch.rivals(Bench([devices.get(figure["device"])]), problem)
        # A few columns are the vector kernels' ground, and many the last rival's.
        points[index] = rivals[0 if figure["n"] <= ggml_routes.VECTOR_COLUMNS else -1]
    return bench.run(points.values(), "published cases", cache="warm").set_axis(list(points))


def _comparability(figures: pd.DataFrame) -> str:
    differing = [
        word for word, column in {"back end": "backend", "build": "source"}.items() if figures[column].nunique() > 1
    ]
    if not differing:
        return ""
    return sentence("The sources differ in {}, so these rows do not rank the cards.", page.words([*differing, "date"]))


def _sources(figures: pd.DataFrame) -> Blocks:
    sources = figures.drop_duplicates("source")
    links = [sentence('<a href="{}">{}</a>', url, url.removeprefix("https://github.com/")) for url in sources["source"]]
    columns = {
        "card": sources["device"],
        "source": pd.Series(links, sources.index, dtype=object),
        "build": sources["build"],
    }
    return page.table(pd.DataFrame(columns | {"back end": sources["backend"], "note": sources["note"]}))
