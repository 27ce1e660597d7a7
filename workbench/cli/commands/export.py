from pathlib import Path
from typing import Annotated

import typer

from workbench.cli.options import Format, split_commas
from workbench.cli.output import note, print_table
from workbench.errors import InputError, choose


def command(
    checkout: Annotated[Path, typer.Argument(help="A checkout of llama.cpp or ggml. It is only read.")],
    target: Annotated[
        list[str] | None,
        typer.Option(
            "--target",
            "-t",
            metavar="T",
            help="The card that stands for its generation, or h100. Repeats.",
            show_default="one card per generation, and the H100",
        ),
    ] = None,
    type: Annotated[
        list[str] | None,
        typer.Option("--type", metavar="T", help="A quantized type. Repeats.", show_default="a GGUF file's, or all"),
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="M",
            help="Fit the settings to a GGUF file or a preset such as llama-3-8b. Repeats.",
            show_default="five common models",
        ),
    ] = None,
    winners: Annotated[
        list[str] | None,
        typer.Option(metavar="KERNEL=FILE", help="Settings from `sweep --export`, in place of the defaults. Repeats."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", metavar="FILE", help="The patch.", show_default="a new file in the data folder"),
    ] = None,
) -> None:
    """Write a patch that adds the workbench's quantized kernels to llama.cpp's HIP and CUDA back end."""
    from workbench import registry
    from workbench.ggml import patches
    from workbench.ggml.checkout import Checkout
    from workbench.ggml.export import TITLE, export
    from workbench.ggml.export.table import KERNELS
    from workbench.sweeps.tuning.table import Table

    if out:
        patches.patch_path(Checkout.open(checkout).root, out, TITLE)
    tables = {}
    for given in winners or ():
        name, _, file = given.partition("=")
        if not (path := Path(file).expanduser()).is_file():
            raise InputError(f"--winners takes a kernel and a file that exists, as in mmq=best.json; not {given!r}")
        name = choose("exported kernel", name, {each: each for each in KERNELS})
        if name in tables:
            raise InputError(f"--winners takes one file for {name}")
        tables[name] = Table(registry.get(name), path).rows

    exported = export(checkout, split_commas(target), split_commas(type), model or (), tables)
    written = patches.save(exported.checkout, exported.patch, out)
    print_table(exported.summary, Format.table)
    note(f"{exported.instances:,} instances serve {len(exported.rows):,} rows of chip, type and shape.")
    note(f"To apply the patch: {patches.command(exported.checkout, written)}")
