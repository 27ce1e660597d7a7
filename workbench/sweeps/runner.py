"""Points to rows on all cores.

Threads suffice: compilers are child processes and the emulator's core runs outside the interpreter. They also let the
points of a problem share its inputs and its reference.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Event, Lock

import numpy as np

from workbench import runtime
from workbench.catalog import Kernel, Point
from workbench.devices import Device
from workbench.errors import InputError
from workbench.ops import Problem
from workbench.progress import track
from workbench.results.rows import Row
from workbench.results.store import Store
from workbench.sweeps.bit_identity import compare_bits
from workbench.sweeps.evaluation import Evaluation, compile_point, emulate_point
from workbench.sweeps.keys import key_of
from workbench.sweeps.measure import measure_point

BASELINES_KEPT = 4


@dataclass
class Runner:
    store: Store | None = None
    session: runtime.Session | None = None
    """Points for its card are also checked and timed there."""
    whole: bool = False
    """Emulate every workgroup, not a sample."""
    timed: bool = True
    """Without it, a GPU only checks."""
    cache: str = "cold"
    baseline: Mapping[str, object] | None = None
    """The settings whose output every point's is compared with, bit for bit."""
    fresh: bool = False
    """Ignore what the store holds."""
    jobs: int | None = None
    cancelled: Event = field(default_factory=Event)

    def __post_init__(self) -> None:
        self.reused = 0
        self.diagnostics: list[str] = []
        self._gpu_lock, self._baseline_lock = Lock(), Lock()
        self._baseline_of = lru_cache(BASELINES_KEPT)(self._evaluate_baseline)

    def rows(self, points: Sequence[Point], description: str) -> Iterator[Row]:
        """In the points' order."""
        with ThreadPoolExecutor(self.jobs or len(os.sched_getaffinity(0))) as pool:
            try:
                yield from track(pool.map(self.row, points), description, len(points))
            except BaseException:
                self.cancelled.set()
                pool.shutdown(cancel_futures=True)
                raise

    def row(self, point: Point) -> Row:
        evaluation = compile_point(point)
        if evaluation.diagnostics:
            self.diagnostics.append(evaluation.diagnostics)
        baseline = self._baseline(point) if evaluation.ok else None
        key = self._key(evaluation, baseline) if self.store else ""
        if self.store and evaluation.ok and not self.fresh and (stored := self.store.get(key)):
            self.reused += 1
            return stored
        output = self._execute(evaluation)
        if baseline and baseline.operation and output is not None:
            evaluation.row |= compare_bits(output, baseline.operation.output)
        if self.store:
            self.store.put(key, evaluation.row)
        return evaluation.row

    def _key(self, evaluation: Evaluation, baseline: Evaluation | None) -> str:
        gpu = self.session.gpu if self.session and self._is_measured(evaluation.point) else None
        return key_of(evaluation, self.whole, self.cache, gpu, gpu and self.timed, baseline and key_of(baseline))

    def _is_measured(self, point: Point) -> bool:
        return self.session is not None and point.device == self.session.gpu.device

    def _execute(self, evaluation: Evaluation) -> np.ndarray | None:
        """The output, if the point got as far as one."""
        if evaluation.ok and evaluation.point.target.is_amd:
            whole = self.whole or self.baseline is not None
            emulate_point(evaluation, whole=whole, cache=self.cache, cancelled=self.cancelled)
        if evaluation.ok and self.session and self._is_measured(evaluation.point):
            with self._gpu_lock:
                measure_point(evaluation, self.session, self.cache, self.timed)
        finished = evaluation.row["status"] in ("ok", "wrong")
        return evaluation.operation.output if evaluation.operation and finished else None

    def _baseline(self, point: Point) -> Evaluation | None:
        if self.baseline is None:
            return None
        with self._baseline_lock:
            return self._baseline_of(point.declaration, point.problem, point.device, point.compiler, point.flags)

    def _evaluate_baseline(
        self, kernel: Kernel, problem: Problem, device: Device, compiler: str, flags: tuple[str, ...]
    ) -> Evaluation:
        evaluation = compile_point(kernel.point(problem, device, self.baseline, compiler, flags))
        self._execute(evaluation)
        if not evaluation.ok:
            raise InputError(
                f"the baseline {evaluation.point} is {evaluation.row['status']}: {evaluation.row['reason']}"
            )
        return evaluation
