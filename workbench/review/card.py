"""The rows of one card: ggml's tests that reach the edit, run whole, and the shapes that it changes, timed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from workbench.binary import names
from workbench.devices import Device
from workbench.errors import CompileError
from workbench.ggml.build import Build
from workbench.ops import Problem
from workbench.progress import say
from workbench.results.rows import Row, ran_whole
from workbench.review import cases, shapes
from workbench.review.edit import Edit, attempt
from workbench.review.findings import as_base, counterpart, failure, figures_of, judged, served
from workbench.review.trials import Bench, Command, Launched, Trial
from workbench.sweeps import Method, Site, run_points, throughput

TESTS_OF_A_KERNEL = 3
NEAR_THE_LIMIT, RETRIES = 3, 2
ABSENT = Trial("absent")
UNCHANGED = {"source": "build", "status": "ok", "verdict": "unchanged", "speedup": 1.0, "checked": "identical"}
UNREACHED = {"source": "kernel", "status": "unchecked", "verdict": "not run", "reason": "no chosen case launches it"}

Pair = tuple[Trial, Trial]
"""In the base, and in the edit."""
Kernels = frozenset[tuple[str, tuple[int, ...]]]
"""The symbol and workgroup of some launches."""


@dataclass
class CardReview:
    edit: Edit
    device: Device
    changed: set[str]
    """The symbols of kernels whose code differs."""
    tests: dict[str, Pair] = field(default_factory=dict)
    shapes: dict[Problem, Pair] = field(default_factory=dict)
    """Both as surveyed, and only those that reach the edit."""
    passed: Kernels = frozenset()
    """Those of the cases that ran whole, and were right."""
    failed: dict[str, Row] = field(default_factory=dict)
    """By symbol, the row of a test that failed."""
    timed: dict[Problem, tuple[Row, Row]] = field(default_factory=dict)

    @cached_property
    def _benches(self) -> tuple[Bench, Bench]:
        return Bench(self.device), Bench(self.device)

    @property
    def _builds(self) -> tuple[Build, Build]:
        return self.edit.base, self.edit.new

    def rows(self, all_tests: bool, usual: Sequence[Problem], of_model: Sequence[Problem]) -> list[Row]:
        """After `survey`."""
        rows = self._test_rows(all_tests) + self._shape_rows(usual, of_model) + self._small_rows()
        if not (self.changed or self.shapes or any(map(self._differs, self.tests.values()))):
            if self.edit.reach.hosts and not rows:
                return [UNREACHED | {"source": "build", "reason": "host code differs, but no chosen case reaches it"}]
            return [*rows, UNCHANGED] if all(row["status"] == "ok" for row in rows) else rows
        return rows + [UNREACHED | {"kernel": name} for name in kernel_names(self.reviewed - self._ran)]

    @property
    def _ran(self) -> set[str]:
        return {symbol for symbol, _ in self.passed}.union(self.failed)

    @property
    def reviewed(self) -> set[str]:
        """After `rows`: the changed kernels that are for the chosen types, or that ran all the same."""
        return self.edit.of_chosen_types(self.changed) | self.changed & self._ran

    def survey(self, tests: Sequence[str], problems: Sequence[Problem]) -> None:
        if self.edit.launches_alike and not self.changed:
            return
        pairs = self._survey(cases.command, tests)
        self.tests = {case: pair for case, pair in pairs.items() if self._differs(pair) or self._is_suspect(pair[1])}
        named = {problem: shapes.case_of(problem) for problem in problems}
        pairs = self._survey(lambda build: shapes.command(build, problems), [*dict.fromkeys(named.values())])
        self.shapes = {
            each: pairs[case] for each, case in named.items() if case in pairs and self._differs(pairs[case])
        }

    def _survey(self, command: Callable[[Build], Command], chosen: Sequence[str]) -> dict[str, Pair]:
        new = self._benches[1].survey(command(self.edit.new), chosen)
        old = new if self.edit.launches_alike else self._benches[0].survey(command(self.edit.base), chosen)
        return {name: (old.get(name, ABSENT), trial) for name, trial in new.items() if trial.status != "left_out"}

    def _differs(self, pair: Pair) -> bool:
        old, new = pair
        stops = (old.status == "fault") != (new.status == "fault")
        return stops or old.launches != new.launches or not self.changed.isdisjoint(new.symbols)

    def _is_suspect(self, trial: Trial) -> bool:
        """A survey does not see a launch's arguments."""
        files = self._benches[1].files
        return any(self.edit.has_new_host_code(files.get(symbol, "ggml")) for symbol in trial.symbols)

    def _blamed(self, pair: Pair) -> list[Launched]:
        """The edit's launches that are new in their code or geometry, or else all."""
        old, new = pair
        return [
            each for each in new.launches if each.symbol in self.changed or each not in old.launches
        ] or new.launches

    def _test_rows(self, every: bool) -> list[Row]:
        chosen = list(self.tests) if every else self._choose_tests()
        if not chosen:
            return []
        self._compile(self.tests[case][1] for case in chosen)
        say(f"{self.device.target}: running {len(chosen)} of ggml's tests")
        new = self._run_tests(1, chosen)
        for _ in range(RETRIES):  # the inputs are random, and the error of a few outputs scatters
            new |= self._run_tests(1, [case for case, trial in new.items() if _is_near_miss(trial)])
        # An op that has no shapes is timed by its tests.
        both = [case for case in new if new[case].failed or not _has_shapes(case)]
        before = attempt(lambda: self._run_tests(0, both))
        old = {} if isinstance(before, CompileError) else before
        return [self._test_row(case, old.get(case, ABSENT), trial) for case, trial in new.items()]

    def _choose_tests(self) -> list[str]:
        """For each kernel and workgroup the smallest case, the largest and one between, or one if only a suspect.

        For each op and family of kernels, enough further ones to cover the options.
        """
        groups, families = defaultdict(list), defaultdict(list)
        for case in sorted(self.tests, key=cases.work):
            pair = self.tests[case]
            launches = [(each.symbol, each.block) for each in self._blamed(pair)]
            for key in launches if pair[1].status != "fault" and launches else [pair[1].status]:
                groups[key, self._differs(pair)].append(case)
            kernels = frozenset(names.family(each.name) for each in pair[1].launches)
            families[cases.op_of(case), kernels].append(case)
        chosen = {case for family in families.values() for case in cases.covering(family)}
        for (_, differs), group in groups.items():
            chosen.update(cases.spread(group, TESTS_OF_A_KERNEL) if differs else group[-1:])
        return [case for case in self.tests if case in chosen]

    def _compile(self, trials: Iterable[Trial]) -> None:
        """On all cores. A run would compile them one by one."""
        build, files, target = self.edit.new, self._benches[1].files, self.device.target.name
        symbols = sorted({symbol for trial in trials for symbol in trial.symbols if symbol in files})
        self.edit.map(lambda symbol: build.code(files[symbol], target, [symbol]), symbols, f"Compiling for {target}")

    def _run_tests(self, side: int, chosen: Sequence[str]) -> dict[str, Trial]:
        return self._benches[side].run(cases.command(self._builds[side]), chosen)

    def _test_row(self, case: str, old: Trial, new: Trial) -> Row:
        surveyed = self.tests[case]
        blamed = self._blamed(surveyed)
        main = shapes.proper(Trial("", launches=blamed))
        row = {"source": "test", **cases.columns(case), "status": new.status, "reason": new.reason}
        row |= figures_of(new, main, timed=old is not ABSENT)
        row |= as_base(figures_of(surveyed[0] if old is ABSENT else old, counterpart(surveyed[0], main), timed=True))
        if new.status == "unsupported":
            return row | {"status": "invalid", "reason": "ggml now leaves this to the CPU", "verdict": "dropped"}
        row = judged(row | {"checked": "whole"}, old.failed, "passes")
        if new.failed:
            self.failed |= {each.symbol: row for each in blamed if each.symbol not in self.failed}
        else:
            self.passed |= _kernels(new.launches)
        return row

    def _shape_rows(self, usual: Sequence[Problem], of_model: Sequence[Problem]) -> list[Row]:
        chosen = shapes.worth_timing({each: self.shapes[each] for each in usual if each in self.shapes})
        chosen = list(dict.fromkeys([*chosen, *(each for each in of_model if each in self.shapes)]))
        if not chosen:
            return []
        say(f"{self.device.target}: timing {len(chosen)} shapes")
        old, new = (self._evaluate(build, chosen) for build in self._builds)
        self.timed = dict(zip(chosen, zip(old, new, strict=True), strict=True))
        old_tiles = self._tile_rows(0, chosen)
        new_tiles = old_tiles if self.edit.launches_alike else self._tile_rows(1, chosen)
        return [
            self._shape_row(each) | {"base_tile_rows": old_tiles[each], "tile_rows": new_tiles[each]} for each in chosen
        ]

    def _tile_rows(self, side: int, problems: Sequence[Problem]) -> dict[Problem, int | None]:
        halves = {problem: half for problem in problems if (half := shapes.halved(problem))}
        trials = self._survey_shapes(side, halves.values())
        return dict.fromkeys(problems) | {
            each: shapes.tile_rows(each.m, shapes.proper(self.shapes[each][side]), shapes.proper(trials[half]))
            for each, half in halves.items()
        }

    def _survey_shapes(self, side: int, problems: Iterable[Problem]) -> dict[Problem, Trial]:
        named = {problem: shapes.case_of(problem) for problem in problems}
        command = shapes.command(self._builds[side], list(named))
        trials = self._benches[side].survey(command, [*dict.fromkeys(named.values())])
        return {problem: trials.get(case, ABSENT) for problem, case in named.items()}

    def _evaluate(self, build: Build, problems: Sequence[Problem], whole: bool = False) -> list[Row]:
        """A problem that ggml gives to no kernel of its own has an empty row."""
        contenders = throughput.of_ggml(build.folder)
        points = [point for problem in problems for point in contenders(problem, self.device)]
        rows = run_points(points, f"Shapes on {self.device.target}", Site(jobs=self.edit.jobs), Method(whole=whole))
        return [{} if point.objection() else row for point, row in zip(points, rows, strict=True)]

    def _shape_row(self, problem: Problem) -> Row:
        pair, (old, new) = self.shapes[problem], self.timed[problem]
        row = {"source": "shape", **shapes.columns(problem), **as_base(served(pair[0], old)), **served(pair[1], new)}
        outcome, base_failed = self._check(problem)
        return judged(row | outcome, base_failed, "not timed")

    def _check(self, problem: Problem) -> tuple[Row, bool]:
        """A sample can find a fault. Only a whole run of the same kernels, at some size, can find none."""
        pair, (old, new) = self.shapes[problem], self.timed[problem]
        if new and new["status"] != "ok":
            return failure(new), bool(old) and old["status"] != "ok"
        blamed = self._blamed(pair)
        if test := next((self.failed[each.symbol] for each in blamed if each.symbol in self.failed), None):
            reason = f"its kernel fails {test['case']}"
            return {"status": test["status"], "reason": reason, "checked": "whole"}, test["verdict"] != "broken"
        wanted = _kernels(blamed)
        if not (new and ran_whole(new)) and not (wanted and wanted <= self.passed):
            if not new or not (small := self._smaller({problem: wanted}).get(problem)):
                reason = "no small case launches these kernels"
                return {"status": "unchecked", "reason": reason, "checked": "sampled" if new else ""}, False
            if (whole := self._evaluate(self.edit.new, [small], whole=True)[0])["status"] != "ok":
                return failure(whole, f"at {small}: "), self._fails_in_the_base(small)
        self.passed |= wanted
        return {"status": "ok", "reason": "", "checked": "whole"}, bool(old) and old["status"] != "ok"

    def _smaller(self, wanted: Mapping[Problem, Kernels]) -> dict[Problem, Problem]:
        """For each problem that has one, the cheapest like it that launches those kernels."""
        trials = self._survey_shapes(1, (small for problem in wanted for small in shapes.smaller(problem)))
        found: dict[Problem, Problem] = {}
        for problem, kernels in wanted.items():
            for small in shapes.smaller(problem):
                if kernels <= _kernels(trials[small].launches):
                    found.setdefault(problem, small)
        return found

    def _small_rows(self) -> list[Row]:
        """ggml's tests and the timed shapes pass over most tile widths. A small shape runs each of the others whole."""
        unseen: dict[Kernels, Problem] = {}
        for problem, pair in self.shapes.items():
            kernels = _kernels(each for each in self._blamed(pair) if each.grid) - self.passed
            if kernels and problem not in self.timed and not any(symbol in self.failed for symbol, _ in kernels):
                unseen.setdefault(kernels, problem)
        wanted = {problem: kernels for kernels, problem in unseen.items()}
        if not (smalls := self._smaller(wanted)):
            return []
        say(f"{self.device.target}: checking small shapes")
        rows = []
        for (problem, small), new in zip(
            smalls.items(), self._evaluate(self.edit.new, [*smalls.values()], whole=True), strict=True
        ):
            if not new:
                continue
            row = {"source": "small", **shapes.columns(small), **served(self.shapes[problem][1], new), "grid": None}
            if new["status"] == "ok":
                self.passed |= wanted[problem]
                rows.append(row | {"model_time_us": None, "status": "ok", "checked": "whole", "verdict": "passes"})
            else:
                rows.append(judged(row | failure(new), self._fails_in_the_base(small), "passes"))
                self.failed |= {symbol: rows[-1] for symbol, _ in wanted[problem]}
        return rows

    def _fails_in_the_base(self, problem: Problem) -> bool:
        (row,) = self._evaluate(self.edit.base, [problem], whole=True)
        return bool(row) and row["status"] != "ok"


def kernel_names(symbols: Iterable[str]) -> list[str]:
    return sorted((Launched(symbol).name for symbol in symbols), key=names.natural_order)


def _kernels(launches: Iterable[Launched]) -> Kernels:
    return frozenset((each.symbol, each.block) for each in launches)


def _has_shapes(case: str) -> bool:
    return cases.op_of(case).startswith(tuple(shapes.OPS.values()))


def _is_near_miss(trial: Trial) -> bool:
    errors = re.findall(r"= ([\d.]+) > ([\d.]+)", trial.reason)
    is_near = all(float(error) <= NEAR_THE_LIMIT * float(limit) for error, limit in errors)
    return trial.status == "wrong" and bool(errors) and is_near
