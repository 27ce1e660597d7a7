"""The cases of a build's test-backend-ops, as it prints them: `MUL_MAT(type_a=q4_K,m=16,..)`."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from itertools import combinations
from math import prod
from pathlib import Path
from typing import Any

from workbench.cache import cached_bytes, digest
from workbench.devices import Device
from workbench.errors import InputError
from workbench.ggml.build import Build
from workbench.ops.cases import split_parameters
from workbench.results.rows import Row
from workbench.review.trials import Bench, Command

PROGRAM = "test-backend-ops"
# Past these, quantizing a case's weights or emulating it takes many seconds.
MOST_VALUES, MOST_WORK = 1 << 20, 1 << 27
FEWEST_CASES_OF_AN_OP, MOST_CASES_OF_AN_OP = 4, 100
NO_SIZES = ("hsv", "per", "permute", "prec", "k_v")
SHAPE = ("m", "n", "k", "kv", "nb", "hsk", "hsv", "ne", "ne_a", "type", "type_a")  # the other parameters are options
QUANTIZED = re.compile(r"i?q\d|[mn][xv]fp")


def listed(build: Build, device: Device) -> list[str]:
    program = build.program(PROGRAM)

    def make(_: Path) -> bytes:
        cases, stop = Bench(device).names([str(program)])
        if stop or not cases:
            raise InputError(f"{PROGRAM} of commit {build.commit} does not list its cases: {stop or 'it named none'}")
        return json.dumps(cases).encode()

    return json.loads(cached_bytes("ggml-device", f"{digest(program.read_bytes())}.cases", make))


def command(build: Build) -> Command:
    return partial(_command, str(build.program(PROGRAM)))


def _command(program: str, cases: Sequence[str]) -> list[str]:
    parameters = [case.partition("(")[2].removesuffix(")").split(",") for case in cases]
    return [program, "-o", ",".join(dict.fromkeys(map(op_of, cases))), "-p", f"^{_any_of(parameters)}"]


def _any_of(lists: Iterable[list[str]]) -> str:
    """Common beginnings are matched once, since the pattern meets each of many thousand cases."""
    rests = defaultdict(list)
    for first, *rest in lists:
        rests[re.sub(r"[^\w=-]", lambda mark: f"\\{mark[0]}", first) + ("," if rest else "$")].append(rest)
    choices = [start + (_any_of(each) if start.endswith(",") else "") for start, each in rests.items()]
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"


def op_of(case: str) -> str:
    return case.partition("(")[0]


def types_of(case: str) -> tuple[str, ...]:
    """All but the activations' of a product."""
    return tuple(value for name, value in split_parameters(case).items() if "type" in name and name != "type_b")


def columns(case: str) -> Row:
    given = split_parameters(case)
    sizes = {name: given.get(name, given.get(other, "")) for name, other in (("m", "kv"), ("n", "nb"), ("k", "hsk"))}
    if "glu_op" in given:  # a fused product's test calls its tokens m
        sizes["m"], sizes["n"] = sizes["n"], sizes["m"]
    row = {"op": op_of(case), "type": next(iter(types_of(case)), None), "case": case}
    return row | {name: int(size) for name, size in sizes.items() if size.isdecimal()}


def _sizes(case: str) -> list[int]:
    values = (value for name, value in split_parameters(case).items() if name not in NO_SIZES)
    numbers = (number for value in values if re.fullmatch(r"[\d,\[\]]+", value) for number in re.findall(r"\d+", value))
    return sorted(filter(None, map(int, numbers)))


def work(case: str) -> int:
    """Good enough to order the cases of one op."""
    return prod(_sizes(case))


def candidates(cases: Sequence[str], ops: Collection[str], types: Collection[str], every: bool = False) -> list[str]:
    """Those of some ops, fused ones included, and types. Unless `every`, a varied choice of the small ones."""
    by_op = defaultdict(list)
    for case in cases:
        if not ops or any(f"_{op}_" in f"_{op_of(case)}_" for op in ops):
            by_op[op_of(case)].append(case)
    chosen: set[str] = set()
    for op, own in by_op.items():
        is_product = "MUL_MAT" in op
        if types and (is_product or any(QUANTIZED.match(type) for case in own for type in types_of(case))):
            own = [case for case in own if any(type.lower() in types for type in types_of(case))]
        small = [case for case in own if prod(_sizes(case)[-2:]) <= MOST_VALUES and work(case) <= MOST_WORK]
        if not (small or is_product):  # its parameters are no mere sizes
            small = sorted(own, key=work)[:FEWEST_CASES_OF_AN_OP]
        chosen.update(own if every else _varied(sorted(small, key=work)))
    return [case for case in cases if case in chosen]


def _varied(cases: list[str]) -> list[str]:
    """Each value of each parameter with each type, what `covering` takes, and then an even spread."""
    values = _with_something_new(
        cases, lambda case: {(types_of(case), each) for each in split_parameters(case).items()}
    )
    chosen = list(dict.fromkeys([*values, *covering(cases)]))
    return [*chosen, *spread(cases, MOST_CASES_OF_AN_OP - len(chosen))]


def covering(cases: Sequence[str]) -> list[str]:
    """Of one op's cases, the first with each value of each option, and with each two options usual or not.

    A wrong stride shows only in a batch, and a fused bias that is lost may show only beside a gate.
    """
    usual = split_parameters(cases[0]) if cases else {}

    def features(case: str) -> set[object]:
        options = {name: value for name, value in split_parameters(case).items() if name not in SHAPE}
        states = [(name, value == usual.get(name)) for name, value in options.items()]
        return {*options.items(), *combinations(states, 2)}

    return _with_something_new(cases, features)


def _with_something_new(cases: Iterable[str], features: Callable[[str], set[Any]]) -> list[str]:
    seen: set[object] = set()
    chosen = []
    for case in cases:
        if new := features(case) - seen:
            seen |= new
            chosen.append(case)
    return chosen


def spread(items: Sequence[str], count: int) -> list[str]:
    """At most so many, with the first and the last."""
    if len(items) <= count:
        return list(items)
    return [items[index * (len(items) - 1) // max(count - 1, 1)] for index in range(count)]
