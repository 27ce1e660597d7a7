from pathlib import Path
from typing import Annotated

import typer

REGISTRATION = {"context_settings": {"allow_extra_args": True, "ignore_unknown_options": True}}


def command(
    context: typer.Context,
    folder: Annotated[Path, typer.Option("--dir", help="Where your copies of the notebooks live.")] = Path("lab"),
) -> None:
    """Open JupyterLab on an editable copy of the notebooks. Other options, such as --port, go to JupyterLab."""
    from workbench.reporting.lab import open_lab

    open_lab(folder, context.args)
