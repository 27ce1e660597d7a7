"""Gathers the commands, and turns a user's mistake into one message and exit status 2."""

import functools
import gc
import importlib
import sys
from collections.abc import Callable
from keyword import iskeyword
from typing import Annotated, Any

import typer

from workbench.errors import WorkbenchError

BAD_INPUT = 2
PANELS = {
    "Tune": ("report", "lab", "sweep", "retune", "check", "explain", "dispatch", "calibrate"),
    "Edit llama.cpp": ("review", "tune", "export"),
    "Run programs": ("run",),
    "Read builds": ("build", "inspect", "diff"),
    "Read results": ("import", "compare", "ab"),
    "Look around": ("kernels", "devices", "doctor", "headers"),
}

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("rdna-workbench"))
        raise typer.Exit


@app.callback()
def _workbench(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Compile, emulate, sweep and compare HIP kernels across RDNA generations, with or without a Radeon."""


def _with_plain_errors(command: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(command)
    def guarded(*args: Any, **kwargs: Any) -> None:
        try:
            command(*args, **kwargs)
        except BrokenPipeError:
            raise  # the reader has left, as `head` does: Typer exits quietly
        except (WorkbenchError, OSError) as error:
            print(f"error: {error}", file=sys.stderr)
            raise typer.Exit(BAD_INPUT) from error

    return guarded


def _add_commands() -> None:
    for panel, names in PANELS.items():
        for name in names:
            module = importlib.import_module(f"workbench.cli.commands.{name}{'_' if iskeyword(name) else ''}")
            registration = getattr(module, "REGISTRATION", {})
            app.command(name, rich_help_panel=panel, **registration)(_with_plain_errors(module.command))


_add_commands()


def main() -> None:
    gc.set_threshold(50_000)  # a library's metadata is millions of small objects, with no cycles to find
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]  # an ASCII locale has no µ
    app(prog_name="workbench")
