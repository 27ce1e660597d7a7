"""Seeded random HIP programs that also compile for the host, and inputs full of awkward numbers."""

import random
import re
from pathlib import Path

import numpy as np

WORKGROUPS, THREADS, RESULTS = 24, 40, 60  # 40 threads leave the second wave ragged
VARIABLES = 3
INTEGERS = ("u8", "i8", "u16", "i16", "u32", "i32", "u64", "i64")
FLOATS = ("f16", "f32", "f64")
VECTORS = ("f16x2", "i16x2", "u16x2", "u8x4")
TYPES = (*INTEGERS, *FLOATS, *VECTORS)
COMMON = (*TYPES, *("u32", "i32", "f32") * 3, "f16", "f16x2")

# <T> is an expression of type T, <@> one of the rule's own type, <int> and <float> of any such type, and <k> a number.
ANY = ["(<bool> ? <@> : <@>)", "(<@> + <@>)", "(<@> - <@>)", "(<@> * <@>)", "(<@> * <@> + <@>)", "(-<@>)"]
BITWISE = [
    *("(<@> & <@>)", "(<@> | <@>)", "(<@> ^ <@>)", "(~<@>)", "(<@> | <@> | <@>)", "(<@> & <@> | <@>)", "~(<@> ^ <@>)"),
    *("MIN(<@>, <@>)", "MAX(<@>, <@>)", "MIN(MAX(<@>, <@>), <@>)", "MAX(MIN(<@>, <@>), <@>)", "(<@> & ~<@>)"),
    *("MAX(MAX(<@>, <@>), <@>)", "MIN(MIN(<@>, <@>), <@>)", "(<@> + <@> + <@>)", "((<@> ^ <@>) + <@>)"),
    *("__builtin_elementwise_add_sat(<@>, <@>)", "__builtin_elementwise_sub_sat(<@>, <@>)"),
]
INTEGER = [
    *("(<@> / divisor(<@>))", "(<@> % divisor(<@>))", "(<@> / (<k> + 3))", "(<@> % (<k> + 3))", "<int>", "<int>"),
    *("(u64(<@>) << <u32> % (8 * sizeof(@)))", "(<@> >> <u32> % (8 * sizeof(@)))", "(<@> >> <k> % 8 & <k>)"),
    *("((u64(<@>) << <k>) + <@>)", "(u64(<@>) << <k> | <@>)", "truncated<@>(<float>)", "(<@> + <bool>)"),
    *("(<@> - <bool>)", "MIN(MAX(<@>, @(<k>)), @(100))"),
]
REAL = [
    *("(<@> / <@>)", "fused(<@>, <@>, <@>)", "fused(@(-<@>), <@>, __builtin_elementwise_abs(<@>))"),
    *("lesser(<@>, <@>)", "greater(<@>, <@>)", "lesser(greater(<@>, @(0)), @(1))", "__builtin_elementwise_abs(<@>)"),
    *(f"__builtin_elementwise_{name}(<@>)" for name in ("floor", "ceil", "trunc", "roundeven", "round", "sqrt")),
    *(f"__builtin_elementwise_{name}(<@>, <@>)" for name in ("minimum", "maximum")),
    "__builtin_elementwise_maxnum(__builtin_elementwise_maxnum(<@>, <@>), <@>) + @(0)",
    "__builtin_elementwise_minnum(__builtin_elementwise_maxnum(<@>, <@>), <@>) + @(0)",
]
FLOAT = ["<int>", "<float>", "<float>", "__builtin_elementwise_copysign(<@>, number(<@>))"]
PACKED = ["<@>.yx", "<@>.xx", "<@>.yy", "@{<@>.y, <@>.x}"]
RULES = {
    **{name: [*ANY, *BITWISE, *INTEGER] for name in INTEGERS},
    **{name: [*ANY, *REAL, *FLOAT] for name in FLOATS},
    "f16x2": [*ANY, *REAL, *PACKED, "@{<f16>, <f16>}", "@{f16(<f32>), f16(<f32>)}"],
    "i16x2": [*ANY, *BITWISE, *PACKED, "@{<i16>, <i16>}", "(<@> >> (<@> & 15))", "__builtin_bit_cast(@, <u32>)"],
    "u16x2": [*ANY, *BITWISE, *PACKED, "@{<u16>, <u16>}", "(<@> >> (<@> & 15))", "(<@> << (<@> & 15))"],
    "u8x4": [*ANY, *BITWISE, "<@>.wzxy", "@{<@>.w, <@>.x, <u8>, <@>.z}", "__builtin_bit_cast(@, <u32>)"],
}
RULES["u32"] += [
    *("__builtin_popcount(<@>)", "__builtin_clzg(<@>, 32)", "__builtin_ctzg(<@>, -1)", "__builtin_clzg(<u64>, 64)"),
    *("__builtin_popcountl(<u64>)", "__builtin_ctzg(<u64>, 64)", "__builtin_bswap32(<@>)", "TABLE[<@> % 16]"),
    *("__builtin_bitreverse32(<@>)", "__builtin_rotateright32(<@>, <@>)", "(u64(<@>) * <@> >> 32)", "<u8x4>.z"),
    *("((<@> & 0xffffff) * (<@> >> 8) + <@>)", "(<@> >> <@> % 32 & ((1u << <@> % 32) - 1))", "bits(<f32>)"),
    *(
        "(<@> & 0xff00ff00 | <@> >> 8 & 0xff)",
        "__builtin_bit_cast(@, <u8x4>)",
        "<u16x2>.y",
        "(u32(<u16>) * <u16> + <@>)",
    ),
    *("recurse(<@>, <@> % 4)", "(<bool> ? twice : halved)(<@>)", "by_pointer(<@>)", "(<@> & 0xf0f0 | <@> & ~0xf0f0)"),
]
RULES["i32"] += [
    *("(i64(<@>) * <@> >> 32)", "((<@> >> 8) * (<@> >> 9) + <@>)", "(i32(<u32> << <k>) >> <k>)", "exponent(<f32>)"),
    *("exponent(<f64>)", "__builtin_clrsb(<@>)", "MAX(<@>, i32(-<@>))", "<i16x2>.y", "(i32(<i16>) * <i16> + <@>)"),
]
RULES["u64"] += ["(u64(<u32>) * <u32> + <@>)", "(__uint128_t(<@>) * <@> >> 64)", "__builtin_bitreverse64(<@>)"]
RULES["i64"] += ["(i64(<i32>) * <i32> + <@>)", "(i64(<i32> >> 8) * (<i32> >> 8))"]
RULES["f16"] += ["<f16x2>.y", "fused(f32(<@>), <f32>, f32(<@>))", "scaled(<@>, <i8> / 4)"]
RULES["f32"] += [
    *("fused(f32(<f16>), f32(<f16x2>.y), <@>)", "__builtin_ldexpf(<@>, <i16> / 100)", "mantissa(<@>)", "<u8x4>.y"),
    *("through_bf16(<@>)", "fused(<@>, 1.37f, <@>)", "fused(<@>, <@>, -7.25f)"),
]
RULES["f64"] += ["__builtin_ldexp(<@>, <i16> / 16)"]
CONDITIONS = [
    *(f"(<@> {operator} <@>)" for operator in ("<", "<=", "==", "!=", ">", ">=")),
    *("!(<@> < <@>)", "!(<@> >= <@>)", "(<bool> && <bool>)", "(<bool> != <bool>)", "bool(<u32> >> <k> & 1)"),
    *("__builtin_isnan(<float>)", "__builtin_isfpclass(number(<float>), <k> * 33 & ~3)"),
]
STATEMENTS = [
    *["$ = <@>;"] * 8,
    "if (<bool>) $ = <@>; else if (<bool>) $ = <@>;",
    "for (u32 n = <u32> % 5; n--;) { $ = <@>; if (<bool>) break; if (<bool>) continue; u32_0 += n; }",
    "{ @ slots[8]; for (@& slot : slots) slot = $; slots[<u32> % 8] = <@>; slots[3] = <@>; $ = slots[<u32> % 8]; }",
    "{ volatile @ slots[3] = {$, <@>, <@>}; $ = slots[<u32> % 3]; }",
    "switch (<u32> % 5) { case 0: $ = <@>; break; case 1: u32_1 ^= 5; case 3: $ = <@>; }",
]
INTEGER_CONSTANTS = (
    0,
    1,
    2,
    15,
    64,
    65,
    -1,
    -16,
    -17,
    255,
    0x8000,
    0x3C00,
    0x3F800000,
    0x80000000,
    2**40 + 5,
    -(2**31),
)
FLOAT_CONSTANTS = (0.0, 0.5, -0.5, 1.0, 2.0, -4.0, 3.0, 0.15915494309189535, 1e-3, 1024.0)


class Generator:
    def __init__(self, seed):
        self.random = random.Random(seed)

    def fill(self, template, own, depth):
        def hole(match):
            name = match[1]
            if name == "k":
                return str(self.random.randrange(32))
            choices = {"@": [own], "int": INTEGERS, "float": FLOATS}.get(name, [name])
            return self.expression(self.random.choice(choices), depth - 1)

        template = template.replace("truncated<@>", f"truncated< {own} >")
        return re.sub(r"<(@|\w+)>", hole, template).replace("@", own)

    def expression(self, type, depth):
        pick = self.random.choice
        if type == "bool":
            return self.fill(pick(CONDITIONS if depth > 0 else CONDITIONS[:6]), pick(INTEGERS + FLOATS), depth)
        if depth > 0 and self.random.random() < 0.3 * depth + 0.4:
            return f"{type}({self.fill(pick(RULES[type]), type, depth)})"
        if self.random.random() < 0.15:
            element = type.partition("x")[0]
            return f"{type}({element}({pick(FLOAT_CONSTANTS if type[0] == 'f' else INTEGER_CONSTANTS)}))"
        return f"{type}_{self.random.randrange(VARIABLES)}"

    def load(self, type):
        """A third of the programs' values are the same across a wave, which keeps them in scalar registers."""
        index = f"{'b' if self.random.random() < self.uniform else 't'} + {self.random.randrange(64)}"
        if type == "f16x2":
            return f"f16x2{{in.f16s[{index}], in.f16s[{index} + 1]}}"
        if type in VECTORS:
            return f"__builtin_bit_cast({type}, u32(in.integers[{index}]))"
        return f"in.{type}s[{index}]" if type in FLOATS else f"{type}(in.integers[{index}])"

    def statements(self):
        """One for each result. A variable is then loaded afresh more often than not, before all become NaN or 0."""
        self.uniform = self.random.choice((0.1, 0.3, 0.9))
        self.declarations = [f"{type} {type}_{n} = {self.load(type)};" for type in TYPES for n in range(VARIABLES)]
        for result in range(RESULTS):
            type = self.random.choice(COMMON)
            variable = f"{type}_{self.random.randrange(VARIABLES)}"
            statement = self.fill(self.random.choice(STATEMENTS), type, 3).replace("$", variable)
            reload = f" {variable} = {self.load(type)};" * (self.random.random() < 0.7)
            yield f"{statement} out[{result}] = bits({variable});{reload}"


def program(seed):
    """The source of kernel `program_SEED`, and the statement behind each of its results."""
    generator = Generator(seed)
    statements = list(generator.statements())
    body = "\n".join([*generator.declarations, *statements])
    head = f"SMALL void body_{seed}(Inputs in, u64* __restrict out, u32 t, u32 b)"
    return f"{head} {{\n{body}\n}}\nPROGRAM(program_{seed}, body_{seed})\n", statements


def source(seeds):
    sizes = f"enum {{ WORKGROUPS = {WORKGROUPS}, THREADS = {THREADS}, RESULTS = {RESULTS} }};\n"
    return sizes + Path(__file__).with_name("generated.h").read_text() + "".join(program(seed)[0] for seed in seeds)


def inputs(seed):
    rng = np.random.default_rng(seed)
    count = WORKGROUPS * THREADS + 128

    def mixture(*kinds):
        return np.choose(rng.integers(len(kinds), size=count), kinds)

    noise = rng.integers(2**64, size=count, dtype=np.uint64)
    shifts = rng.integers(64, size=count, dtype=np.uint64)
    near_power = (np.uint64(1) << (shifts | np.uint64(7))) - noise % np.uint64(3)
    arrays = [mixture(noise, noise, noise >> shifts, ~(noise >> shifts), near_power)]
    for dtype in (np.float16, np.float32, np.float64):
        limits = np.finfo(dtype)
        edges = [0, 1, 0.5, 2.5, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal, limits.tiny / 3]
        exponents = rng.integers(limits.minexp - limits.nmant, limits.maxexp, count)
        anywhere = np.ldexp(rng.uniform(0.5, 0.999, count), exponents)
        usual = rng.exponential(20, count)
        values = mixture(usual, usual, usual.round() / 2, anywhere, anywhere, rng.choice(np.array(edges, float), count))
        arrays.append((values * rng.choice([-1, 1], count)).astype(dtype))
    return arrays
