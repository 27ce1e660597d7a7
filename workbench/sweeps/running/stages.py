"""The stages that a point passes through, and this machine as the place where they run."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Event, Lock
from typing import Protocol

from workbench import runtime
from workbench.catalog import Kernel, Point
from workbench.devices import Device
from workbench.errors import InputError, MachineError, choose
from workbench.ops import Problem
from workbench.progress import warn
from workbench.results.rows import Row
from workbench.runtime.session import CACHE_MODES, TIMEOUT_S
from workbench.sweeps.evaluation import Evaluation, compile_point, emulate_point
from workbench.sweeps.measure import measure_point, work_of
from workbench.sweeps.running.keys import key_of
from workbench.sweeps.verify import compare_bits

BASELINES_KEPT = 4


@dataclass(frozen=True)
class Method:
    """How points are run."""

    whole: bool = False
    """Emulate every workgroup, not a sample."""
    timed: bool = True
    """Without it, a GPU only checks."""
    cache: str = "cold"
    baseline: Mapping[str, object] | None = None
    """The settings whose output every point's is compared with, bit for bit."""
    sampling: runtime.Sampling = field(default_factory=runtime.Sampling)
    timeout_s: float = TIMEOUT_S

    def __post_init__(self) -> None:
        vars(self)["cache"] = cache_mode(self.cache)


def cache_mode(name: str) -> str:
    return choose("cache mode", name, {mode: mode for mode in CACHE_MODES})


class Stages(Protocol):
    """This machine or a cluster. `emulate` and `measure` add to the evaluation's row."""

    method: Method
    gpus: Mapping[Device, runtime.Gpu]
    threads: int
    """How many points to have under way."""

    def compile(self, point: Point) -> tuple[Evaluation, str]:
        """With a key for all that can be known of the point without a GPU."""

    def emulate(self, evaluation: Evaluation, whole: bool = False) -> None:
        """`whole` runs every workgroup, whatever the method."""

    def measure(self, evaluation: Evaluation) -> None: ...

    def race(self, points: Sequence[Point], sampling: runtime.Sampling) -> list[runtime.Timing]:
        """Interleaved timings of points of one card that have passed their checks there."""

    def cancel(self) -> None: ...

    def close(self) -> None: ...


class Local:
    """Threads suffice: compilers are child processes and the emulator's core runs outside the interpreter.

    They also let the points of a problem share its inputs and its reference.
    """

    def __init__(self, method: Method, gpus: Sequence[runtime.Gpu] = (), threads: int | None = None) -> None:
        self.method = method
        self.gpus: Mapping[Device, runtime.Gpu] = {gpu.device: gpu for gpu in gpus}
        # One more than the cores, since a point also waits: for the interpreter, the disk, or a shared reference.
        self.threads = threads or len(os.sched_getaffinity(0)) + 1
        self._sessions = {gpu.device: runtime.Session(gpu.index, method.timeout_s) for gpu in gpus}
        self._cancelled = Event()
        self._baseline_lock, self._blas_lock = Lock(), Lock()
        self._baseline_of = lru_cache(BASELINES_KEPT)(self._run_baseline)
        self._blas_columns = lru_cache(None)(self._time_blas)

    def compile(self, point: Point) -> tuple[Evaluation, str]:
        evaluation, method = compile_point(point), self.method
        baseline = None
        if evaluation.ok and method.baseline is not None:
            same_case = point.problem, point.device, method.baseline, point.compiler, point.flags
            baseline = key_of(compile_point(point.declaration.point(*same_case)))
        return evaluation, key_of(evaluation, method.whole, method.cache, baseline)

    def emulate(self, evaluation: Evaluation, whole: bool = False) -> None:
        self._execute(evaluation, on_gpu=False, whole=whole)
        self._compare_with_baseline(evaluation, on_gpu=False)

    def measure(self, evaluation: Evaluation) -> None:
        self._execute(evaluation, on_gpu=True)
        self._compare_with_baseline(evaluation, on_gpu=True)
        if evaluation.ok and self.method.timed:
            with self._blas_lock:
                evaluation.row |= self._blas_columns(evaluation.point.problem, evaluation.point.device)

    def race(self, points: Sequence[Point], sampling: runtime.Sampling) -> list[runtime.Timing]:
        rivals = [work_of(point.prepare()) for point in points]
        return self._sessions[points[0].device].race(rivals, self.method.cache, sampling)

    def cancel(self) -> None:
        self._cancelled.set()
        for session in self._sessions.values():
            session.cancel()

    def close(self) -> None:
        for session in self._sessions.values():
            session.close()

    def _execute(self, evaluation: Evaluation, on_gpu: bool, whole: bool = False) -> None:
        method = self.method
        if on_gpu:
            sampling = method.sampling if method.timed else None
            measure_point(evaluation, self._sessions[evaluation.point.device], method.cache, sampling)
        else:
            whole = whole or method.whole or method.baseline is not None
            emulate_point(evaluation, whole=whole, cache=method.cache, cancelled=self._cancelled)

    def _compare_with_baseline(self, evaluation: Evaluation, on_gpu: bool) -> None:
        point = evaluation.point
        if self.method.baseline is None or evaluation.row["status"] not in ("ok", "wrong"):
            return
        with self._baseline_lock:
            case = point.declaration, point.problem, point.device, point.compiler, point.flags
            baseline = self._baseline_of(*case, on_gpu)
        assert evaluation.operation and baseline.operation
        evaluation.row |= compare_bits(evaluation.operation.output, baseline.operation.output)

    def _run_baseline(
        self, kernel: Kernel, problem: Problem, device: Device, compiler: str, flags: tuple[str, ...], on_gpu: bool
    ) -> Evaluation:
        baseline = compile_point(kernel.point(problem, device, self.method.baseline, compiler, flags))
        if baseline.ok:
            self._execute(baseline, on_gpu)
        if not baseline.ok:
            raise InputError(f"the baseline {baseline.point} is {baseline.row['status']}: {baseline.row['reason']}")
        return baseline

    def _time_blas(self, problem: Problem, device: Device) -> Row:
        try:
            time_us = runtime.blas_time_us(self._sessions[device], problem, self.method.cache)
        except (runtime.GpuFault, MachineError) as fault:  # hipBLAS aborts on a chip that it has no kernels for
            warn(f"there is no BLAS baseline for {problem}: {fault}")
            return {}
        return {"blas_time_us": time_us} if time_us else {}
