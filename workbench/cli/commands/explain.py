from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench.cli.options import Format, FormatOption, GgmlOption, SetOption, set_values
from workbench.cli.output import note, print_table
from workbench.errors import InputError

if TYPE_CHECKING:
    from workbench.catalog import Kernel, Point
    from workbench.sweeps import Evaluation

PROBLEM, SHOWN = "Problem", "What to show"
MAIN_COLUMNS = ("line", "source", "instruction", "executions", "lds_cycles", "lds_conflict_cycles", "wasted_bytes")


def command(
    kernel: Annotated[str, typer.Argument(help="A name from `workbench kernels`, or a .py file with a wb.Kernel.")],
    target: Annotated[
        str, typer.Option("--target", "-t", metavar="T", help="A gfx name, generation or card.")
    ] = "gfx1201",
    type: Annotated[
        str | None, typer.Option("--type", metavar="T", help="A weight type.", rich_help_panel=PROBLEM)
    ] = None,
    m: Annotated[int | None, typer.Option("-m", help="Weight rows.", rich_help_panel=PROBLEM)] = None,
    n: Annotated[int | None, typer.Option("-n", help="Batch size.", rich_help_panel=PROBLEM)] = None,
    k: Annotated[int | None, typer.Option("-k", help="Row length.", rich_help_panel=PROBLEM)] = None,
    set_: SetOption = None,
    isa: Annotated[
        bool, typer.Option("--isa", help="Each line's instructions beside it.", rich_help_panel=SHOWN)
    ] = False,
    inner: Annotated[
        bool,
        typer.Option("--inner", help="The lines of inlined functions, not the kernel's own.", rich_help_panel=SHOWN),
    ] = False,
    line: Annotated[
        int | None, typer.Option(help="One line's instructions, and their lanes and banks.", rich_help_panel=SHOWN)
    ] = None,
    fragments: Annotated[
        bool, typer.Option("--fragments", help="The lane maps of its WMMA operands.", rich_help_panel=SHOWN)
    ] = False,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Save the waves' timeline as .json, for Perfetto.", rich_help_panel=SHOWN),
    ] = None,
    compiler: Annotated[str, typer.Option(help="bundled, rocm-llvm, rocm, hiprtc, or a clang's path.")] = "bundled",
    ggml: GgmlOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Where one point's time goes: each line's counts and stalls, the waves' timeline, and bank conflicts' remedies."""
    import pandas as pd

    from workbench import devices, registry, sweeps
    from workbench.explain import text, time
    from workbench.explain.time.text import explanation
    from workbench.presentation.text import printable
    from workbench.sweeps import bank_advice

    path = trace and time.trace_path(trace)
    shape = {name: size for name, size in {"m": m, "n": n, "k": k}.items() if size is not None}
    evaluations, tables, times = [], [], []
    for declaration in registry.every(kernel, ggml):
        dimensions, settings = _one_point(declaration, set_)
        point = declaration.point(
            declaration.problem(type, **shape | dimensions), devices.get(target), settings, compiler
        )
        evaluations.append(evaluation := sweeps.evaluate(point, most_events=time.MOST_EVENTS))
        if not evaluation.runs:
            raise InputError(f"{point} cannot run: {evaluation.diagnostics or evaluation.row['reason']}")
        run = evaluation.main_run
        if line is not None and line not in set(run.lines(inner)["line"].dropna()):
            raise InputError(f"no instruction of line {line} ran; without --line, explain lists the lines that did")
        if modelled := evaluation.estimate and time.ModelledTime(
            run, point.device, evaluation.estimate, declaration.name
        ):
            times.append(modelled)
        if format is Format.table:
            remedy = str(bank_advice.advise(evaluation, partial(_try_layout, point)))
            shown = text.explanation(run, isa=isa, inner=inner, line=line, fragments=fragments, remedy=remedy)
            shown += f"\n\n{explanation(modelled, isa=isa, inner=inner, line=line)}" if modelled else ""
            print(printable(_origin(declaration) + shown))
        else:
            table = (modelled or run).executed(inner) if isa else (modelled or run).lines(inner)
            tables.append((table if line is None else table.query(f"line == {line}")).assign(**declaration.origin))
    if tables:
        print_table(pd.concat(tables, ignore_index=True), format, [*declaration.origin, *MAIN_COLUMNS])
    if path:
        note(f"wrote {time.write_trace(path, times)}" if times else "a point that fails has no time, and so no trace")
    for evaluation in evaluations:
        note(_outcome(evaluation))
    if not all(evaluation.ok for evaluation in evaluations):
        raise typer.Exit(1)


def _one_point(declaration: "Kernel", given: list[str] | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The dimensions and the parameters that `--set` gives."""
    dimensions: dict[str, Any] = {}
    settings: dict[str, Any] = {}
    for name, values in set_values(declaration, given).items():
        if len(values) > 1:
            raise InputError(f"explain looks at one point, so --set {name} takes one value; sweep takes several")
        (dimensions if name in declaration.dimensions else settings)[name] = values[0]
    return dimensions, settings


def _origin(declaration: "Kernel") -> str:
    return "".join(f"{name}: {value}\n" for name, value in declaration.origin.items())


def _try_layout(point: "Point", other: "Point") -> "Evaluation":
    from workbench import sweeps

    note("trying " + " ".join(f"{name}={value}" for name, value in other.settings.items() - point.settings.items()))
    return sweeps.evaluate(other)


def _outcome(evaluation: "Evaluation") -> str:
    from workbench.results.rows import ran_whole

    point, row = evaluation.point, evaluation.row
    passed = "ok" if ran_whole(row) else "sampled, and ok so far; `sweep` runs the point whole"
    outcome = passed if evaluation.ok else f"{row['status']}, {row['reason']}"
    return f"{_origin(point.declaration)}{point}: {outcome}"
