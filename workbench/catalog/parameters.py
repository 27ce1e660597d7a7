"""A kernel's tunables. Each is a compile-time constant, passed as a macro with its name in capitals."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import NamedTuple

from workbench.errors import InputError, choose

Value = int | bool | str
TRUTH = {"true": True, "false": False, "1": True, "0": False, "yes": True, "no": False, "on": True, "off": False}


@dataclass(frozen=True)
class Parameter:
    """`values` are what the explorer offers and what a sweep tries. The default is the first, unless one is given.

    A number outside `values` may still be asked for, and meets the kernel's constraints like any other. Text reaches
    the source as a bare word, or as what `macro` makes of it; only with a `macro` may it lie outside `values`.
    """

    name: str
    values: Sequence[Value]
    help: str = ""
    default: Value | None = None
    macro: Callable[[str], str] | None = None

    def __post_init__(self) -> None:
        if not self.name.isidentifier():
            raise InputError(f"the parameter name {self.name!r} is no identifier")
        kinds = {bool if isinstance(v, bool) else int if isinstance(v, Integral) else type(v) for v in self.values}
        if isinstance(self.values, str) or kinds not in ({int}, {bool}, {str}):
            raise InputError(f"parameter {self.name} needs a list of whole numbers, of booleans or of words")
        object.__setattr__(self, "values", tuple(map(kinds.pop(), self.values)))
        if self.default is not None:
            object.__setattr__(self, "default", self.parse(self.default))

    @property
    def initial(self) -> Value:
        return self.values[0] if self.default is None else self.default

    def parse(self, given: object) -> Value:
        """The value meant by a Python object or by command-line text."""
        text, example = str(given).strip(), self.values[0]
        if isinstance(example, bool):
            return choose(f"value of {self.name}", text, TRUTH)
        if isinstance(example, int):
            # A column read back from a table may hold 16.0.
            if not re.fullmatch(r"[+-]?\d{1,9}(\.0*)?", text):
                raise InputError(f"{self.name} takes whole numbers such as {example}, not {given!r}")
            return int(float(text))
        if self.macro:
            self.macro(text.lower())
            return text.lower()
        return choose(self.name, text, {str(value): value for value in self.values})

    def objection(self, value: Value) -> str | None:
        """Zero and negative sizes are turned away here, so that no kernel's constraints divide by them."""
        if isinstance(value, str):
            return None
        least = min(1, *map(int, self.values))
        return f"{self.name} must be at least {least}" if value < least else None

    def define(self, value: Value) -> tuple[str, int | str]:
        if isinstance(value, str):
            return self.name.upper(), self.macro(value) if self.macro else value
        return self.name.upper(), int(value)


class Swizzle(NamedTuple):
    """CuTe's Swizzle<B, M, S> on element offsets: `x ^ ((x >> S) & (((1 << B) - 1) << M))`."""

    bits: int
    base: int
    shift: int

    @classmethod
    def parse(cls, text: str) -> "Swizzle":
        if text == "none":
            return cls(0, 0, 0)
        if not (match := re.fullmatch(r"b(\d)m(\d)s(\d)", text)):
            raise InputError(f"swizzle takes none or CuTe's three numbers, as in b3m3s3 or b2m4s2, not {text!r}")
        swizzle = cls(*map(int, match.groups()))
        if swizzle.shift < swizzle.bits:
            raise InputError(f"swizzle {text} reads bits that it also changes: s must be at least b")
        return swizzle


def swizzle_parameter(values: Sequence[str], default: str | None = None) -> Parameter:
    """`swizzle`, which reaches the source as three numbers: `Swizzle<SWIZZLE>`. `none` is 0, 0, 0."""
    help_text = "XOR swizzle of LDS element offsets, as CuTe's bits, base and shift"
    return Parameter("swizzle", values, help_text, default, lambda text: ",".join(map(str, Swizzle.parse(text))))
