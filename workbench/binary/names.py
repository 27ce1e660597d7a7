"""Kernels' names as people read and type them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from fnmatch import translate
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple, Protocol, TypeVar

import pycxxfilt

from workbench.errors import InputError, unknown

GGML_TYPE = re.compile(r"\(ggml_type\)(\d+)")
ANONYMOUS = "(anonymous namespace)::"
PUNCTUATION = re.compile(r"[<>()\[\]{},]")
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
Matcher = Callable[[Named], bool]


@lru_cache(maxsize=1 << 15)  # a library has every name once for each target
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


@lru_cache(maxsize=1 << 15)
def without_parameters(name: str) -> str:
    """`mul_mat_q<q4_K, 32>` of `mul_mat_q<q4_K, 32>(char const*, int)`."""
    name = name.replace(ANONYMOUS, "")
    return name[: next((at for at in _outside_brackets(name) if name[at] == "("), len(name))]


@lru_cache(maxsize=1 << 15)
def template_arguments(name: str) -> tuple[str, ...]:
    """`("q4_K", "32")` of `mul_mat_q<q4_K, 32>(char const*, int)`."""
    return _split(without_parameters(name).partition("<")[2].removesuffix(">"))


def parameters(name: str) -> tuple[str, ...]:
    """`("char const*", "int")` of `mul_mat_q<q4_K, 32>(char const*, int)`."""
    return _split(name.replace(ANONYMOUS, "").removeprefix(without_parameters(name))[1:-1])


def _split(items: str) -> tuple[str, ...]:
    cuts = [-1, *(at for at in _outside_brackets(items) if items[at] == ","), len(items)]
    return tuple(items[start + 1 : end].strip() for start, end in pairwise(cuts)) if items else ()


def _outside_brackets(text: str) -> Iterator[int]:
    """Where commas and opening brackets stand that no bracket encloses."""
    depth = 0
    for mark in PUNCTUATION.finditer(text):
        if depth == 0:
            yield mark.start()
        depth += (mark[0] in "<([{") - (mark[0] in ">)]}")


def family(name: str) -> str:
    """`mul_mat_q` of `mul_mat_q<q4_K, 32>(char const*, int)`."""
    return re.split("[<(]", name.replace(ANONYMOUS, ""), maxsplit=1)[0]


def natural_order(name: str) -> str:
    """A sort key that puts `<8>` before `<16>`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), without_parameters(name))


def matcher(pattern: str) -> Matcher:
    """A test for part of a name, or the start of a symbol, in any letter case and spacing.

    `*` and `?` are wildcards, `|` separates choices, and template arguments at the end may be left out.
    """
    spelled = _squeeze(GGML_TYPE.sub(_spell_type, pattern.strip().removeprefix("void ")))
    parts = spelled.replace("ggml_type_", "").replace(".*", "*").replace("[", "[[]").split("|")
    parts += [f"{part[:-1]}," for part in parts if part.endswith(">")]
    matches = re.compile("|".join(translate(f"*{part}*") for part in parts)).match
    if spelled.startswith("_z"):
        return lambda kernel: bool(matches(_squeeze(kernel.symbol)))
    shorten = str if "(" in spelled else without_parameters
    return lambda kernel: bool(matches(_squeeze(shorten(kernel.name))))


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
