"""The table as C++: a file of instances for each back end, kernel and type, and the rows that point to them."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from textwrap import fill

from workbench.catalog import Point, Value
from workbench.catalog.builtin import decoders, mmq, mmqf, mmvq
from workbench.ggml.export.table import BATCHES, Row

MARK = "// Written by `workbench export`."
WIDTH = 120
BUILDS = {"mmvq": mmvq.build, "mmq": mmq.build, "mmqf": mmqf.build}
CHIPS = {"RDNA2": "rdna2", "RDNA3": "rdna3", "RDNA3.5": "rdna3_5", "RDNA4": "rdna4", "NVIDIA": "hopper"}
PASSES = {"RDNA2": 2, "RDNA3": 3, "RDNA3.5": 3, "RDNA4": 4}  # WB_PASS in instance.h
TESTED_BY_THE_PREPROCESSOR = ("EXPERTS",)

Defines = tuple[tuple[str, Value], ...]


@dataclass
class Instance:
    name: str
    generations: set[str] = field(default_factory=set)

    @property
    def condition(self) -> str:
        passes = sorted({PASSES[each] for each in self.generations if each in PASSES})
        return " || ".join(f"WB_PASS == {each}" for each in passes) or "1"


class Instances:
    """Those of one back end."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._files: defaultdict[tuple[str, str], dict[Defines, Instance]] = defaultdict(dict)
        self._points: dict[tuple[str, str], Point] = {}
        self._lines = [(row, [point and self._add(point) for point in row.points]) for row in rows]

    def __len__(self) -> int:
        return sum(map(len, self._files.values()))

    def files(self) -> dict[str, str]:
        named = {f"{kernel}_{type}.cu": self._file(kernel, type) for kernel, type in self._files}
        return {name: "\n".join(lines) + "\n" for name, lines in (named | {"table.cu": self._table()}).items()}

    def _add(self, point: Point) -> str:
        kernel = point.declaration.source.stem
        defines = dict(BUILDS[kernel](point).defines)
        if "RAGGED_K" in defines:  # an instance also serves shapes that are only near its own
            defines["RAGGED_K"] = True
        known = self._files[kernel, point.type]
        self._points[kernel, point.type] = point
        instance = known.setdefault(tuple(defines.items()), Instance(f"{kernel}_{point.type}_{len(known)}"))
        instance.generations.add(point.device.generation)
        return instance.name

    def _file(self, kernel: str, type: str) -> Iterator[str]:
        source = self._points[kernel, type].declaration.source
        yield f'{MARK}\n#include "instance.h"\n\n#if WB_NVIDIA || WB_PASS'
        # The decoders' headers always read these tables here, whether or not this type has one.
        yield (decoders.headers(type) or decoders.headers("iq4_nl"))["lookup_tables.h"].rstrip()
        yield from re.findall(r'^#include ".*"', source.read_text(), re.MULTILINE)
        yield "#endif"
        macros: dict[str, Value] = {}
        for defines, instance in self._files[kernel, type].items():
            yield f"\n// For {', '.join(sorted(instance.generations))}"
            constants = [f"{name}={int(value)}" for name, value in defines if not _is_macro(name, value)]
            wanted = {name: value for name, value in defines if _is_macro(name, value)}
            for name, value in (wanted | {"WB_IS_COMPILED": f"({instance.condition})"}).items():
                if macros.get(name) != value:
                    yield from [f"#undef {name}"] * (name in macros)
                    yield f"#define {name} {value if isinstance(value, str) else int(value)}"
                    macros[name] = value
            yield f"namespace wb::{instance.name} {{"
            yield fill(f"constexpr int {', '.join(constants)};", WIDTH, subsequent_indent="    ")
            yield f'#include "entries/{kernel}.h"\n}}'

    def _table(self) -> Iterator[str]:
        yield f'{MARK}\n#include "ggml.h"\n#include "instance.h"\n\n#ifndef __HIP_DEVICE_COMPILE__\nnamespace wb {{\n'
        for known in self._files.values():
            yield from (f"namespace {each.name} {{ extern const Instance instance; }}" for each in known.values())
        yield "\n#define _(name) &name::instance"
        yield f"const int64_t most_tokens[] = {{{', '.join(map(str, BATCHES[:-1]))}, INT64_MAX}};"
        yield "// chip, type, m, k, sparsity, and an instance for each of those"
        yield "const Row table[] = {"
        for row, names in self._lines:
            key = f"Chip::{CHIPS[row.card.generation]}, GGML_TYPE_{row.type.upper()}, {row.shape.m}, {row.shape.k}"
            cells = ", ".join(f"_({name})" if name else "nullptr" for name in names)
            yield f"    {{{key}, {row.shape.sparsity}, {{{cells}}}}},"
        yield "};\nconst int table_rows = sizeof(table) / sizeof(Row);\n\n}  // namespace wb\n#endif"


def _is_macro(name: str, value: Value) -> bool:
    return isinstance(value, str) or name in TESTED_BY_THE_PREPROCESSOR
