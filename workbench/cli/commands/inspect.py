import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import Format, FormatOption
from workbench.cli.output import note, print_table
from workbench.errors import InputError

SOURCES, LAUNCH = "Sources", "The launch, for an exact occupancy"

BuildTargetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        "-t",
        metavar="T",
        help="A gfx name, a generation, a card or all. Repeats.",
        show_default="all of a binary's; for a source, one per generation",
    ),
]
KernelOption = Annotated[
    str | None,
    typer.Option("--kernel", metavar="PATTERN", help="Part of a name, as in 'mul_mat_q<q4_K'. * and | work."),
]
FlagsOption = Annotated[str, typer.Option(help="Extra compiler flags, in one string.", rich_help_panel=SOURCES)]
DefineOption = Annotated[
    list[str] | None,
    typer.Option("--define", "-D", metavar="NAME=V", help="A macro. Repeats.", rich_help_panel=SOURCES),
]


def join_flags(defines: list[str] | None, *flags: str) -> str:
    return " ".join(filter(None, [shlex.join(f"-D{define}" for define in defines or ()), *flags]))


def command(
    file: Annotated[
        Path, typer.Argument(help="A source, code object, bundle, object, executable or library, or a ggml checkout.")
    ],
    target: BuildTargetOption = None,
    kernel: KernelOption = None,
    stubs: Annotated[bool, typer.Option("--stubs", help="Also the kernels that only abort, or do nothing.")] = False,
    loops: Annotated[bool, typer.Option("--loops", "--mix", help="The instruction mix of each loop.")] = False,
    listing: Annotated[bool, typer.Option("--listing", help="The instructions themselves.")] = False,
    threads: Annotated[
        int | None, typer.Option(min=1, max=1024, help="Workgroup size.", rich_help_panel=LAUNCH)
    ] = None,
    lds: Annotated[
        int | None, typer.Option(min=0, max=65536, metavar="BYTES", help="Dynamic LDS.", rich_help_panel=LAUNCH)
    ] = None,
    compiler: Annotated[
        list[str] | None,
        typer.Option(help="bundled, rocm-llvm, rocm, hiprtc, or a clang's path. Repeats.", rich_help_panel=SOURCES),
    ] = None,
    flags: FlagsOption = "",
    define: DefineOption = None,
    format: FormatOption = Format.table,
) -> None:
    """One row per kernel and target: registers, LDS, spills, occupancy and size. Nothing is loaded or run."""
    from workbench.comparison.builds import text
    from workbench.presentation.text import printable
    from workbench.studies import builds

    if listing and (loops or format is not Format.table):
        raise InputError("--listing prints instructions and no table, so it goes with neither --loops nor --format")
    found = builds.inspect(
        file,
        target,
        kernel,
        stubs=stubs,
        compilers=compiler or ["bundled"],
        flags=join_flags(define, flags),
        threads=threads,
        dynamic_lds_bytes=lds,
    )
    remarks = found.remarks()
    if listing:
        sys.stdout.writelines(printable(each) + "\n" for each in found.listings())
    else:
        table = found.loops() if loops else found.table
        if format is Format.table:
            sys.stdout.write(text.inspection_text(table))
        else:
            print_table(text.readable(table) if format is Format.markdown else table, format)
        remarks += [] if loops else text.inspection_remarks(table)
    note(printable("\n".join(remarks)))
