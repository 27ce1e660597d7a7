import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.commands.inspect import (
    SOURCES,
    BuildTargetOption,
    DefineOption,
    FlagsOption,
    KernelOption,
    join_flags,
)
from workbench.cli.options import Format, FormatOption, split_commas
from workbench.cli.output import note, print_table
from workbench.errors import InputError

OneSideOption = Annotated[str | None, typer.Option(show_default=False, rich_help_panel="For one side alone")]


class Rows(StrEnum):
    kernel = "kernel"
    family = "family"


def command(
    old: Annotated[
        str | None, typer.Argument(help="A build, a source or a ggml tree; with --checkout, a commit.")
    ] = None,
    new: Annotated[str | None, typer.Argument(help="Another. By default OLD again, or the working tree.")] = None,
    checkout: Annotated[
        Path | None, typer.Option("--checkout", "-C", metavar="DIR", help="A git checkout of ggml or llama.cpp.")
    ] = None,
    target: BuildTargetOption = None,
    kernel: KernelOption = None,
    by: Annotated[
        Rows | None, typer.Option(case_sensitive=False, help="What a row is.", show_default="what fits a screen")
    ] = None,
    loops: Annotated[bool, typer.Option("--loops", "--mix", help="Each loop's instruction mix, old and new.")] = False,
    isa: Annotated[bool, typer.Option("--isa", help="The diff of --kernel's instructions.")] = False,
    registers: Annotated[bool, typer.Option(help="Whether --isa shows register numbers and hints.")] = True,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND,..",
            help="Exit with 1 on harm, any, or some of: stub, wmma, dot, siblings, loop_spills, spills, occupancy, "
            "loads, loops, removed, unpaired, added, compile_error.",
        ),
    ] = None,
    compiler: Annotated[
        str, typer.Option(help="bundled, rocm-llvm, rocm, hiprtc, or a clang's path.", rich_help_panel=SOURCES)
    ] = "bundled",
    flags: FlagsOption = "",
    define: DefineOption = None,
    old_compiler: OneSideOption = None,
    new_compiler: OneSideOption = None,
    old_flags: OneSideOption = None,
    new_flags: OneSideOption = None,
    old_target: OneSideOption = None,
    new_target: OneSideOption = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            "--jobs", "-j", min=1, help="Files to compile at a time.", show_default="all cores", rich_help_panel=SOURCES
        ),
    ] = None,
    format: FormatOption = Format.table,
) -> None:
    """What a commit, compiler, flag or target did to the kernels, the most harmful first."""
    from workbench.comparison.builds import text
    from workbench.comparison.builds.build_diff import gate_kinds
    from workbench.presentation.text import printable
    from workbench.studies import builds
    from workbench.studies.builds.sides import sides_of

    gates = split_commas(fail_on) or fail_on or []
    gate_kinds(gates)  # a misspelt gate is refused before minutes of compiling
    if isa and (not kernel or loops or format is not Format.table):
        raise InputError(
            "--isa prints one kernel's instructions, so it needs --kernel and takes no --loops or --format"
        )
    sides = sides_of(
        old,
        new,
        checkout,
        compilers=(old_compiler or compiler, new_compiler or compiler),
        flags=[join_flags(define, flags, own or "") for own in (old_flags, new_flags)],
        targets=(old_target, new_target),
    )
    result = builds.diff(*sides, target, kernel, jobs=jobs)

    if isa and kernel:
        sys.stdout.write(printable(result.isa(kernel, registers=registers)))
    elif loops:
        table = result.loops()
        print_table(text.readable(table) if format in (Format.table, Format.markdown) else table, format)
    elif format in (Format.csv, Format.json):
        print_table(result.families if by is Rows.family else result.table, format)
    else:
        sys.stdout.write((text.pull_request if format is Format.markdown else text.diff_text)(result, by))
    if loops or format is not Format.markdown:
        note(printable("\n".join([result.headline(), *result.remarks()])))
    if not (failing := result.failing(gates)).empty:
        note(text.gate_message(failing, gates))
        raise typer.Exit(1)
