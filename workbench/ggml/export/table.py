"""The dispatch table: for each chip, type and shape, the declarations' own choice at each batch size."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from workbench import catalog, devices, formats, ops
from workbench.catalog import Point, Settings
from workbench.catalog.tuned import TableRow, drafted, settings_for
from workbench.devices import Device
from workbench.errors import InputError
from workbench.ops import MulMatId, Problem
from workbench.progress import track

HOPPER = devices.nvidia_target("sm_90")
assert HOPPER
H100 = Device("H100", HOPPER, 132, 1980, 3352, 50, 0)
# Each stands for the batch sizes above the one before, and the last for all larger ones too.
BATCHES = (1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 48, 64, 128, 256, 512)
USUAL_MODELS = ("llama-3.2-1b", "llama-3-8b", "llama-3-70b", "qwen3-30b-a3b", "gpt-oss-20b")
KERNELS = ("mmvq", "mmq", "mmqf")
Winners = Mapping[str, Sequence[TableRow]]


class Shape(NamedTuple):
    m: int
    k: int
    experts: int = 0
    experts_used: int = 0

    @classmethod
    def of(cls, problem: Problem) -> "Shape":
        experts = (problem.n_mats, problem.n_used) if isinstance(problem, MulMatId) else ()
        return cls(problem.m, problem.k, *experts)

    @property
    def sparsity(self) -> int:
        return self.experts and round(self.experts / self.experts_used)


class Row(NamedTuple):
    card: Device
    type: str
    shape: Shape
    points: tuple[Point | None, ...]
    """For each of BATCHES. None leaves it to ggml."""

    @property
    def kernels(self) -> list[str]:
        return [point.declaration.name if point else "ggml" for point in self.points]


def cards_of(targets: Sequence[devices.DeviceName] | None) -> list[Device]:
    """By default one of each generation, and the H100."""
    cards: dict[str, Device] = {}
    for name in targets or [*devices.resolve(), H100]:
        is_h100 = isinstance(name, str) and name.strip().casefold() in ("h100", H100.target.name)
        for card in [H100] if is_h100 else devices.resolve(name):
            if (other := cards.setdefault(card.generation, card)) != card:
                raise InputError(f"{card.generation} gets one set of settings: choose {other.name} or {card.name}")
    return list(cards.values())


def products_of(models: Iterable[str]) -> list[Problem]:
    return [product.problem for model in models for product in ops.model_products(model)]


def shapes_of(problems: Iterable[Problem]) -> list[Shape]:
    return sorted({Shape.of(each) for each in problems if each.type in formats.QUANTIZED})


def rows(cards: Sequence[Device], types: Sequence[str], shapes: Sequence[Shape], winners: Winners) -> Iterator[Row]:
    for type in track(types, "Choosing settings", len(types)):
        whole = [shape for shape in shapes if shape.k % formats.get(type).block_values == 0]
        for card in cards:
            for shape in whole:
                yield Row(card, type, shape, tuple(_point(card, type, shape, n, winners) for n in BATCHES))


def kernel_for(card: Device, has_experts: bool, n: int) -> str:
    """On an H100 these were measured. On RDNA, no other kernel is modelled faster by more than a tie for most types."""
    if has_experts:
        return "mmvq_ids" if n <= 8 else "mmq_ids" if card.target.is_amd else "mmqf_ids"
    if card.target.is_amd:
        return "mmvq" if n <= 8 else "mmq"
    return "mmvq" if n <= 3 else "mmqf"


def require_use(winners: Winners, rows: Sequence[Row]) -> None:
    for name, table in winners.items():
        points = (point for row in rows for point in row.points if point and point.declaration.name == name)
        if not any(settings_for(table, point.problem, point.device) for point in points):
            raise InputError(f"none of {name}'s winners is for a generation, type and n at which the patch runs it")


def _point(card: Device, type: str, shape: Shape, n: int, winners: Winners) -> Point | None:
    if type == "iq1_m" and n > 8:  # ggml has no tiled kernel for it, and so goes to BLAS without asking
        return None
    name = kernel_for(card, bool(shape.experts), n)
    kernel, table = catalog.builtin_kernels()[name], name.removesuffix("_ids")
    experts = {"n_mats": shape.experts, "n_used": shape.experts_used} if shape.experts else {}
    problem = kernel.problem(type, m=shape.m, n=n, k=shape.k, **experts)
    won: Settings = {} if shape.experts else settings_for(winners.get(table, ()), problem, card)
    # As a draft of the tuned table, a winner is still fitted to the shape, and `adapt` supplies what it lacks.
    with drafted({table: [{"settings": {**kernel.point(problem, card).settings, **won}}]} if won else {}):
        point = kernel.point(problem, card)
    if not (reason := point.objection()):
        return point
    if won:
        raise InputError(f"the winner for {point} cannot run: {reason}")
    return None
