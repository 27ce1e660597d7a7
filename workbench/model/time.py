"""The time model."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING

import numpy as np

from workbench import devices
from workbench.devices import Device
from workbench.errors import InputError
from workbench.model.constants import Constants
from workbench.model.work import Work

if TYPE_CHECKING:
    from workbench.emulator import Run

LINE_BYTES = 128
MIB = 1 << 20


@dataclass(frozen=True)
class Estimate:
    time_us: float
    bound: str
    breakdown: dict[str, float]
    """Microseconds that each limit would take alone. They overlap, so they do not add up to `time_us`."""


def estimate(
    runs: Sequence["Run"], device: Device, *, weights: Sequence[np.ndarray] = (), cache: str = "cold"
) -> Estimate:
    """The time of one operation's launches. With a `cold` cache, `weights` come from DRAM whatever their size."""
    return estimate_work([Work.of(run, weights) for run in runs], device, cache)


def estimate_work(
    launches: Sequence[Work], device: Device, cache: str = "cold", c: Constants = Constants()
) -> Estimate:
    if not device.target.is_amd:
        raise InputError(f"the time model is for Radeons, and {device} is none")
    total, breakdown = 0.0, Counter[str]()
    for work in launches:
        wgps = max(1, device.compute_units // 2)
        busiest = ceil(work.workgroups / wgps)
        per_cycle = busiest / work.workgroups / device.clock_mhz
        resident = devices.occupancy(device.target, work.vgprs, work.lds_bytes, work.threads).workgroups
        distinct = sum(each.distinct for each in work.traffic)
        fits = distinct <= device.mall_mib * MIB
        from_dram = sum(each.distinct for each in work.traffic if not fits or (each.is_weight and cache == "cold"))
        pipes = {
            "valu": work.valu_cycles / 4 * per_cycle / c.valu_efficiency,
            "lds": work.lds_cycles / 2 * per_cycle,
            "l0": max(work.line_bytes / LINE_BYTES, work.vmem_dwords) / 2 * per_cycle,
            "mall": distinct / (device.mall_gbps or device.dram_gbps * c.mall_bytes_per_dram_byte) / 1e3,
            "dram": from_dram / (device.dram_read_gbps or device.dram_gbps * c.dram_efficiency) / 1e3,
        }
        waits = work.first_touch_waits * c.mall_latency + (work.memory_waits - work.first_touch_waits) * c.l0_latency
        chain = work.valu_cycles + max(0, waits - work.memory_wait_cover_cycles) + work.lds_waits * c.lds_latency
        latency = ceil(busiest / max(1, resident)) * chain / max(1, work.waves) / device.clock_mhz
        launch = device.launch_us or c.launch_us
        total += launch + max(latency, sum(time**c.overlap for time in pipes.values()) ** (1 / c.overlap))
        breakdown.update({**pipes, "latency": latency, "launch": launch})
    return Estimate(total, max(breakdown, key=breakdown.__getitem__), dict(breakdown))
