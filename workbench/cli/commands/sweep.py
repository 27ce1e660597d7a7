from pathlib import Path
from typing import Annotated, Any

import typer

from workbench.cli.options import (
    Format,
    FormatOption,
    GgmlOption,
    JobsOption,
    SetOption,
    TargetOption,
    TypeOption,
    assignments,
    set_values,
    split_commas,
    whole_numbers,
)
from workbench.cli.output import note, print_table
from workbench.errors import InputError

PROBLEM, POINTS, MEASURING, TUNING = "Problem", "Points", "Measuring", "Tuning"


def command(
    kernel: Annotated[str, typer.Argument(help="A name from `workbench kernels`, or a .py file with a wb.Kernel.")],
    target: TargetOption = None,
    type: TypeOption = None,
    m: Annotated[str | None, typer.Option("-m", metavar="M,..", help="Weight rows.", rich_help_panel=PROBLEM)] = None,
    n: Annotated[str | None, typer.Option("-n", metavar="N,..", help="Batch sizes.", rich_help_panel=PROBLEM)] = None,
    k: Annotated[str | None, typer.Option("-k", metavar="K,..", help="Row length.", rich_help_panel=PROBLEM)] = None,
    case: Annotated[
        list[str] | None, typer.Option(help="A case copied from test-backend-ops. Repeats.", rich_help_panel=PROBLEM)
    ] = None,
    model: Annotated[
        str | None, typer.Option(help="A GGUF file or a preset, whose products are swept.", rich_help_panel=PROBLEM)
    ] = None,
    set_: SetOption = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=V,..",
            help="One choice of several parameters, as in a report's short list. Repeats.",
            rich_help_panel=POINTS,
        ),
    ] = None,
    defaults: Annotated[
        bool, typer.Option("--defaults", help="Only the default point, not the usual space.", rich_help_panel=POINTS)
    ] = False,
    whole: Annotated[
        str,
        typer.Option(
            metavar="WHICH", help="The points to run on every workgroup: best, all or none.", rich_help_panel=POINTS
        ),
    ] = "best",
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=V,..",
            help="Compare every output's bits with this point's, or with `default`.",
            rich_help_panel=POINTS,
        ),
    ] = None,
    compiler: Annotated[
        list[str] | None,
        typer.Option(help="bundled, rocm-llvm, rocm, hiprtc, or a clang's path. Repeats.", rich_help_panel=POINTS),
    ] = None,
    flags: Annotated[
        list[str] | None, typer.Option(help="Extra compiler flags, in one string. Repeats.", rich_help_panel=POINTS)
    ] = None,
    measure: Annotated[
        bool, typer.Option("--measure", help="Check and time on the GPU that is there.", rich_help_panel=MEASURING)
    ] = False,
    gpu: Annotated[int, typer.Option(help="Which GPU.", rich_help_panel=MEASURING)] = 0,
    cache: Annotated[
        str,
        typer.Option(
            help="cold, as when generating tokens, or warm, as in test-backend-ops.", rich_help_panel=MEASURING
        ),
    ] = "cold",
    warmups: Annotated[
        int | None, typer.Option(min=0, help="Samples to discard first.", rich_help_panel=MEASURING)
    ] = None,
    repetitions: Annotated[
        int | None,
        typer.Option(
            min=1, help="Samples to take.", show_default="until the spread is stable", rich_help_panel=MEASURING
        ),
    ] = None,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="When a launch counts as hung.", rich_help_panel=MEASURING)
    ] = 10,
    budget: Annotated[
        int | None, typer.Option(metavar="N", help="Search, trying at most N settings a case.", rich_help_panel=TUNING)
    ] = None,
    across: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT,..",
            help="Find one setting for every shape, card, generation, type or n, or for all.",
            rich_help_panel=TUNING,
        ),
    ] = None,
    export: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Write the winners to a .json table or a C++ .h, changing only rows that really gain. Repeats.",
            rich_help_panel=TUNING,
        ),
    ] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")] = None,
    store: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the rows here, not in the default store.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Reuse no stored row.")] = False,
    ggml: GgmlOption = None,
    jobs: JobsOption = None,
    format: FormatOption = Format.table,
) -> None:
    """One row per point: compiled, emulated, modelled and, with a GPU, measured."""
    from workbench import registry, runtime
    from workbench.presentation.sweep_table import for_people, summary, winners_summary
    from workbench.sweeps import Method, Site
    from workbench.sweeps.api import run_sweep
    from workbench.sweeps.problems import Workload
    from workbench.sweeps.space import Space, products_of, sort_values
    from workbench.sweeps.tuning.tournament import Goal

    declaration, *_ = kernels = registry.every(kernel, ggml)
    values: dict[str, Any] = set_values(declaration, set_)
    for name, text in {"m": m, "n": n, "k": k}.items():
        if text is not None:
            values[name] = [*(whole_numbers(f"-{name}", text) or ()), *values.get(name, ())]

    dimensions, axes = sort_values(declaration, values)
    choices = [_one_choice("--settings", text) for text in settings] if settings else None
    products = products_of(declaration, axes, choices, defaults)
    rows = run_sweep(
        kernels,
        target or None,
        Workload(types=split_commas(type) or None, dimensions=dimensions, case=case, model=model),
        Space(products=products, compiler=compiler or "bundled", flags=flags or ""),
        Goal(whole=whole, budget=budget, across=split_commas(across), export=export or ()),
        Site(gpu=gpu if measure else None, jobs=jobs, scheduler=scheduler, store=store, fresh=fresh),
        Method(
            cache=cache,
            baseline=_baseline_settings(baseline),
            sampling=runtime.Sampling(warmups, repetitions),
            timeout_s=timeout,
        ),
    )
    is_for_people = format in (Format.table, Format.markdown)
    print_table(for_people(rows, stands_alone=format is Format.markdown) if is_for_people else rows, format)
    note(summary(rows, declaration))
    if "verdict" in rows:
        note(winners_summary(rows, declaration))


def _baseline_settings(text: str | None) -> dict[str, str] | None:
    if text is None:
        return None
    return {} if text.lower() == "default" else _one_choice("--baseline", text)


def _one_choice(option: str, text: str) -> dict[str, str]:
    parts = split_commas(text)
    if not parts or not all("=" in part for part in parts):
        raise InputError(f"{option} takes one value for each name, as in pad=16,waves=8; not {text!r}")
    settings = assignments(option, parts)
    if several := [name for name, values in settings.items() if len(values) > 1]:
        raise InputError(f"{option} names one point, and gives {several[0]} twice")
    return {name: values[0] for name, values in settings.items()}
