from typing import Annotated

import typer

from workbench.cli.options import (
    Format,
    FormatOption,
    GgmlOption,
    JobsOption,
    SetOption,
    TargetOption,
    TypeOption,
    set_values,
    split_commas,
)
from workbench.cli.output import note, print_table
from workbench.errors import InputError


def command(
    kernels: Annotated[
        list[str] | None, typer.Argument(metavar="[KERNEL]...", help="Names or .py files.", show_default="all")
    ] = None,
    target: TargetOption = None,
    type: TypeOption = None,
    set_: SetOption = None,
    measure: Annotated[bool, typer.Option("--measure", help="Run on the GPU that is there. Nothing is timed.")] = False,
    gpu: Annotated[int, typer.Option(help="Which GPU --measure uses.")] = 0,
    compiler: Annotated[str, typer.Option(help="bundled, rocm-llvm, rocm, hiprtc, or a clang's path.")] = "bundled",
    ggml: GgmlOption = None,
    jobs: JobsOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Is every kernel right on every target? Exits with 1 if not."""
    from workbench import registry
    from workbench.presentation import check_table
    from workbench.sweeps.check import check, has_failed

    if set_ and not kernels:
        raise InputError("--set needs a kernel, as in: check mmf --set pad=16")
    values = set_values(registry.every(kernels[0], ggml)[0], set_) if kernels and set_ else {}
    rows = check(
        kernels or (),
        target,
        split_commas(type),
        gpu=gpu if measure else None,
        compiler=compiler,
        ggml=ggml,
        values=values,
        jobs=jobs,
    )
    print_table(check_table.failures_last(rows), format, check_table.columns(rows, values))
    note(check_table.summary(rows))
    if has_failed(rows):
        raise typer.Exit(1)
