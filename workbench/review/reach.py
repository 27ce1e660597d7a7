"""What an edit could touch, by following names from the changed definitions to the kernels and host code that use them.

A header is included by a hundred files, and an edit to it mostly bears on one. This picks what is worth compiling.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path

from workbench.ggml.build.narrowing import OP, Narrowing
from workbench.ggml.trees.tree import BACKEND, Tree, read
from workbench.review.definitions import ACTIVATIONS, FLOATS, WORD, Definition, Types, definitions

DISPATCH = "ggml-cuda.cu"
SOURCES = tuple(f"{BACKEND}/**/*.{suffix}" for suffix in ("cu", "cuh", "h", "hip"))
BUILD_RULES = ("src/ggml-hip/CMakeLists.txt", f"{BACKEND}/**/*.cmake")
PRODUCTS = ("MUL_MAT", "MUL_MAT_ID")


@dataclass
class Reach:
    """Files are named from ggml's root."""

    edited: list[str]
    ops: set[str] = field(default_factory=set)
    types: set[str] = field(default_factory=set)
    any_op: bool = False
    any_type: bool = False
    families: set[str] = field(default_factory=set)
    any_kernel: bool = False
    hosts: set[str] = field(default_factory=set)
    """The files whose host code may differ, and so may pass a kernel other arguments."""


def reach_of(base: Tree, new: Tree) -> Reach:
    old_texts, new_texts = _texts(base), _texts(new)
    parsed = {name: list(definitions(name, text)) for name, text in new_texts.items() if not _is_build_rule(name)}
    reach, pending = Reach([]), list[tuple[Definition, Types]]()
    for name in sorted(old_texts | new_texts):
        if old_texts.get(name) == new_texts.get(name):
            continue
        if _is_build_rule(name):
            reach.any_op = reach.any_type = reach.any_kernel = True
        elif changes := list(_changes(list(definitions(name, old_texts.get(name, ""))), parsed.get(name, []))):
            pending += changes
        else:
            continue
        reach.edited.append(name)
    _follow(reach, pending, [each for own in parsed.values() for each in own], new)
    return reach


def every_op(tree: Tree) -> set[str]:
    return set(OP.findall(read(tree.root / "include/ggml.h").text))


def every_type(tree: Tree) -> set[str]:
    return {name.lower() for name in tree.types() - {"COUNT"}}


def _texts(tree: Tree) -> dict[str, str]:
    """The back end's own files, and those of ggml's that they include."""
    paths = {path for pattern in (*SOURCES, *BUILD_RULES) for path in tree.root.glob(pattern) if path.is_file()}
    paths |= {each for each in tree.dependencies(*paths) if each.is_relative_to(tree.root)}
    return {str(path.relative_to(tree.root)): read(path).text for path in paths}


def _is_build_rule(name: str) -> bool:
    return name.endswith(("CMakeLists.txt", ".cmake"))


def _changes(old: list[Definition], new: list[Definition]) -> Iterator[tuple[Definition, Types]]:
    gone, come = ([each for each in ours if each not in theirs] for ours, theirs in ((old, set(new)), (new, set(old))))
    if old != new and not (gone or come):  # their order decides which macro holds
        come = new
    for ours, theirs in ((gone, come), (come, gone)):
        for each in ours:
            twins = [other for other in theirs if (other.names, other.conditions) == (each.names, each.conditions)]
            if not each.names:
                yield from ((other, None) for other in (each, *new))
            elif len(twins) == 1:
                yield from ((each, each.types_at(place)) for place in _differing(each.lines, twins[0].lines))
            else:
                yield each, None


def _differing(lines: Sequence[str], others: Sequence[str]) -> list[int]:
    """A lone brace follows from its opening line, unless nothing else differs."""
    steps = [step for step in SequenceMatcher(None, lines, others, autojunk=False).get_opcodes() if step[0] != "equal"]
    places = [place for _, start, end, _, _ in steps for place in range(start, end)]
    return [place for place in places if WORD.search(lines[place])] or places


def _follow(reach: Reach, pending: list[tuple[Definition, Types]], everything: list[Definition], tree: Tree) -> None:
    users = defaultdict(list)
    for each in everything:
        for word in each.words:
            users[word].append(each)
    narrowing, ops = Narrowing(tree, (), ()), every_op(tree)
    ops_of = cache(lambda file: {op for op in ops if narrowing.serves(_family_file(file), op)})
    quantized = every_type(tree) - ACTIVATIONS - FLOATS
    seen = set()
    while pending:
        if (step := pending.pop()) in seen:
            continue
        seen.add(step)
        definition, types = step
        if definition.is_kernel:
            reach.families |= definition.names
        if definition.is_kernel or definition.is_host_function:
            is_dispatch = Path(definition.file).name == DISPATCH
            if served := _dispatched(definition) if is_dispatch else ops_of(definition.file):
                reach.ops |= served
            reach.any_op |= is_dispatch and not served
            if served or is_dispatch:
                named = types or _named_types(definition, quantized)
                reach.types, reach.any_type = reach.types | named, reach.any_type or not named
                reach.hosts |= {definition.file} if definition.is_host_function else set()
                continue
        for name in definition.names:
            for user in users[name]:
                if user.file == definition.file or not _is_private(definition):
                    pending += [(user, each) for each in ([types] if types else _types_of_uses(user, name))]


def _family_file(file: str) -> str:
    """Kernels that serve an op may lie in the header beside its file."""
    return re.sub(r"\.cuh$", ".cu", file)


def _dispatched(definition: Definition) -> set[str]:
    return set(PRODUCTS) if any("mul_mat" in name for name in definition.names) else set()


def _named_types(definition: Definition, known: set[str]) -> set[str]:
    """As in dequantize_block_q4_K."""
    return {type for type in known for name in definition.names if f"_{type}_" in f"{name.lower()}_"}


def _is_private(definition: Definition) -> bool:
    return definition.file.endswith(".cu") and (not definition.is_host_function or "static" in definition.lines[0])


def _types_of_uses(user: Definition, name: str) -> set[Types]:
    uses = re.compile(rf"\b{name}\b").search
    return {user.types_at(place) for place, line in enumerate(user.lines) if uses(line)} or {None}
