"""Cases as test-backend-ops prints them, in its console, CSV and SQL output and in tables made from those."""

import re
from collections import Counter
from collections.abc import Callable, Mapping

from workbench.errors import InputError, choose
from workbench.ops.flash_attn import FlashAttn
from workbench.ops.mul_mat import MulMat
from workbench.ops.mul_mat_id import MulMatId
from workbench.ops.problem import Problem
from workbench.progress import warn

_PARAMETER = r"""\b(\w+) *= *(\[[^\[\]]*\]|\{[^{}]*\}|[^\s,()|'"`*;]+)"""
_CASE = re.compile(rf"(?:\b(?P<op>[A-Z][A-Z0-9_]+)\W+)?(?P<parameters>{_PARAMETER}(?: *,\s*{_PARAMETER})+)")
_COLOURS_AND_ESCAPES = re.compile(r"\x1b\[[\d;]*m|\\")

# What a build that does not print a parameter did.
DEFAULTS = {
    "MUL_MAT": {"type_b": "f32", "bs": "[1,1]", "nr": "[1,1]", "per": "[0,1,2,3]", "k_v": "0", "o": "1"},
    "MUL_MAT_ID": {"type_b": "f32", "b": "0", "o": "1"},
    "FLASH_ATTN_EXT": {"nr23": "[1,1]", "mask": "1", "type_K": "f16", "type_V": "f16", "permute": "[0,1,2,3]"},
}


def split_parameters(text: str) -> dict[str, str]:
    """`m=16,bs=[1,1]` as {"m": "16", "bs": "[1,1]"}, for any operation."""
    return {name: "".join(value.split()) for name, value in re.findall(_PARAMETER, text)}


def current_spelling(op: str, parameters: Mapping[str, str]) -> dict[str, str]:
    """An older build's parameters under today's names, with those that it did not print filled in."""
    result = dict(parameters)
    if op == "MUL_MAT" and result.get("k", "").isdecimal() and result.pop("v", "0") != "0":
        result["k_v"] = str(2 * int(result["k"]))
    if op == "FLASH_ATTN_EXT":
        if "hs" in result:
            result["hsk"] = result["hsv"] = result.pop("hs")
        if "nr" in result:
            result["nr23"] = f"[{result.pop('nr')},1]"
        if "type_KV" in result:
            result["type_K"] = result["type_V"] = result.pop("type_KV")
    return result | {name: value for name, value in DEFAULTS.get(op, {}).items() if name not in result}


def parse_case(text: str) -> Problem:
    """The problem for one MUL_MAT, MUL_MAT_ID or FLASH_ATTN_EXT case: a whole line of output, or its parameters."""
    found = list(_CASE.finditer(_COLOURS_AND_ESCAPES.sub("", text)))
    if not found:
        raise InputError(f"no test-backend-ops case in {text[:80]!r}: expected MUL_MAT(type_a=q4_0,m=4096,n=1,k=14336)")
    if len(found) > 1:
        raise InputError(f"expected one test-backend-ops case, but found {len(found)}")
    parameters = split_parameters(found[0]["parameters"])
    names = Counter(name for name, _ in re.findall(_PARAMETER, found[0]["parameters"]))
    if repeated := [name for name, count in names.items() if count > 1]:
        raise InputError(f"this case gives {repeated[0]} twice")
    implied = "MUL_MAT_ID" if "n_mats" in parameters else "FLASH_ATTN_EXT" if "kv" in parameters else "MUL_MAT"
    op = found[0]["op"] or implied
    build = choose("operation", op, _BUILDERS)
    case = _Case(op, current_spelling(op, parameters))
    problem = build(case)
    case.refuse_the_rest()
    return problem


class _Case:
    """Hands each parameter out once, so that none is dropped unnoticed."""

    def __init__(self, op: str, parameters: dict[str, str]) -> None:
        self.op, self.unread = op, parameters

    def text(self, name: str) -> str:
        if name not in self.unread:
            raise InputError(f"this {self.op} case has no {name}")
        return self.unread.pop(name)

    def number(self, name: str) -> int:
        if not (value := self.text(name)).isdecimal():
            raise InputError(f"{name}={value} is not a whole number")
        return int(value)

    def numbers(self, name: str, count: int) -> tuple[int, ...]:
        value = self.text(name)
        if not re.fullmatch(rf"\[\d+(,\d+){{{count - 1}}}\]", value):
            raise InputError(f"{name}={value} is not a list of {count} whole numbers")
        return tuple(map(int, value[1:-1].split(",")))

    def require(self, name: str, wanted: object, why: str) -> None:
        if (value := self.text(name)).casefold() != str(wanted):
            raise InputError(f"{name}={value} is not supported: {why}")

    def warn_unless(self, name: str, usual: str, instead: str) -> None:
        if (value := self.unread.pop(name, usual)) != usual:
            warn(f"{name}={value} is not reproduced: {instead}")

    def refuse_the_rest(self) -> None:
        """test-backend-ops gains options often, and prints each as 0 where it is off."""
        if used := [f"{name}={value}" for name, value in self.unread.items() if not re.fullmatch(r"0(\.0*)?", value)]:
            raise InputError(f"{self.op} with {', '.join(used)} is not supported")


def _product(case: _Case) -> tuple[str, int, int, int]:
    case.require("type_b", "f32", "activations are f32")
    case.warn_unless("o", "1", "the product is computed once")
    return case.text("type_a"), case.number("m"), case.number("n"), case.number("k")


def _mul_mat(case: _Case) -> Problem:
    layout = case.numbers("bs", 2), case.numbers("nr", 2), case.numbers("per", 4), case.number("k_v")
    return MulMat(*_product(case), *layout)


def _mul_mat_id(case: _Case) -> Problem:
    return MulMatId(*_product(case), case.number("n_mats"), case.number("n_used"), bool(case.number("b")))


def _flash_attn(case: _Case) -> Problem:
    size = case.number("hsk")
    group, sequences = case.numbers("nr23", 2)
    case.require("hsv", size, "keys and values have one head size")
    for name in ("type_K", "type_V"):
        case.require(name, "f16", "keys and values are f16")
    case.warn_unless("permute", "[0,1,2,3]", "q, k and v are dense")
    for name in ("prec", "kv_view"):  # the kernel's own choice, and spare room after each head's keys
        case.unread.pop(name, None)
    mask = "random" if case.number("mask") else "none"
    # Further sequences are the same work as further heads.
    return FlashAttn("f16", case.number("kv"), case.number("nb"), size, case.number("nh") * sequences, group, mask)


_BUILDERS: dict[str, Callable[[_Case], Problem]] = {
    "MUL_MAT": _mul_mat,
    "MUL_MAT_ID": _mul_mat_id,
    "FLASH_ATTN_EXT": _flash_attn,
}
