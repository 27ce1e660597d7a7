from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
import typer.core

from workbench.cli.options import Format
from workbench.cli.output import print_table
from workbench.errors import InputError

DEFAULT_NOTEBOOK = "generations"


class WithPairs(typer.core.TyperCommand):
    """Typer cannot repeat an option of two words, so `-p KEY VALUE` is joined into `-p KEY=VALUE` first."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        words, joined = iter(args), []
        for word in words:
            joined.append(word)
            if word in ("-p", "--parameter") and (key := next(words, None)) is not None:
                joined.append(key if "=" in key else "=".join([key, *islice(words, 1)]))
        return super().parse_args(ctx, joined)


REGISTRATION = {"cls": WithPairs}


def command(
    name: Annotated[
        str | None, typer.Argument(help="A name from --list, or a .ipynb file.", show_default=DEFAULT_NOTEBOOK)
    ] = None,
    parameter: Annotated[
        list[str] | None,
        typer.Option("--parameter", "-p", metavar="KEY VALUE", help="Lists take commas. Repeats."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pages go.")] = Path("reports"),
    all_: Annotated[bool, typer.Option("--all", help="Every report, and an index page.")] = False,
    batch: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A YAML or JSON list of notebooks with their parameters.")
    ] = None,
    list_: Annotated[bool, typer.Option("--list", help="List the notebooks and their parameters.")] = False,
) -> None:
    """Run a notebook with papermill, write one offline HTML file, and print its path."""
    if sum(map(bool, [name, all_, batch, list_])) > 1:
        raise InputError("give only one of NAME, --all, --batch and --list")
    from workbench.reporting import notebooks

    if list_:
        import pandas as pd

        found = notebooks.shipped().values()
        rows = [{"name": each.name, "question": each.title, "parameters": " ".join(each.defaults)} for each in found]
        print_table(pd.DataFrame(rows), Format.table)
        return

    if bare := [pair for pair in parameter or () if "=" not in pair]:
        raise InputError(f"-p {bare[0]} needs a value")
    given = dict(pair.split("=", 1) for pair in parameter or ())
    if not (all_ or batch):
        notebook = notebooks.find(name or DEFAULT_NOTEBOOK)
        parameters = notebook.parameters(given)
        from workbench.reporting.report import Job, write_report

        print(write_report(Job(notebook.name, notebook, parameters), out).page)
        return

    from workbench.reporting.batch import all_jobs, jobs_in, write_batch

    index, outcomes = write_batch(jobs_in(batch, given) if batch else all_jobs(given), out)
    print(index)
    if not all(outcome.page for outcome in outcomes):
        raise typer.Exit(1)
