from typing import Annotated

import typer

from workbench.cli.options import Format, FormatOption, GgmlOption, TargetOption, TypeOption, split_commas
from workbench.cli.output import note, print_table

SHOWN = ("kernel", "target", "type", "m", "n", "k", "status", "nmse", "vgprs", "spilled_vgprs", "reason")


def command(
    kernels: Annotated[
        list[str] | None, typer.Argument(metavar="[KERNEL]...", help="Names or .py files.", show_default="all")
    ] = None,
    target: TargetOption = None,
    type: TypeOption = None,
    measure: Annotated[bool, typer.Option("--measure", help="Run on the GPU that is there. Nothing is timed.")] = False,
    gpu: Annotated[int, typer.Option(help="Which GPU --measure uses.")] = 0,
    compiler: Annotated[str, typer.Option(help="bundled, rocm, hiprtc, or the path of a clang.")] = "bundled",
    ggml: GgmlOption = None,
    format: FormatOption = Format.table,
) -> None:
    """Is every kernel right on every target? Exits with 1 if not."""
    from workbench.studies.check import check

    rows = check(kernels or (), target, split_commas(type), gpu=gpu if measure else None, compiler=compiler, ggml=ggml)
    passed = rows["status"] == "ok"
    # Failures come last, where a long table leaves the reader.
    print_table(rows.loc[passed.sort_values(ascending=False, kind="stable").index], format, SHOWN)
    others = "".join(f", {count} {status}" for status, count in rows.loc[~passed, "status"].value_counts().items())
    note(f"{passed.sum()} of {len(rows)} cases passed{others.replace('invalid', 'invalid and so not run')}")
    # A chip may lack what a kernel needs, and say so. A kernel that runs nowhere has not been shown to be right.
    never_ran = ~passed.groupby([rows["kernel"], rows["type"]]).transform("any")
    if (~passed & ((rows["status"] != "invalid") | never_ran)).any():
        raise typer.Exit(1)
