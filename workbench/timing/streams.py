"""Where the workgroups that were not traced would access memory.

A stream is some of the traced workgroup's memory instructions whose addresses move together from one workgroup to the
next. By how much they move is found by running other workgroups as far as their first access to each stream.
"""

from dataclasses import dataclass

import numpy as np

from workbench.emulator import Execution
from workbench.emulator.abi import SCRATCH_REGION, region_of
from workbench.emulator.trace import Trace
from workbench.timing.abi import LINE_BYTES, Flag, Unit

MOST_ANCHORS = 24
LATEST_ANCHOR = 4096  # instructions into the first wave
NEIGHBOURHOOD_BYTES = 1024
SPREAD_PROBES = 24
MOST_WORKGROUPS = 1 << 14  # whose accesses go through the caches
MOST_PROBES, MOST_PROBE_STEPS = 4096, 1_000_000
STEPS_PER_INSTRUCTION = 4  # at most
LEAST_REGULAR_SHARE = 0.9  # the rest may be edges that clamp their addresses
OWN_LINES = (1 << 26) + 1031  # between the lines of two workgroups that share none


@dataclass(frozen=True)
class Streams:
    of_instruction: np.ndarray
    regions: np.ndarray
    is_streaming: np.ndarray
    is_own: np.ndarray
    """Nothing is known of these streams, so each workgroup is given lines of its own."""
    grid: tuple[int, int, int]
    strides: np.ndarray | None
    """[axis, stream]: in bytes, where the addresses are linear in the workgroup's place."""
    table: np.ndarray | None
    """Or else [workgroup, stream], for the first workgroups that have any work."""
    working_share: float | None
    """Of the grid, if some workgroups were seen to end before they load anything."""

    @property
    def known(self) -> int:
        """The workgroups that `offsets` can tell apart."""
        return int(np.prod(self.grid)) if self.table is None else len(self.table)

    def offsets(self, workgroups: np.ndarray, resident: int) -> np.ndarray:
        """[workgroup, stream]: in lines. Scratch is reused after the `resident` workgroups that the card holds."""
        numbers = workgroups % self.known
        moved = self.table[numbers] if self.table is not None else _places(numbers, self.grid) @ self.strides
        owner = np.where(self.regions == SCRATCH_REGION, workgroups[:, None] % resident, workgroups[:, None])
        return np.where(self.is_own, owner * OWN_LINES, moved // LINE_BYTES)


def _places(numbers: np.ndarray, grid: tuple[int, int, int]) -> np.ndarray:
    return np.column_stack(np.unravel_index(numbers, grid, order="F"))


def streams_of(execution: Execution, trace: Trace, operations: np.ndarray) -> Streams:
    count, grid = len(operations), execution.launch.grid
    lowest, highest = np.full(count, np.iinfo(np.int64).max), np.zeros(count, np.int64)
    for track in trace.tracks:
        instructions = track.steps["instruction"].repeat(track.steps["lines"])
        np.minimum.at(lowest, instructions, track.addresses.view(np.int64))
        np.maximum.at(highest, instructions, track.addresses.view(np.int64))
    accessing, regions = np.flatnonzero(highest), region_of(lowest)
    anchors, origins, steps = _anchors(trace, lowest, highest)

    # An instruction moves with the nearest anchor in its buffer. A store may be to a neighbour of any input.
    apart = np.maximum(lowest[anchors] - lowest[accessing, None], lowest[accessing, None] - highest[anchors])
    is_far_store = (operations["flags"][accessing, None] & Flag.STORE != 0) & (apart > NEIGHBOURHOOD_BYTES)
    apart = np.where((regions[accessing, None] == regions[anchors]) & ~is_far_store, apart, np.inf)
    nearest = np.column_stack([apart, np.full(len(accessing), np.finfo(float).max)]).argmin(axis=1)
    is_streaming = operations["flags"][accessing] & Flag.STREAMING != 0
    kinds, index = np.unique(np.column_stack([nearest, regions[accessing], is_streaming]), axis=0, return_inverse=True)
    of_instruction = np.zeros(count, np.uint32)
    of_instruction[accessing] = index.reshape(-1)

    probe = _Probe(execution, anchors, steps, operations["unit"][anchors] == Unit.MEMORY)
    strides, table, working_share = probe.strides(), None, None
    if strides is None and (table := probe.table_by_axes()) is None:
        table, working_share = probe.table(origins), probe.working_share()
    anchor, region, streaming = kinds.T
    strides, table = (None if each is None else np.pad(each, ((0, 0), (0, 1)))[:, anchor] for each in (strides, table))
    return Streams(of_instruction, region, streaming != 0, anchor == len(anchors), grid, strides, table, working_share)


def _anchors(trace: Trace, lowest: np.ndarray, highest: np.ndarray) -> tuple[np.ndarray, np.ndarray, int]:
    """The first wave's first instruction in each part of memory, their first addresses, and the steps to the last."""
    steps, addresses = trace.tracks[0].steps[:LATEST_ANCHOR], trace.tracks[0].addresses
    starts, accesses = np.cumsum(steps["lines"], dtype=np.int64) - steps["lines"], np.flatnonzero(steps["lines"])
    firsts = np.sort(accesses[np.unique(steps["instruction"][accesses], return_index=True)[1]])
    chosen: list[int] = []
    spans: list[tuple[int, int]] = []
    for step, instruction in zip(firsts.tolist(), steps["instruction"][firsts].tolist(), strict=True):
        low, high = int(lowest[instruction]), int(highest[instruction])
        is_new = not any(first <= high and low <= last for first, last in spans)
        if is_new and region_of(low) != SCRATCH_REGION and len(chosen) < MOST_ANCHORS:
            chosen.append(step)
        spans.append((low - NEIGHBOURHOOD_BYTES, high + NEIGHBOURHOOD_BYTES))
    return steps["instruction"][chosen], addresses[starts[chosen]].view(np.int64), max(chosen, default=0) + 1


class _Probe:
    """Runs the start of other workgroups."""

    def __init__(self, execution: Execution, anchors: np.ndarray, steps: int, is_vector: np.ndarray) -> None:
        self.machine, self.anchors, self.steps, self.is_vector = execution.machine, anchors, steps, is_vector
        self.grid, self.total = execution.launch.grid, execution.launch.workgroups
        self.affordable = min(self.total, MOST_PROBES, MOST_PROBE_STEPS // steps)

    def __call__(self, workgroups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their anchors' addresses, and which of them end before they load anything."""
        found, ended = self.machine.first_addresses(workgroups, self.anchors, STEPS_PER_INSTRUCTION * self.steps)
        return found, ended & ~found[:, self.is_vector].any(axis=1) & self.is_vector.any()

    def spread(self, count: int) -> np.ndarray:
        """Evenly along each of the grid's axes, and in step with none: a Latin hypercube."""
        if count >= self.total:
            return np.arange(self.total)
        rng = np.random.default_rng(0)
        strata = np.column_stack([rng.permutation(count) for _ in self.grid])
        places = (strata + rng.random(strata.shape)) / count * self.grid
        return np.ravel_multi_index(tuple(places.astype(np.int64).T), self.grid, order="F")

    def strides(self) -> np.ndarray | None:
        grid = self.grid
        neighbours = [step for step, size in zip((1, grid[0], grid[0] * grid[1]), grid, strict=True) if size > 1]
        numbers = np.array([0, *neighbours, *self.spread(SPREAD_PROBES)])
        found, strides = self(numbers)[0], np.zeros((3, len(self.anchors)), np.int64)
        strides[np.array(grid) > 1] = found[1 : 1 + len(neighbours)] - found[0]
        is_regular = ((found == found[0] + _places(numbers, grid) @ strides) & (found != 0)).all(axis=1)
        return strides if is_regular.mean() >= LEAST_REGULAR_SHARE and is_regular[: 1 + len(neighbours)].all() else None

    def table_by_axes(self) -> np.ndarray | None:
        """Where each axis moves the addresses by itself, as one that picks an expert does, its edge tells the rest."""
        if sum(self.grid) > self.affordable:
            return None
        steps = 1, self.grid[0], self.grid[0] * self.grid[1]
        edges = [self(np.arange(size) * step)[0] for size, step in zip(self.grid, steps, strict=True)]

        def moves(numbers: np.ndarray) -> np.ndarray:
            return np.sum(
                [edge[at] - edge[0] for edge, at in zip(edges, _places(numbers, self.grid).T, strict=True)], 0
            )

        checked = self.spread(SPREAD_PROBES)
        if not all(edge.all() for edge in edges) or (self(checked)[0] != edges[0][0] + moves(checked)).any():
            return None
        return moves(np.arange(min(self.total, MOST_WORKGROUPS)))

    def table(self, origins: np.ndarray) -> np.ndarray:
        found, is_idle = self(np.arange(self.affordable))
        found = found[~is_idle] if not is_idle.all() else origins[None]
        return np.where(found != 0, found - origins, (np.arange(len(found))[:, None] + 1) * OWN_LINES * LINE_BYTES)

    def working_share(self) -> float | None:
        if not self(self.spread(SPREAD_PROBES))[1].any():
            return None
        return 1 - self(self.spread(self.affordable))[1].mean()
