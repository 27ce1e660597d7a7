"""One launch on several cores.

Most kernels' workgroups never meet. So each core runs some on a machine of its own, with every check, and the
machines' records of memory are compared at the end. If two used the same bytes and one wrote them, or one met a fault
or an atomic, the stores are undone and the launch runs again on one core. What is reported never depends on a schedule.
"""

import ctypes
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event

import numpy as np

from workbench.emulator.abi import PAGE_BYTES
from workbench.emulator.machine import Machine

PILOT_STEPS = 50_000  # that the first workgroups take, before the length of the rest is judged by them
TRACED_STEPS = 1_200_000  # trace.cpp chooses among the workgroups that begin within fewer
FEWEST_SHARED_STEPS = 300_000  # about 5 ms, of which another machine takes one to set up
CHUNK_STEPS, MOST_CHUNKS_OF_A_CORE = 100_000, 32


class Entangled(Exception):
    """The launch has been undone, and must run on one core."""


def share_out(machine: Machine, order: np.ndarray, jobs: int) -> Generator[int, None, np.ndarray]:
    """Runs workgroups of `order` as `Machine.run` does, and returns those that are too few to share."""
    next_order = np.zeros(1, np.uint64)
    if not machine.start_saving(next_order):
        return order
    machines, done = [machine], 0
    try:
        while done < len(order) and machine.steps < PILOT_STEPS and machine.is_independent:
            yield from machine.run(order[done : 2 * done + 1], more=True)
            done = min(2 * done + 1, len(order))
        length = machine.steps // done + 1
        traced = max(done, TRACED_STEPS // length + 1)
        if not machine.gave_up and (not machine.is_independent or (len(order) - traced) * length < FEWEST_SHARED_STEPS):
            return order[done:]
        size = max(CHUNK_STEPS // length, len(order) // (jobs * MOST_CHUNKS_OF_A_CORE)) + 1
        chunks = deque(order[first : first + size] for first in range(traced, len(order), size))
        yield from _run_together(machines, order[done:traced], chunks, jobs, next_order)
        if not all(each.is_independent for each in machines) or not machine.absorb(machines[1:]):
            _undo(machines)
            raise Entangled
        return order[:0]
    finally:
        for each in machines:
            each.stop_saving()


def _run_together(
    machines: list[Machine], own: np.ndarray, chunks: deque[np.ndarray], jobs: int, next_order: np.ndarray
) -> Iterator[int]:
    """The first machine runs its `own` and then takes `chunks`, as do those that are added to `machines`."""
    first, is_over, ended = machines[0], Event(), deque[int]()

    def work(machine: Machine, batches: Iterator[np.ndarray]) -> Iterator[int]:
        for batch in batches:
            for count in machine.run(batch, more=True):
                if not machine.is_independent:
                    is_over.set()
                if is_over.is_set():
                    return
                yield count

    def taken() -> Iterator[np.ndarray]:
        with suppress(IndexError):
            while not is_over.is_set():
                yield chunks.popleft()

    def assist() -> None:
        if (machine := first.twin()).start_saving(next_order):
            machines.append(machine)
            for count in work(machine, taken()):
                ended.append(count)

    with ThreadPoolExecutor(jobs - 1) as pool:
        assistants = [pool.submit(assist) for _ in range(min(jobs - 1, len(chunks)))]
        try:
            yield from work(first, iter([own]))
            first.stop_tracing()
            for count in work(first, taken()):
                yield count + sum(ended.popleft() for _ in range(len(ended)))
            while wait(assistants, timeout=0.1).not_done:
                yield 0
        finally:
            is_over.set()
    for assistant in assistants:
        assistant.result()
    yield sum(ended)


def _undo(machines: list[Machine]) -> None:
    pages = [page for machine in machines for page in machine.saved_pages]
    for page in sorted(pages, key=lambda page: page["order"], reverse=True):
        ctypes.memmove(int(page["from"]), int(page["copy"]) or bytes(PAGE_BYTES), int(page["size"]))
