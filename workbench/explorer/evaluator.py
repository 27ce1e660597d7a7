"""Evaluating points in the background, and remembering them."""

import os
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from threading import Lock
from typing import NamedTuple

from workbench import emulator, runtime
from workbench.catalog import Point
from workbench.devices import Device
from workbench.explain.time import MOST_EVENTS, ModelledTime
from workbench.explorer.jobs import Job
from workbench.ops import Problem
from workbench.results.rows import Row, ran_whole, to_frame
from workbench.sweeps import bank_advice, ranked
from workbench.sweeps.evaluation import Evaluation, compile_point, evaluate
from workbench.sweeps.measure import measure_point

EVALUATIONS_KEPT = 256
FOLLOW_UP_THREADS = 8  # two for each generation
BACKGROUND_NICENESS = 15

History = Sequence[tuple[Point, Row]]


@dataclass
class Explained(Evaluation):
    time: ModelledTime | None = None


class Layouts(NamedTuple):
    """What the point's neighbours in the space tell of its LDS tiles."""

    padded: bank_advice.Padded | None
    advice: bank_advice.Advice | None
    """None until the trials have run."""


class Evaluator:
    """Results are filed under their point and never pushed to the screen, so a late one cannot replace a newer one."""

    def __init__(self, gpu: int | None, cache: str, on_progress: Callable[[], None]) -> None:
        self._session = None if gpu is None else runtime.Session(gpu)
        self._cache = cache
        self._on_progress = on_progress
        cores = len(os.sched_getaffinity(0))
        # Each kind of work has a pool of its own, so that a click never waits behind the others.
        self._pools = self._clicks, self._follow_ups, self._sweeps = (
            # Cards that all compiled at once would then queue for the interpreter, and leave the other cores idle.
            ThreadPoolExecutor(cores + 1),
            ThreadPoolExecutor(FOLLOW_UP_THREADS, initializer=_give_way),
            ThreadPoolExecutor(cores, initializer=_give_way),
        )
        self._lock, self._gpu_lock = Lock(), Lock()
        self._evaluations: dict[Hashable, Explained] = {}
        self._layouts: dict[Hashable, Layouts] = {}
        self._rows: dict[Hashable, tuple[Point, Row]] = {}
        self._run_whole: set[Hashable] = set()
        self._on_screen: set[Hashable] = set()

    def known(self, point: Point) -> Explained | None:
        """The object stays the same when a whole run takes the place of its sample."""
        return self._evaluations.get(_key(point))

    def layouts(self, point: Point) -> Layouts:
        return self._layouts.get(_key(point), Layouts(None, None))

    def history(self, problem: Problem | None = None) -> list[tuple[Point, Row]]:
        with self._lock:
            return [entry for entry in self._rows.values() if problem in (None, entry[0].problem)]

    def start(self, points: Sequence[Point]) -> Job:
        """The points' figures, from a sample of their workgroups."""
        self._on_screen = set(map(_key, points))
        new = [each for each in points if not (known := self.known(each)) or known.is_transient]
        return Job("sampling", self._on_progress).submit(self._clicks, self._sample_to_show, new)

    def follow_up(self, points: Sequence[Point]) -> Job:
        """Run every workgroup of those that passed, and try the layouts around them."""
        known = [evaluation for each in points if (evaluation := self.known(each)) and evaluation.ok]
        sampled = [each.point for each in known if not ran_whole(each.row)]
        unadvised = [each.point for each in known if each.row.get("lds_cycles") and not self.layouts(each.point).advice]
        job = Job("checking", self._on_progress).submit(self._follow_ups, self._confirm, sampled)
        return job.submit(self._follow_ups, self._try_layouts, unadvised)

    def sweep(self, points: Sequence[Point]) -> Job:
        """A sample of each point, in their order. Then each card's best is run whole."""
        new = [each for each in points if _key(each) not in self._rows]
        job = Job("sweeping", self._on_progress).submit(self._sweeps, self._sample, new)
        one_of_each_card = {each.device: each for each in points}.values()
        return job.submit(self._sweeps, partial(self._confirm_best, list(job.futures)), one_of_each_card)

    def forget(self) -> None:
        """Cancel every job first, or one may still file a result of the old source."""
        with self._lock:
            self._evaluations, self._layouts, self._rows, self._run_whole = {}, {}, {}, set()

    def close(self) -> None:
        for pool in self._pools:
            pool.shutdown(cancel_futures=True)
        if self._session:
            self._session.close()

    def _sample(self, point: Point, job: Job) -> None:
        whole = _key(point) in self._run_whole  # so that a sample never overturns what a whole run found
        self._file(self._evaluate(point, job, whole=whole, measure=True), job, whole)

    def _sample_to_show(self, point: Point, job: Job) -> None:
        self._sample(point, job)
        if not job.cancelled.is_set() and (evaluation := self.known(point)) and evaluation.runs:
            evaluation.main_run.executed()  # the drawings need source lines: read them while other cards compile

    def _confirm(self, point: Point, job: Job) -> None:
        evaluation = self._evaluate(point, job, whole=True)
        if evaluation.ok and (earlier := self._rows.get(_key(point))):
            evaluation.row = earlier[1] | evaluation.row  # with its measured time
        self._file(evaluation, job, whole=True)

    def _confirm_best(self, samples: Sequence[Future[None]], point: Point, job: Job) -> None:
        wait(samples)  # they were ahead in the pool's queue, so all have started
        while not job.cancelled.is_set():
            best = leader(on_card(self.history(point.problem), point.device))
            if not best or ran_whole(best[1]) or not point.target.is_amd:
                return
            self._confirm(best[0], job)

    def _try_layouts(self, point: Point, job: Job) -> None:
        trials: dict[Hashable, Evaluation] = {}

        def trial(other: Point) -> Evaluation:
            if _key(other) not in trials:
                trials[_key(other)] = self._evaluate(other, job)
            return trials[_key(other)]

        def file(layouts: Layouts) -> None:
            with self._lock:
                if not job.cancelled.is_set():
                    self._layouts[_key(point)] = layouts
            self._on_progress()

        padded = bank_advice.padded(point, trial)
        file(Layouts(padded, None))
        file(Layouts(padded, bank_advice.advise(trial(point), trial)))

    def _file(self, evaluation: Explained, job: Job, whole: bool) -> None:
        key = _key(evaluation.point)
        with self._lock:
            if job.cancelled.is_set() or (key in self._run_whole and not whole):
                return
            # In place, so that a baseline that was pinned on its sample learns what the whole run found.
            vars(self._evaluations.setdefault(key, evaluation)).update(vars(evaluation))
            self._rows[key] = evaluation.point, evaluation.row
            if whole:
                self._run_whole.add(key)
            if len(self._evaluations) > EVALUATIONS_KEPT:
                oldest = next(each for each in self._evaluations if each not in self._on_screen)
                del self._evaluations[oldest]
                self._layouts.pop(oldest, None)

    def _evaluate(self, point: Point, job: Job, whole: bool = False, measure: bool = False) -> Explained:
        if job.cancelled.is_set():
            raise emulator.Cancelled
        if point.target.is_amd:
            evaluation = evaluate(
                point, whole=whole, cache=self._cache, cancelled=job.cancelled, most_events=MOST_EVENTS
            )
        else:
            evaluation = compile_point(point)
        if measure and evaluation.ok and self._session and point.device == self._session.gpu.device:
            with self._gpu_lock:
                measure_point(evaluation, self._session, self._cache, runtime.Sampling())
        estimate, runs = evaluation.estimate, evaluation.runs
        time = ModelledTime(runs[-1], point.device, estimate, point.declaration.name) if estimate else None
        evaluation.operation = None  # nothing that is drawn needs the buffers
        for run in runs:
            run.release()
        return Explained(**vars(evaluation), time=time)


def on_card(entries: History, card: Device) -> History:
    return [(point, row) for point, row in entries if point.device == card]


def leader(entries: History) -> tuple[Point, Row] | None:
    """Of one card's points, the first in rank. It is the best only if it has run whole."""
    if not any(row["status"] == "ok" for _, row in entries):
        return None
    return entries[ranked(to_frame(row for _, row in entries)).index[0]]


def _give_way() -> None:
    """A compiler cannot be cancelled, so it yields the cores to a click. On Linux a thread has its own priority."""
    os.nice(BACKGROUND_NICENESS)


def _key(point: Point) -> Hashable:
    return point.problem, point.device, *point.settings.values()
