"""What the two tuning scripts share: their options, and the files of defaults that they write."""

import argparse
import json
import os
from collections.abc import Callable, Iterable, Sequence
from math import inf
from pathlib import Path
from typing import Any

from workbench import devices, runtime
from workbench.catalog.builtin import floats
from workbench.catalog.tuned import FORMAT_VERSION
from workbench.devices import Device
from workbench.errors import WorkbenchError, choose

TableRow = dict[str, Any]


def parser_for(description: str | None, kernels: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)

    def kernel(name: str) -> str:
        try:
            return choose("kernel", name, {each: each for each in kernels})
        except WorkbenchError as error:
            raise argparse.ArgumentTypeError(error) from None

    parser.add_argument("kernels", nargs="*", type=kernel, default=kernels, help=f"any of {', '.join(kernels)}")
    parser.add_argument("--target", nargs="+", action="extend")
    parser.add_argument("--measure", action="store_true")
    parser.add_argument(
        "--write",
        nargs="?",
        type=Path,
        const=floats.tuned(kernels[0]).path.parent,
        metavar="FOLDER",
        help="replace the defaults, or write the new ones to this folder",
    )
    parser.add_argument("--csv", help="write every point to this file")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    return parser


def cards(options: argparse.Namespace) -> Sequence[Device]:
    return [runtime.gpu(0).device] if options.measure else devices.resolve(options.target)


def write(folder: Path, table: str, rows: Iterable[TableRow], is_replaced: Callable[[TableRow], bool]) -> None:
    """A folder's first table starts from the built-in one."""
    built_in = floats.tuned(table).path
    path = folder / built_in.name
    present = json.loads((path if path.exists() else built_in).read_text())["rows"]
    merged = [*(row for row in present if not is_replaced(row)), *rows]
    merged.sort(key=lambda row: (row.get("generation", ""), row.get("type", ""), row.get("max_n", inf)))
    lines = ",\n".join(map(json.dumps, merged))
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(f'{{"format": {FORMAT_VERSION}, "rows": [\n{lines}\n]}}\n')


def run(main: Callable[[], None]) -> None:
    try:
        main()
    except WorkbenchError as error:
        raise SystemExit(f"error: {error}") from None
