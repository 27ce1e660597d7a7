"""The knobs that come ready, those that the user marks, and which of them a run tunes."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import ceil

from workbench import formats
from workbench.binary import names
from workbench.errors import InputError, unknown
from workbench.ggml.sources import Files, NotFound, line_start
from workbench.ggml.tuning import marks, workloads
from workbench.ggml.tuning.marks import Constants, MacroOfType, Mark
from workbench.ggml.tuning.sites import Entry, Expression, Returned, Rows, Site
from workbench.ggml.tuning.workloads import Workload
from workbench.launch import Launch
from workbench.ops import Problem

AS_IS = -1
"""Stands for a present value that the source does not state as one number."""
USUAL = ("mmvq_warps", "mmvq_rows")
TEMPLATE_PARAMETERS = {
    "mul_mat_vec_q": ("", "ncols_dst"),
    "mul_mat_q": ("", "J", "fallback"),
    "flash_attn_tile": ("DKQ", "DV", "ncols1", "ncols2"),
    "flash_attn_ext_f16": ("DKQ", "DV", "ncols1", "ncols2"),
}

Served = Sequence[tuple[Problem, Launch]]


@dataclass(frozen=True, eq=False)
class Knob:
    name: str
    help: str
    values: tuple[int, ...]
    site: Site
    kernels: tuple[str, ...]
    """It bears on a problem that launches one of these; with none, on any."""
    workloads: tuple[Workload, ...]
    field: str = ""
    moves_with: str = ""
    """A knob that has to change when this one does."""
    seen: Callable[[Served], int | None] | None = None
    """Its present value, where only the launches tell."""
    is_hand_over: bool = False
    """It is judged at all its workload's batch sizes, whatever the user's are."""
    picks_by_n: bool = False
    """All that it does is to pick one kernel for n up to its value, and another above."""
    place: str = ""
    keys: tuple[str, ...] = ()

    def located(self, files: Files) -> "Knob":
        place, keys = self.site.find(files, self.field)
        return replace(self, place=place, keys=keys)

    def present(self, files: Files, entry: Entry, served: Served) -> int:
        value = self.seen(served) if self.seen else self.site.value(files, self.field, entry)
        return AS_IS if value is None else value

    def launch_among(self, launches: Sequence[Launch]) -> Launch | None:
        served = (each for each in launches if not self.kernels or names.family(each.kernel.name) in self.kernels)
        return next(served, None)

    def key(self, problem: Problem, launch: Launch) -> tuple[tuple[str, str], ...]:
        """Of the entry that a launch reads."""
        name = launch.kernel.name
        facts = dict(zip(TEMPLATE_PARAMETERS.get(names.family(name), ()), names.template_arguments(name), strict=False))
        facts |= {"type": f"GGML_TYPE_{problem.type.upper()}", "head_size": str(problem.k)}
        if "ncols2" in facts:
            facts["ncols"] = str(int(facts["ncols1"]) * int(facts["ncols2"]))
        return tuple((key, facts[key]) for key in self.keys)


def _only(values: set[int]) -> int | None:
    return values.pop() if len(values) == 1 else None


def _rows_of_workgroup(served: Served) -> int | None:
    return _only({ceil(problem.m / launch.grid[0]) for problem, launch in served})


def _threads(served: Served) -> int | None:
    return _only({launch.threads for _, launch in served})


def _warps(served: Served) -> int | None:
    return _only({launch.block[1] for _, launch in served})


def _last_n_of_vector_kernel(served: Served) -> int | None:
    """None if it depends on more than n."""
    last = max((problem.n for problem, launch in served if "_vec_" in launch.kernel.name), default=1)
    return last if all("_vec_" in launch.kernel.name for problem, launch in served if problem.n <= last) else None


def _mmvq() -> Iterator[Knob]:
    reach, keys = (("mul_mat_vec_q",), (workloads.MMVQ,)), ("type", "ncols_dst")
    warps, rows = (Returned("mmvq.cu", (name,), keys=keys) for name in ("calc_nwarps", "calc_rows_per_block"))
    yield Knob("mmvq_warps", "warps in a workgroup", (1, 2, 4, 8), warps, *reach, seen=_warps)
    yield Knob("mmvq_rows", "weight rows in a workgroup", (1, 2, 4), rows, *reach, seen=_rows_of_workgroup)
    reach = ("mul_mat_vec_q",), (workloads.MMVQ_BATCHES,)
    yield Knob("mmvq_vdr", "words that a lane takes at a time", (1, 2, 4), MacroOfType(), *reach, "VDR_{}_Q8_1_MMVQ")


def _mmq() -> Iterator[Knob]:
    table = Rows("mmq.cuh", "CASE", "ggml_cuda_mmq_get_config", ("type", "J", "fallback"))
    reach = ("mul_mat_q",), (workloads.MMQ,)
    threads = Knob("mmq_threads", "threads in a workgroup", (128, 256), table, *reach, "nthreads", "mmq_tile_m")
    tile_m = Knob("mmq_tile_m", "weight rows in a tile", (64, 128), table, *reach, "I")
    yield from (threads, tile_m)
    yield Knob("mmq_occupancy", "occupancy that the compiler aims at", (1, 2, 4), table, *reach, "occupancy")
    yield Knob("mmq_stream_k", "whether workgroups share a tile's k", (0, 1), table, *reach, "stream_k")
    # Before the tables, each generation had one value for all types and tiles.
    before = {"workloads": (workloads.MMQ_BATCHES,), "field": ""}
    warps = Returned("mmq.cuh", ("mmq_get_nwarps_host", "mmq_get_nwarps_device"), "return {}/32;")
    rows = Returned("mmq.cuh", ("get_mmq_y_host", "get_mmq_y_device"))
    yield replace(threads, site=warps, seen=_threads, **before)  # type: ignore[arg-type]
    yield replace(tile_m, site=rows, seen=_rows_of_workgroup, **before)  # type: ignore[arg-type]


def _floats() -> Iterator[Knob]:
    most, reach = "most threads in a workgroup", (("mul_mat_f", "mul_mat_f_ids"), (workloads.MMF,))
    stated, card = r"int64_t max_block_size *= (.+);", "ggml_cuda_info().devices[device].cc"
    for site in (Returned("mmf.cuh", ("mmf_get_max_block_size",)), Expression("mmf.cuh", stated)):
        yield Knob("mmf_threads", most, (64, 128, 256), site, *reach)
    yield Knob(
        "mmf_padding", "words after each row in the LDS", (4, 8, 12), Returned("mmf.cuh", ("mmf_get_padding",)), *reach
    )
    for file, kernel in (("mmvf.cu", "mul_mat_vec_f"), ("mmv.cu", "mul_mat_vec")):
        yield Knob("mmvf_threads", most, (64, 128, 256), Expression(file, stated, card), (kernel,), (workloads.MMVF,))


def _attention() -> Iterator[Knob]:
    columns = {
        "threads": ("threads in a workgroup", (64, 128, 256), "nthreads"),
        "occupancy": ("occupancy that the compiler aims at", (2, 4, 8), "occupancy"),
        "keys": ("keys in a step", (32, 64, 128), "nbatch_fa"),
    }
    forms = {
        "tile": ("fattn-tile.cuh", "flash_attn_tile", "amd_rdna"),
        "mma": ("fattn-mma-f16.cuh", "flash_attn_ext_f16", "rdna"),
    }
    for form, (file, kernel, shared) in forms.items():
        macro, chooser = f"GGML_CUDA_FATTN_{form.upper()}_CONFIG_CASE", f"ggml_cuda_fattn_{form}_get_config"
        table = Rows(file, macro, chooser, ("DKQ", "DV", "ncols"), f"{chooser}_{shared}")
        for name, (help, values, field) in columns.items():
            yield Knob(f"attention_{form}_{name}", help, values, table, (kernel,), (workloads.ATTENTION,), field)
    both = tuple(f"ggml_cuda_fattn_vec_get_nthreads_{side}" for side in ("host", "device"))
    site, reach = Returned("fattn-vec.cuh", both), (("flash_attn_ext_vec",), (workloads.UNGROUPED_ATTENTION,))
    yield Knob("attention_vec_threads", "threads in a workgroup", (64, 128, 256), site, *reach, seen=_threads)


def _hand_overs() -> Iterator[Knob]:
    def knob(name: str, help: str, values: Sequence[int], site: Site, kernels: str, workload: Workload) -> Knob:
        by_n = isinstance(site, Returned) and site.statement == up_to
        seen = _last_n_of_vector_kernel if isinstance(site, Returned) else None
        plain = Knob(f"handover_{name}", help, tuple(values), site, tuple(kernels.split()), (workload,), seen=seen)
        return replace(plain, is_hand_over=True, picks_by_n=by_n)

    up_to, sizes, by_type = "return ne11 <= {};", range(1, 9), ("type",)
    site: Site = Returned("mmvq.cu", ("ggml_cuda_should_use_mmvq",), up_to, by_type)
    yield knob("mmvq", "largest n for mmvq; then mmq", sizes, site, "mul_mat_vec_q mul_mat_q", workloads.MMVQ_TO_MMQ)
    site = Returned("mmvq.cu", ("get_mmvq_mmid_max_batch", "get_mmvq_mmid_max_batch_for_device"), keys=by_type)
    kernels = "mul_mat_vec_q mul_mat_vec_q_moe mul_mat_q"
    yield knob(
        "experts", "largest n for mmvq on experts; then mmq", (1, 2, 4, 6, 8), site, kernels, workloads.EXPERTS_TO_MMQ
    )
    way = ("case {type}:", r"GGML_CUDA_CC_IS_AMD\(cc\)", r"_mma_hardware_available\(cc\)\) {{")
    site = Returned("mmvf.cu", ("ggml_cuda_should_use_mmvf",), up_to, by_type, way)
    yield knob("mmvf", "largest n for mmvf; then mmf", sizes, site, "mul_mat_vec_f mul_mat_f", workloads.MMVF_TO_MMF)
    rule = r"amd_wmma_available\(cc\)[^{};]*gqa_ratio_eff > ([^{};]+)\) {"
    site = Expression("fattn.cu", rule, keys=(("head_size", "Q->ne[0]"),))
    help, kernels = "most queries times group for the tile kernel; then WMMA", "flash_attn_tile flash_attn_ext_f16"
    yield knob("attention", help, (8, 16, 32, 64), site, kernels, workloads.TILE_TO_MMA)


# In the order of tuning: hand-overs come last, since they depend on the kernels' speed. Of two with one name, a
# version has the first that it can.
READY = (*_mmvq(), *_mmq(), *_floats(), *_attention(), *_hand_overs())


def ready(files: Files) -> dict[str, Knob | str]:
    """Each as this version has it, or why it is not found."""
    found: dict[str, Knob | str] = {}
    for knob in READY:
        if not isinstance(found.get(knob.name), Knob):
            try:
                found[knob.name] = knob.located(files)
            except NotFound as error:
                found.setdefault(knob.name, str(error))
    return found


def marked(files: Files, named: Sequence[str] = ()) -> dict[str, Knob]:
    """The user's marks, and those of the `named` that are constants of the source."""
    found = marks.read_marks(files)
    for name in named:
        if name.casefold() not in {
            *(each.name.casefold() for each in found),
            *(each.name for each in READY),
            *marks.TAKEN,
        }:
            found += [Mark(name, (), constant) for constant in marks.declarations(files, name)]
    site = Constants(tuple(found))
    knobs: dict[str, Knob] = {}
    for name, values, (file, start, *_) in found:
        if name.casefold() in (each.name for each in READY):
            raise InputError(f"a mark in {file} is named {name}, as a ready knob is: choose another name")
        type = _type_named(files[file][line_start(files[file], start) : start])
        reach = tuple(
            replace(each, type=type) if type and each.takes(type) else each for each in workloads.of_file(file)
        )
        knobs.setdefault(name, Knob(name, "marked", values, site, (), reach, name).located(files))
    return knobs


def _type_named(line: str) -> str | None:
    known = sorted((*formats.STANDARD, *formats.FLOATS), key=len, reverse=True)
    return next((type for type in known if re.search(rf"(TYPE|VDR)_{type.upper()}(?![A-Z\d])", line)), None)


def chosen(
    files: Files, wanted: Sequence[str], values: Mapping[str, Sequence[int]]
) -> tuple[list[Knob], dict[str, str]]:
    """The knobs to tune, marks first, and those that are not found, with why.

    `wanted` are names, the starts of names such as `mmq`, `marks` or `all`. With neither them nor `values`, the marks
    are tuned or, if there are none, the usual knobs.
    """
    own = marked(files, list(values))
    every: dict[str, Knob | str] = {**own, **ready(files)}
    spellings = {name.casefold(): name for name in every}
    given = {}
    for name, listed in values.items():
        if name.casefold() not in spellings:
            raise unknown("knob, mark or numeric macro", name, every)
        given[spellings[name.casefold()]] = tuple(listed)
    picked = set(given) if wanted or given else set(own or USUAL)
    for word in (each.strip().casefold().replace("-", "_") for each in wanted):
        meant = {name for name in every if word == "all" or f"{name.casefold()}_".startswith(f"{word}_")}
        if word == "marks" and not own:
            raise InputError(f"the checkout has no mark: put one after a number, {marks.EXAMPLE}")
        if not (meant := set(own) if word == "marks" else meant):
            raise unknown("knob", word, [*every, *(name.partition("_")[0] for name in every), "marks", "all"])
        picked |= meant
    pairs = [{name, each.moves_with} for name, each in every.items() if isinstance(each, Knob) and each.moves_with]
    picked = picked.union(*(pair for pair in pairs if pair & picked))
    found = {name: each for name, each in every.items() if name in picked}
    knobs = [
        replace(each, values=given.get(name, each.values)) for name, each in found.items() if isinstance(each, Knob)
    ]
    return knobs, {name: each for name, each in found.items() if isinstance(each, str)}
