"""Kernels' names as people read and type them."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol, TypeVar

import pycxxfilt

from workbench.errors import InputError, unknown

GGML_TYPE = re.compile(r"\(ggml_type\)(\d+)")
ANONYMOUS = "(anonymous namespace)::"
BRACKETS = re.compile(r"[<>()\[\]{}, ]")
MOST_CANDIDATES_LISTED = 6


class Named(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def symbol(self) -> str: ...


class Name(NamedTuple):
    name: str
    symbol: str


N = TypeVar("N", bound=Named)


def demangle(symbol: str) -> str:
    """The C++ name, with ggml's type numbers spelled out and without the `void` that every kernel returns."""
    name = symbol
    if symbol.startswith("_Z"):  # otherwise a kernel called `f` becomes `float`
        with suppress(ValueError):
            name = pycxxfilt.demangle(symbol) or symbol
    return GGML_TYPE.sub(_spell_type, name).removeprefix("void ")


def _spell_type(number: re.Match[str]) -> str:
    from workbench.formats import TYPE_NAMES

    return TYPE_NAMES.get(int(number[1]), number[0])


def without_parameters(name: str) -> str:
    """`mul_mat_q<q4_K, 32>` of `mul_mat_q<q4_K, 32>(char const*, int)`."""
    name = name.replace(ANONYMOUS, "")
    depth = 0
    for bracket in BRACKETS.finditer(name):
        if bracket[0] == "(" and depth == 0:
            return name[: bracket.start()]
        depth += (bracket[0] in "<([{") - (bracket[0] in ">)]}")
    return name


def family(name: str) -> str:
    """`mul_mat_q` of `mul_mat_q<q4_K, 32>(char const*, int)`."""
    return re.split("[<(]", name.replace(ANONYMOUS, ""), maxsplit=1)[0]


def matcher(pattern: str) -> Callable[[Named], bool]:
    """A test for part of a name or symbol, in any letter case and spacing, in which `*` and `?` are wildcards."""
    glob = f"*{_squeeze(GGML_TYPE.sub(_spell_type, pattern.removeprefix('void '))).replace('[', '[[]')}*"
    if pattern.strip().startswith("_Z"):
        return lambda kernel: fnmatchcase(_squeeze(kernel.symbol), glob)
    return lambda kernel: fnmatchcase(_squeeze(kernel.name), glob)


def _squeeze(text: str) -> str:
    return "".join(text.split()).casefold()


def best_matches(kernels: Sequence[N], wanted: str) -> list[N]:
    """The kernels called exactly `wanted` or, failing that, those that it matches as a pattern."""
    exact = [kernel for kernel in kernels if wanted in (kernel.symbol, kernel.name)]
    if exact:
        return exact
    matches = list(filter(matcher(wanted), kernels))
    for shorten in (without_parameters, family):
        if whole := [kernel for kernel in matches if _squeeze(shorten(kernel.name)) == _squeeze(wanted)]:
            return whole
    return matches


def find(kernels: Sequence[N], wanted: str) -> N:
    """The one kernel that a symbol, name or pattern stands for."""
    matches = best_matches(kernels, wanted)
    if not matches:
        raise no_such_kernel(wanted, [kernel.name for kernel in kernels])
    if len({kernel.symbol for kernel in matches}) > 1:
        raise ambiguous(wanted, [kernel.name for kernel in matches])
    return matches[0]


def no_such_kernel(wanted: str, names: Sequence[str]) -> InputError:
    shorten = without_parameters if "<" in wanted else family
    return unknown("kernel", wanted, dict.fromkeys(map(shorten, names)))


def ambiguous(wanted: str, names: Sequence[str]) -> InputError:
    short = list(dict.fromkeys(map(without_parameters, names)))
    distinct = short if len(short) == len(set(names)) else list(dict.fromkeys(names))
    rest = "; ..." if len(distinct) > MOST_CANDIDATES_LISTED else ""
    return InputError(
        f"{wanted!r} matches {len(distinct)} kernels: {'; '.join(distinct[:MOST_CANDIDATES_LISTED])}{rest}"
    )
