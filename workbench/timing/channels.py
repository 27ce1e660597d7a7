"""How evenly a launch's lines spread over the L2's channels.

Consecutive runs of a few hundred bytes go round the channels, and each channel has its own share of the bandwidth. So
workgroups that all walk down a narrow column of a matrix whose pitch is a power of two queue at one of them.
"""

from math import ceil

import numpy as np

from workbench.timing.abi import LINE_BYTES
from workbench.timing.card import Card
from workbench.timing.workload import Workload

SAMPLED_ROUNDS = 4


def crowding(work: Workload, card: Card, resident: int, arrivals: np.ndarray) -> float:
    """The busiest channel's load over the mean, among `resident` workgroups that run together.

    `arrivals` are the lines of each stream that reach the L2.
    """
    period, streams = card.l2_channels * card.hardware.channel_bytes // LINE_BYTES, len(arrivals)
    lines = np.concatenate(work.lines)
    own = _by_place(lines["stream"], lines["number"].view(np.int64), streams, period)
    own *= (arrivals / np.maximum(own.sum(axis=1), 1))[:, None]
    if not own.any():
        return 1.0
    resident, loads = min(resident, ceil(work.working)), []
    for first in np.linspace(0, max(min(work.working, work.streams.known) - resident, 0), SAMPLED_ROUNDS, dtype=int):
        offsets = work.streams.offsets(first + np.arange(resident), resident)
        moved = _by_place(np.arange(streams), offsets, streams, period)
        load = np.fft.irfft((np.fft.rfft(own) * np.fft.rfft(moved)).sum(axis=0), period)  # each at every offset
        by_channel = load.reshape(card.l2_channels, -1).sum(axis=1)
        loads.append(by_channel.max() / by_channel.mean())
    return float(np.mean(loads))


def _by_place(stream: np.ndarray, numbers: np.ndarray, streams: int, period: int) -> np.ndarray:
    """[stream, place]: how many of these lines are at each place in a turn round the channels."""
    counts = np.bincount((stream * period + numbers % period).ravel(), minlength=streams * period)
    return counts.reshape(streams, period).astype(float)
