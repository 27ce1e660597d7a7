from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import (
    DepthOption,
    Format,
    FormatOption,
    JobsOption,
    ModelOption,
    TargetOption,
    assignments,
    split_commas,
    whole_numbers,
)
from workbench.cli.output import note, print_table

KNOBS, PROBLEMS, RUNNING = "Knobs", "Problems", "Running"


def command(
    checkout: Annotated[Path, typer.Argument(help="A checkout of llama.cpp or ggml. It is only read.")],
    knob: Annotated[
        list[str] | None,
        typer.Option(
            metavar="K",
            help="A knob, a group such as mmq or handover, marks or all. Repeats.",
            show_default="your marks, or else mmvq's warps and rows",
            rich_help_panel=KNOBS,
        ),
    ] = None,
    set_: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="NAME=V,..", help="Values of a knob, a mark or a macro. Repeats.", rich_help_panel=KNOBS
        ),
    ] = None,
    list_: Annotated[
        bool, typer.Option("--list", help="Only say where each knob is in this version.", rich_help_panel=KNOBS)
    ] = False,
    target: TargetOption = None,
    type: Annotated[
        list[str] | None, typer.Option("--type", metavar="T", help="A weight type. Repeats.", rich_help_panel=PROBLEMS)
    ] = None,
    m: Annotated[int | None, typer.Option("-m", min=1, help="Weight rows, or keys.", rich_help_panel=PROBLEMS)] = None,
    n: Annotated[str | None, typer.Option("-n", metavar="N,..", help="Batch sizes.", rich_help_panel=PROBLEMS)] = None,
    k: Annotated[
        int | None, typer.Option("-k", min=1, help="Row length, or head size.", rich_help_panel=PROBLEMS)
    ] = None,
    case: Annotated[
        list[str] | None, typer.Option(help="A case copied from test-backend-ops. Repeats.", rich_help_panel=PROBLEMS)
    ] = None,
    model: ModelOption = None,
    depth: DepthOption = 0,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="The patch.", show_default="a new file in the data folder"),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, help="Search, trying at most N settings an entry.", rich_help_panel=RUNNING),
    ] = None,
    measure: Annotated[
        bool, typer.Option("--measure", help="Check and time on the GPU that is there.", rich_help_panel=RUNNING)
    ] = False,
    gpu: Annotated[int, typer.Option(help="Which GPU.", rich_help_panel=RUNNING)] = 0,
    cache: Annotated[str, typer.Option(help="cold or warm, as in `sweep`.", rich_help_panel=RUNNING)] = "cold",
    compiler: Annotated[str | None, typer.Option(metavar="C", help="As in `build`.", rich_help_panel=RUNNING)] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=RUNNING)
    ] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the rows here.", rich_help_panel=RUNNING)
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no stored row.", rich_help_panel=RUNNING)] = False,
    jobs: JobsOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Sweep constants in ggml's own source, and write a patch of those that gain, for each generation.

    Mark a constant of your own with a comment after it: 8 /* tune: 2, 4, 8 */
    """
    from workbench.ggml.checkout import Checkout
    from workbench.ggml.patches import patch_path
    from workbench.studies.tuning import knob_table, tune
    from workbench.studies.tuning.result import TITLE

    if list_:
        print_table(knob_table(checkout), format)
        return
    if out:
        patch_path(Checkout.open(checkout).root, out, TITLE)
    tuning = tune(
        checkout,
        split_commas(knob),
        target or None,
        split_commas(type),
        values=assignments("--set", set_),
        m=m,
        n=whole_numbers("-n", n) or (),
        k=k,
        case=case or (),
        model=model,
        depth=depth,
        budget=budget,
        measure=measure,
        gpu=gpu,
        cache=cache,
        compiler=compiler,
        store=store,
        fresh=fresh,
        jobs=jobs,
        scheduler=scheduler,
    )
    written = tuning.write(out) if tuning.diff else None
    is_for_people = format in (Format.table, Format.markdown)
    print_table(tuning.settings if is_for_people else tuning.rows, format)
    if model and is_for_people:
        print()
        print_table(tuning.tokens_per_s, format)
    note("\n".join([*tuning.outcomes, *tuning.notes, *tuning.caveats]))
    if written:
        note(f"To apply the patch: {tuning.command(written)}")
    else:
        note("There is no patch." + f" {out} is from an earlier run." * bool(out and out.exists()))
