"""Evaluating points in the background, and remembering them."""

import copy
import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from threading import Event, Lock

from workbench import emulator, runtime
from workbench.catalog import Point, describe_failure
from workbench.errors import WorkbenchError
from workbench.ops import Problem
from workbench.results.rows import Row
from workbench.sweeps.evaluation import Evaluation, compile_point, emulate_point
from workbench.sweeps.measure import measure_point

EVALUATIONS_KEPT = 256


@dataclass
class Job:
    futures: list[Future[None]] = field(default_factory=list)
    cancelled: Event = field(default_factory=Event)
    error: str = ""
    """A mistake that is no point's own, such as one in the declaration."""

    @property
    def finished(self) -> int:
        return sum(future.done() for future in self.futures)

    @property
    def is_running(self) -> bool:
        return not self.cancelled.is_set() and self.finished < len(self.futures)

    def cancel(self) -> None:
        self.cancelled.set()
        for future in self.futures:
            future.cancel()


class Evaluator:
    """Results are filed under their point and never pushed to the screen, so a late one cannot replace a newer one."""

    def __init__(self, gpu: int | None, cache: str, on_progress: Callable[[], None]) -> None:
        self._session = None if gpu is None else runtime.Session(gpu)
        self._cache = cache
        self._on_progress = on_progress
        cores = len(os.sched_getaffinity(0))
        # A sweep has a pool of its own, so that a click never waits behind it.
        self._pools = {False: ThreadPoolExecutor(max(cores, 4)), True: ThreadPoolExecutor(cores)}
        self._lock, self._gpu_lock = Lock(), Lock()
        self._evaluations: dict[Hashable, Evaluation] = {}
        self._rows: dict[Hashable, tuple[Point, Row]] = {}

    def known(self, point: Point) -> Evaluation | None:
        return self._evaluations.get(_key(point))

    def history(self, problem: Problem | None = None) -> list[tuple[Point, Row]]:
        with self._lock:
            return [entry for entry in self._rows.values() if problem in (None, entry[0].problem)]

    def start(self, points: Sequence[Point], is_sweep: bool = False) -> Job:
        job, seen = Job(), self._rows if is_sweep else self._evaluations
        job.futures = [self._pools[is_sweep].submit(self._run, each, job) for each in points if _key(each) not in seen]
        for future in job.futures:
            future.add_done_callback(lambda _: self._on_progress())
        return job

    def forget(self) -> None:
        """Cancel every job first, or one may still file a result of the old source."""
        with self._lock:
            self._evaluations, self._rows = {}, {}

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)
        if self._session:
            self._session.close()

    def _run(self, point: Point, job: Job) -> None:
        try:
            evaluation = self._evaluate(point, job.cancelled)
        except emulator.Cancelled:
            return
        except Exception as error:  # nobody waits on this thread, so the screen must say it
            job.error = str(error) if isinstance(error, WorkbenchError) else describe_failure(error)
            job.cancel()
            return
        with self._lock:
            if not job.cancelled.is_set():
                self._evaluations[_key(point)], self._rows[_key(point)] = evaluation, (point, evaluation.row)
            if len(self._evaluations) > EVALUATIONS_KEPT:
                del self._evaluations[next(iter(self._evaluations))]

    def _evaluate(self, point: Point, cancelled: Event) -> Evaluation:
        evaluation = compile_point(point)
        if evaluation.ok and point.target.is_amd:
            emulate_point(evaluation, whole=False, cache=self._cache, cancelled=cancelled)
        if evaluation.ok and self._session and point.device == self._session.gpu.device:
            with self._gpu_lock:
                measure_point(evaluation, self._session, self._cache, runtime.Sampling())
        # The buffers are megabytes a point, and nothing that is drawn needs them.
        evaluation.operation = None
        for run in evaluation.runs:
            run.launch = copy.copy(run.launch)
            run.launch.args = ()
        return evaluation


def _key(point: Point) -> Hashable:
    return point.problem, point.device, *point.settings.values()
