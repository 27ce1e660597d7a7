"""The two sides of a review: their commits, their builds, and the kernels that differ."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from workbench.binary import names
from workbench.errors import CompileError, InputError, MachineError
from workbench.ggml.build import Build
from workbench.ggml.build.narrowing import Narrowing
from workbench.ggml.checkout import Checkout, git
from workbench.ggml.trees import Tree
from workbench.ggml.trees.tree import read
from workbench.progress import track
from workbench.review.fingerprints import fingerprints
from workbench.review.reach import DISPATCH, Reach

Item = TypeVar("Item")
Result = TypeVar("Result")
MAIN_BRANCHES = ("upstream/master", "origin/HEAD", "origin/master", "master", "main")


def base_of(path: str | Path, revision: str | None) -> Checkout:
    """By default the commit at which the checkout's branch left the main one."""
    if revision is not None:
        return Checkout.open(path, revision)
    root = Checkout.open(path).root
    if not git(root, "ls-files", "*include/ggml.h"):
        raise InputError(f"{path} is not a git checkout, so it has no base: commit the unedited files first")
    forks = (git(root, "merge-base", "HEAD", branch) for branch in MAIN_BRANCHES)
    return Checkout.open(path, next(filter(None, forks), b"HEAD").decode().strip())


@dataclass(frozen=True)
class Edit:
    base: Build
    new: Build
    reach: Reach
    ops: tuple[str, ...]
    types: tuple[str, ...]
    """Both are empty for all."""
    jobs: int | None = None
    types_were_chosen: bool = False
    """By the user. Types that come from the reach hide nothing, since the reach can miss."""

    def map(self, work: Callable[[Item], Result], items: Iterable[Item], description: str) -> list[Result]:
        items = list(items)
        pool = ThreadPoolExecutor(self.jobs or len(os.sched_getaffinity(0)))
        try:
            return list(track(pool.map(work, items), description, len(items)))
        finally:
            pool.shutdown(cancel_futures=True)

    @cached_property
    def _tree(self) -> Tree:
        return Tree.find(self.new.folder / "source")

    @cached_property
    def _type_names(self) -> dict[str, str]:
        trees = Tree.find(self.base.folder / "source"), self._tree
        headers = "".join(read(tree.root / "include/ggml.h").text for tree in trees)
        return {number: name.lower() for name, number in re.findall(r"GGML_TYPE_(?!COUNT\b)(\w+) *= *(\d+)", headers)}

    def spelled(self, text: str) -> str:
        """With the checkout's names for the types that the workbench does not know."""
        return names.GGML_TYPE.sub(lambda type: self._type_names.get(type[1], type[0]), text)

    def of_chosen_types(self, symbols: Iterable[str]) -> set[str]:
        """Without the kernels for types that the user left out."""
        narrowing = Narrowing(self._tree, (), self.types if self.types_were_chosen else ())
        return {symbol for symbol in symbols if narrowing.kernels("", [self.spelled(names.demangle(symbol))])}

    @cached_property
    def files(self) -> list[str]:
        """Those to compile: where the kernels within reach are, and at least one that reads each edited file."""
        kernels, changed = self.new.kernels, set(self.new.changed_files(self.base))
        chosen = [
            file
            for file, symbols in self.new.select().items()
            if file in changed and (self.reach.any_kernel or self.reach.families.intersection(map(_family, symbols)))
        ]
        tree, source = self._tree, self.new.folder / "source"
        smallest_first = sorted(changed.intersection(kernels), key=lambda file: len(kernels[file]))
        for edited in self.reach.edited:
            readers = (
                file for file in (*chosen, *smallest_first) if tree.root / edited in tree.dependencies(source / file)
            )
            chosen += [file for file in [next(readers, None)] if file and file not in chosen]
        return chosen

    def changed_kernels(self, targets: Sequence[str]) -> dict[str, set[str] | CompileError]:
        """For each target, the symbols of the new or changed kernels, or why a file does not compile."""
        found: dict[str, set[str] | CompileError] = {target: set() for target in targets}

        def compare(job: tuple[str, str]) -> None:
            file, target = job
            if isinstance(changed := found[target], CompileError):
                return
            if isinstance(new := attempt(lambda: fingerprints(self.new, file, target)), CompileError):
                found[target] = new
                return
            old = attempt(lambda: fingerprints(self.base, file, target)) if file in self.base.kernels else {}
            changed.update(each for each in new if isinstance(old, CompileError) or new[each] != old.get(each))

        self.map(compare, [(file, target) for file in self.files for target in targets], "Comparing kernels")
        return found

    @cached_property
    def launches_alike(self) -> bool:
        """Whether only the insides of kernels differ."""
        are_the_same = all(self.base.kernels.get(file) == self.new.kernels[file] for file in self.files)
        return are_the_same and not (self.reach.hosts or self.reach.any_kernel)

    def has_new_host_code(self, file: str) -> bool:
        """Whether the code that launches a file's kernels may differ. mmq.cuh counts for mmq-instance-q4_k.cu."""
        series = {_series(host) for host in self.reach.hosts}
        return _series(DISPATCH) in series or _series(file) in series


def attempt(work: Callable[[], Result]) -> Result | CompileError:
    try:
        return work()
    except MachineError:
        raise  # a limit is no finding about the edit
    except CompileError as error:
        return error


def _family(symbol: str) -> str:
    return names.family(names.demangle(symbol)).rpartition("::")[2]


def _series(file: str) -> str:
    return Path(file).stem.partition("-")[0]
