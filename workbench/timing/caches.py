"""Which level serves each stream's lines, found by passing the grid's accesses through the card's caches.

The workgroups go in the order in which they are dispatched, and those that are resident together go side by side. A
sample of the lines, one in every so many by address, goes through caches that are as many times smaller.
"""

from typing import NamedTuple

import numpy as np

from workbench.emulator.abi import SCRATCH_REGION
from workbench.timing.abi import LEVELS, LINE_BYTES, Flag, misses
from workbench.timing.card import KIB, Card
from workbench.timing.streams import MOST_WORKGROUPS
from workbench.timing.workload import Workload

SAMPLED_ACCESSES = 60_000
# Primes, so that no stride lines up with the sample. The last serves only where two rounds of workgroups need it.
SAMPLE_PERIODS = (1, 3, 7, 13, 31, 61, 127, 509)
L1, L2, MALL, DRAM = range(len(LEVELS))


class Traffic(NamedTuple):
    lines: list[np.ndarray]
    """The workload's, with `fresh` set."""
    shares: np.ndarray
    """[stream, level]: where its fresh lines come from."""
    workgroup_bytes: np.ndarray
    """By stream: those of one workgroup's fresh lines."""
    bytes: np.ndarray
    """By level: those of the whole grid's fresh lines that cross it."""


def traffic_of(work: Workload, card: Card, resident: int, cold: bool) -> Traffic:
    """`resident` workgroups are on the card at once. With `cold`, the weights are in no cache as the launch starts."""
    lines, progress, is_store = _side_by_side(work)
    # A line is sure to be near if no more than the workgroup's share of the L2 has been touched since.
    near_bytes = min(2 * card.hardware.l0_kib * KIB, card.capacities[L2] / resident / 2)
    order = np.argsort(progress, kind="stable")
    lines["fresh"][order] = misses(lines["number"][order], near_bytes / LINE_BYTES)
    by_wave = np.split(lines, np.cumsum([len(each) for each in work.lines])[:-1])

    fresh = lines["fresh"] != 0
    counts = _count_levels(work, card, resident, lines[fresh], progress[fresh], is_store[fresh])
    counts[counts.sum(axis=1) == 0, L1] = 1  # too few lines for the sample to hold one
    shares = counts / counts.sum(axis=1, keepdims=True)
    workgroup_bytes = np.bincount(lines["stream"][fresh], minlength=len(shares)) * LINE_BYTES
    stream_bytes = workgroup_bytes * work.working
    shares = shares[:, :-1] + shares[:, -1:] * _first_touches(work, card, shares[:, -1] * stream_bytes, cold)
    return Traffic(by_wave, shares.astype(np.float32), workgroup_bytes, (stream_bytes @ shares)[::-1].cumsum()[::-1])


def _side_by_side(work: Workload) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The lines of all waves, how far along its wave is at each, and whether it is stored to."""
    stores = work.operations["flags"] & Flag.STORE != 0
    progress = [(np.arange(len(steps), dtype=np.float32) / len(steps)).repeat(steps["lines"]) for steps in work.steps]
    is_store = [stores[steps["instruction"]].repeat(steps["lines"]) for steps in work.steps]
    return np.concatenate(work.lines), np.concatenate(progress), np.concatenate(is_store)


def _count_levels(
    work: Workload, card: Card, resident: int, lines: np.ndarray, progress: np.ndarray, is_store: np.ndarray
) -> np.ndarray:
    """[stream, level]: the sampled accesses that each serves. A last column has those that are the first to a line."""
    most = max(SAMPLED_ACCESSES * SAMPLE_PERIODS[-2] // max(len(lines), 1), 2 * resident)
    workgroups = min(round(work.working), work.streams.known, MOST_WORKGROUPS, most)
    enough = (period for period in SAMPLE_PERIODS if workgroups * len(lines) <= SAMPLED_ACCESSES * period)
    period = next(enough, SAMPLE_PERIODS[-1])
    offsets = work.streams.offsets(np.arange(workgroups), resident)
    workgroup, access = _sample(lines, offsets, period)
    rounds, places = np.divmod(np.arange(workgroups), resident)
    starts = rounds + places / resident * min(card.fitted.drift * work.working / resident / 2, 1)
    order = np.argsort(starts[workgroup] + progress[access], kind="stable")
    workgroup, access = workgroup[order], access[order]
    stream = lines["stream"][access]
    numbers = (lines["number"][access].view(np.int64) + offsets[workgroup, stream]) // period

    # Neighbouring workgroups go to different L1s. No L1 keeps a store, and the MALL keeps nothing that streams.
    keys = numbers * card.l1_count + workgroup % card.l1_count, numbers, numbers
    passes_by = is_store[access], np.zeros(len(access), bool), work.streams.is_streaming[stream]
    level = np.zeros(len(access), np.int64)
    for each, capacity in enumerate(card.capacities):
        arrives = level == each
        looks = arrives & ~passes_by[each] & (capacity > 0)
        arrives[looks] = misses(keys[each][looks], capacity / LINE_BYTES / period)
        level += arrives
    level[np.unique(numbers, return_index=True)[1]] = len(LEVELS)
    columns = len(LEVELS) + 1
    return (
        np.bincount(stream * columns + level, minlength=offsets.shape[1] * columns).reshape(-1, columns).astype(float)
    )


def _sample(lines: np.ndarray, offsets: np.ndarray, period: int) -> tuple[np.ndarray, np.ndarray]:
    """Each workgroup and access whose line is a multiple of `period`, without listing the others."""
    buckets = lines["stream"].astype(np.int64) * period + (lines["number"] % period).astype(np.int64)
    sizes = np.bincount(buckets, minlength=offsets.shape[1] * period)
    wanted = (np.arange(offsets.shape[1]) * period + -offsets % period).ravel()
    counts = sizes[wanted]
    within = np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)
    access = np.argsort(buckets, kind="stable")[(sizes.cumsum() - sizes)[wanted].repeat(counts) + within]
    return (np.arange(len(wanted)) // offsets.shape[1]).repeat(counts), access


def _first_touches(work: Workload, card: Card, first_bytes: np.ndarray, cold: bool) -> np.ndarray:
    """[stream, level]: where a line is that the sampled workgroups had not touched.

    Scaled to the grid, such bytes can be more than their buffer has: the rest were touched by a distant workgroup. A
    line that is truly new was last touched by the launch before, which a benchmark or a model's next token repeats.
    """
    streams = work.streams
    in_region = (streams.regions[:, None] == streams.regions) @ first_bytes
    sizes = np.where(streams.regions == SCRATCH_REGION, in_region, work.region_bytes)
    new_share = np.minimum(sizes / np.maximum(in_region, 1), 1)
    own, total = in_region * new_share, first_bytes @ new_share

    def levels(bytes_between: np.ndarray) -> np.ndarray:
        overflow = bytes_between[:, None] / np.maximum(card.capacities[L2:], 1) - 1
        kept = np.clip(1 - overflow / (card.fitted.l2_overflow, card.hardware.mall_overflow), 0, 1)
        kept[:, 1] = np.where(streams.is_streaming, kept[:, 0], kept.max(axis=1))
        return np.diff(np.pad(kept, ((0, 0), (2, 1)), constant_values=(0, 1)), axis=1)

    new = np.where((cold & work.is_weight)[:, None], np.eye(len(LEVELS))[DRAM], levels(np.full(len(own), total)))
    is_unknown = streams.is_own & (streams.regions != SCRATCH_REGION)  # workgroups that share lines are neighbours
    again = levels(np.where(is_unknown, 0, own + (total - own) * new_share))
    return new_share[:, None] * new + (1 - new_share[:, None]) * again
