"""Points to rows, many at a time, through the store."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

from workbench.cache import digest
from workbench.catalog import Point
from workbench.errors import InputError, MachineError
from workbench.progress import track, warn
from workbench.results.rows import EMULATED, MEASURED, MODELLED, OUTCOME, Row, ran_whole
from workbench.results.store import Store
from workbench.sweeps.ranking import JITTER
from workbench.sweeps.running.keys import source_version
from workbench.sweeps.running.stages import Stages


class Runner:
    def __init__(self, stages: Stages, store: Store, fresh: bool = False, made: set[str] | None = None) -> None:
        """`fresh` ignores what earlier sweeps stored. Runners that share `made` are parts of one sweep."""
        self.stages = stages
        self._store = store
        self._fresh = fresh
        self._source_of = cache(source_version)
        self._made = set() if made is None else made
        self._reused_measurements: set[str] = set()
        self._diagnostics: dict[str, str] = {}

    def rows(self, points: Sequence[Point], description: str | None = None, measure: bool = True) -> list[Row]:
        """In the points' order. A description brings a progress bar. Without `measure`, no GPU is used."""
        return self._map(partial(self._row, measure=measure), points, description)

    def compiled(self, points: Sequence[Point]) -> list[Row]:
        """With only what the compiler tells."""
        return self._map(lambda point: self.stages.compile(point)[0].row, points)

    def confirm(self, points: Sequence[Point], rows: Sequence[Row]) -> None:
        """Emulate every workgroup of the points that have passed on a sample, and update their rows in place."""
        sampled = {
            point: row for point, row in zip(points, rows, strict=True) if row["status"] == "ok" and not ran_whole(row)
        }
        if not sampled:
            return
        # The longest first, so that the cores finish together.
        order = sorted(sampled, key=lambda point: -sampled[point].get("instructions", 0))
        for point, whole in zip(order, self._map(self._whole_row, order, "running the best whole"), strict=True):
            _take_outcome(row := sampled[point], whole)
            if "driver" in row:
                self.keep_final(point, row)

    def is_measured(self, point: Point) -> bool:
        return point.device in self.stages.gpus

    def keep_final(self, point: Point, row: Row) -> None:
        """Under a key of its own: to take the same path, a search that resumes must meet the same times."""
        key = digest(self.stages.compile(point)[1], self.stages.gpus[point.device].driver, "final")
        self._store.put(key, row, self._source_of(point.declaration), at_once=False)

    def settle(self, point: Point, row: Row, question: object) -> None:
        """Note that this point is the answer to a question, for as long as nothing changes that its row rests on."""
        self._store.put(self._answer_key(point, question), row, self._source_of(point.declaration))

    def is_settled(self, point: Point, question: object) -> bool:
        return not self._fresh and self._store.has(self._answer_key(point, question))

    def _answer_key(self, point: Point, question: object) -> str:
        gpu = self.stages.gpus.get(point.device)
        return digest(self.stages.compile(point)[1], gpu and gpu.columns(), question)

    def remark(self) -> None:
        if self._diagnostics:
            warn(
                f"{len(self._diagnostics)} points did not compile. The first:\n{next(iter(self._diagnostics.values()))}"
            )
        if reused := len(self._reused_measurements):
            warn(f"{reused} rows are earlier measurements from {self._store.path}; --fresh measures again")

    def _map(
        self, function: Callable[[Point], Row], points: Sequence[Point], description: str | None = None
    ) -> list[Row]:
        def attempt(point: Point) -> Row:
            try:
                return function(point)
            except MachineError as error:
                advice = "Nothing is held against the point, and the same command resumes"
                raise MachineError(f"{error}\nThat stopped {point}. {advice}") from error

        with ThreadPoolExecutor(self.stages.threads) as pool:
            try:
                rows = pool.map(attempt, points)
                return list(track(rows, description, len(points)) if description else rows)
            except BaseException:
                self.stages.cancel()
                pool.shutdown(cancel_futures=True)
                raise

    def _whole_row(self, point: Point) -> Row:
        """It replaces the sample's in the store, so that no later sweep passes a point that is known to fail."""
        evaluation, key = self.stages.compile(point)
        source = self._source_of(point.declaration)
        if not (row := self._store.reuse(key, source)):
            raise InputError(f"the files of {point.declaration.name} changed during the sweep: run it again")
        if row["status"] == "ok" and not ran_whole(row):
            self.stages.emulate(evaluation, whole=True)
            if evaluation.is_transient:
                raise MachineError(evaluation.row["reason"])
            if evaluation.row["status"] == "invalid":
                raise InputError(f"{point} cannot run whole (--whole none samples it): {evaluation.row['reason']}")
            _take_outcome(row, evaluation.row)
            self._store.put(key, row, source)
        return row

    def _row(self, point: Point, measure: bool) -> Row:
        evaluation, key = self.stages.compile(point)
        source = self._source_of(point.declaration)
        if not evaluation.ok:
            if evaluation.diagnostics:
                self._diagnostics[key] = evaluation.diagnostics
            if not evaluation.is_transient:
                self._store.put(key, evaluation.row, source, at_once=False)
            return evaluation.row

        def advance(key: str, stage: Callable[..., None]) -> bool:
            """Whether the stage's result was in the store already."""
            if (key in self._made or not self._fresh) and (stored := self._store.reuse(key, source)):
                evaluation.row = stored
                return key not in self._made
            stage(evaluation)
            if not evaluation.is_transient:
                self._store.put(key, evaluation.row, source)
                self._made.add(key)
            return False

        if point.target.is_amd:
            advance(key, self.stages.emulate)
        if measure and evaluation.ok and self.is_measured(point):
            gpu, method = self.stages.gpus[point.device], self.stages.method
            key = digest(key, gpu.card.bus_id, gpu.columns(), method.timed, method.sampling, method.timeout_s)
            if advance(key, self.stages.measure):
                self._reused_measurements.add(key)
        return evaluation.row


def _take_outcome(row: Row, whole: Row) -> None:
    """The sample's counts and estimate stay, so that rivals are compared on equal terms, unless they misled."""
    if whole["status"] != "ok":
        for name in (*EMULATED, *MODELLED, *MEASURED, "loss", "worst_loss"):
            row.pop(name, None)
        taken: tuple[str, ...] = (*OUTCOME, *EMULATED)
    elif abs(whole["model_time_us"] - row["model_time_us"]) > JITTER * row["model_time_us"]:
        taken = (*EMULATED, *MODELLED)
    else:
        taken = ("nmse", "sampled")
    kept = {"nmse"} if "time_us" in row else set()  # the card's own
    row |= {name: whole[name] for name in taken if name in whole and name not in kept}
