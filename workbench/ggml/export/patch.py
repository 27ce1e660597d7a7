"""From a checkout to the patch."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from textwrap import fill, shorten

import pandas as pd

from workbench import devices, formats
from workbench.errors import InputError, choose
from workbench.ggml import patches
from workbench.ggml.checkout import Checkout
from workbench.ggml.export import hooks, table
from workbench.ggml.export.instances import MARK, Instances
from workbench.ggml.export.table import Row, Winners
from workbench.ggml.trees import Tree
from workbench.ops.model_presets import presets
from workbench.paths import DATA, KERNELS
from workbench.toolchain.includes import reachable

TITLE = "CUDA, HIP: add the RDNA kernel workbench's quantized products"
FOLDER = "workbench"
GLUE = KERNELS / "export"
BESIDE_GGML = ("workbench.cu", "workbench.cuh")
KEY = ("generation", "device", "op", "kernel")
SOURCES = (*table.KERNELS, "quantize_q8_1", "route_experts")


@dataclass(frozen=True)
class Export:
    checkout: Path
    rows: Sequence[Row]
    instances: int
    patch: str

    @property
    def summary(self) -> pd.DataFrame:
        """Which kernel takes which batch sizes."""
        cells = pd.DataFrame(
            (
                row.card.generation,
                row.card.name,
                "MUL_MAT_ID" if row.shape.experts else "MUL_MAT",
                name,
                row.type,
                *span,
            )
            for row in self.rows
            for name, span in zip(row.kernels, pairwise((0, *table.BATCHES)), strict=True)
        ).set_axis([*KEY, "type", "above", "most"], axis=1)
        lines = []
        for key, own in cells.groupby(list(KEY), sort=False):
            least, most, types = own["above"].min() + 1, own["most"].max(), own["type"].unique()
            n = f"{least} up" if most == table.BATCHES[-1] else f"{least} to {most}"
            lines.append((*key, n, shorten(", ".join(types), 40) if key[-1] == "ggml" else ""))
        return pd.DataFrame(lines, columns=[*KEY, "n", "only for"])


def export(
    checkout: str | Path,
    targets: Sequence[devices.DeviceName] | None = None,
    types: Sequence[str] = (),
    models: Sequence[str] = (),
    winners: Winners | None = None,
) -> Export:
    """Nothing is written to the checkout. If it holds an earlier export, the patch replaces that."""
    origin, cards = Checkout.open(checkout), table.cards_of(targets)
    tree = Tree.find(origin.root)
    files: dict[Path, str | None] = dict(_edits(tree))
    problems = table.products_of(models or table.USUAL_MODELS)
    are_files = bool(models) and not any(each.strip().casefold() in presets() for each in models)
    chosen = _types(tree, types, {each.type for each in problems} if are_files else None)
    if not (rows := list(table.rows(cards, chosen, table.shapes_of(problems), winners or {}))):
        raise InputError(f"{', '.join(models)} has no quantized matrix for the kernels to take")
    table.require_use(winners or {}, rows)

    own, count = tree.backend / FOLDER, 0
    files |= dict.fromkeys(_earlier_files(own)) | dict(_copies(tree))
    for back_end, is_amd in (("hip", True), ("cuda", False)):
        if instances := Instances([row for row in rows if row.card.target.is_amd == is_amd]):
            files |= {own / back_end / name: text for name, text in instances.files().items()}
            count += len(instances)
    diff = "".join(
        patches.diff(path.relative_to(origin.root), patches.read_saved(path) if path.exists() else None, text)
        for path, text in sorted(files.items())
    )
    if not diff:
        raise InputError(f"{checkout} has this very export already")
    return Export(origin.root, rows, count, f"{TITLE}\n\n{_description(rows, models)}\n\n{diff}")


def _types(tree: Tree, wanted: Sequence[str], of_models: set[str] | None) -> list[str]:
    known = {name: name for name in formats.QUANTIZED if name.upper() in tree.types()}
    if any(word.strip().casefold() == "all" for word in wanted):
        return list(known)
    named = {choose("quantized type of this checkout", word, known) for word in wanted} or of_models or known
    return [name for name in known if name in named]


def _edits(tree: Tree) -> Iterator[tuple[Path, str]]:
    def text_of(path: Path) -> str:
        if not path.is_file():
            raise InputError(f"{path} is missing: an export needs a whole checkout of llama.cpp or ggml")
        return patches.with_lf(patches.read_saved(path))

    for file in hooks.PRODUCTS:
        if file != hooks.FEW_ROWS or (tree.backend / file).exists():
            yield tree.backend / file, hooks.with_hook(file, text_of(tree.backend / file))
    for folder in (tree.backend, tree.backend.with_name("ggml-hip")):
        yield folder / "CMakeLists.txt", hooks.with_build(text_of(folder / "CMakeLists.txt"))
    yield tree.backend / FOLDER / "fusion.h", hooks.fusion_header(text_of(tree.backend / "common.cuh"))


def _earlier_files(own: Path) -> Iterator[Path]:
    """The instances of an earlier export, which would be built along with the new ones."""
    generated = (path for back_end in ("hip", "cuda") for path in (own / back_end).glob("*.cu"))
    return (path for path in generated if path.read_bytes().startswith(MARK.encode()))


def _copies(tree: Tree) -> Iterator[tuple[Path, str]]:
    own, include = tree.backend / FOLDER, KERNELS / "include"
    for path in filter(Path.is_file, GLUE.rglob("*")):
        yield (tree.backend if path.name in BESIDE_GGML else own) / path.relative_to(GLUE), path.read_text()
    for path in {each.resolve() for name in SOURCES for each in reachable(KERNELS / f"{name}.hip", [include])}:
        yield own / "kernels" / path.relative_to(KERNELS.resolve()), path.read_text()
    yield own / "kernels/include/lookup_tables.h", f"{MARK} Each file of instances defines its own type's tables.\n"
    yield own / "LICENSE", (DATA / "LICENSE").read_text()


def _description(rows: Sequence[Row], models: Sequence[str]) -> str:
    cards = ", ".join(dict.fromkeys(f"{row.card.generation} (as on the {row.card.name})" for row in rows))
    types = ", ".join(dict.fromkeys(row.type for row in rows))
    names = ", ".join(Path(each).name for each in models or table.USUAL_MODELS)
    return fill(
        f"They take MUL_MAT and MUL_MAT_ID of {types} on {cards}, with settings for the shapes of {names}. "
        "Every other case stays with ggml, and GGML_WORKBENCH=0 in the environment gives it all of them.",
        100,
    )
