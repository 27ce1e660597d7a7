"""Options that several commands share, and the reading of their comma-separated values."""

import json
from collections.abc import Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench.errors import InputError, unknown

if TYPE_CHECKING:
    from workbench.catalog import Kernel


class Format(StrEnum):
    table = "table"
    markdown = "markdown"
    csv = "csv"
    json = "json"


FormatOption = Annotated[
    Format,
    typer.Option("--format", case_sensitive=False, help="csv and json hold every column; the others, the main ones."),
]
TargetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--target",
        "-t",
        metavar="T",
        help="A gfx name, a generation, a card, a device file or all. Repeats.",
        show_default="one card per generation",
    ),
]
TypeOption = Annotated[
    list[str] | None, typer.Option("--type", metavar="T", help="A weight type as ggml spells it, or all. Repeats.")
]
SetOption = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=V,..", help="Values of one parameter or dimension. Repeats.")
]
GgmlOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--ggml", metavar="PATH", help="Where ggml's kernels are: a build, a libggml-hip.so or a source tree. Repeats."
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option(metavar="M", help="Answer in tokens a second, for a GGUF file or a preset such as llama-3-8b."),
]
DepthOption = Annotated[int, typer.Option(min=0, help="With --model, the tokens that are in the cache already.")]
JobsOption = Annotated[
    int | None, typer.Option("--jobs", "-j", min=1, help="Points to run at a time.", show_default="cores + 1")
]


def split_commas(texts: str | Iterable[str] | None) -> list[str]:
    texts = [texts] if isinstance(texts, str) else texts or ()
    return [part.strip() for text in texts for part in text.split(",") if part.strip()]


def whole_numbers(option: str, text: str | None) -> list[int] | None:
    if text is None:
        return None
    try:
        return [int(part) for part in split_commas(text) or [text]]
    except ValueError:
        raise InputError(f"{option} takes whole numbers separated by commas, not {text!r}") from None


def assignments(option: str, texts: Iterable[str] | None) -> dict[str, list[str]]:
    """`pad=0,16` and `pad=32` give {"pad": ["0", "16", "32"]}."""
    values: dict[str, list[str]] = {}
    for text in texts or ():
        name, _, listed = text.partition("=")
        if not name.strip() or not split_commas(listed) or "=" in listed:
            raise InputError(f"{option} takes one NAME=VALUE[,VALUE..], as in pad=0,16, and repeats; not {text!r}")
        spelling = next((known for known in values if known.casefold() == name.strip().casefold()), name.strip())
        values.setdefault(spelling, []).extend(split_commas(listed))
    return values


def set_values(kernel: "Kernel", texts: Iterable[str] | None) -> dict[str, list[Any]]:
    """What `--set` gives for the kernel's parameters and dimensions."""
    parameters = [parameter.name for parameter in kernel.parameters]
    values: dict[str, list[Any]] = {}
    for name, words in assignments("--set", texts).items():
        if name in kernel.dimensions:
            values[name] = dimension_values(words)
        elif name.casefold() in map(str.casefold, parameters):
            values[name] = words
        else:
            raise unknown(f"{kernel.name} parameter", name, [*parameters, *kernel.dimensions])
    return values


def dimension_values(texts: list[str]) -> list[Any]:
    """Numbers, truth values and lists such as [3,2] are read as JSON, and anything else as words."""
    try:
        return json.loads(f"[{','.join(texts).lower()}]")
    except ValueError:
        return texts
