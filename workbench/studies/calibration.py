"""What does this card really achieve? Its bandwidths, launch cost and LDS lane groups, as a device file."""

import json
from dataclasses import dataclass

import numpy as np

from workbench import runtime, toolchain
from workbench.binary import KernelCode
from workbench.devices.cards import FORMAT_VERSION, MARKS, OPTIONAL_FIGURES, REQUIRED_FIGURES
from workbench.launch import Launch
from workbench.paths import KERNELS
from workbench.progress import track, warn

MIB = 2**20
THREADS = 256
CHUNK_BYTES = 32768
STREAM_US = 1000  # at the data sheet's DRAM rate; against this, a launch's start and tail are small
CACHES_PER_DRAM_BUFFER = 6
LDS_ROUNDS = 256
LDS_WORKGROUPS_PER_CU = 8
CLEAR_CONFLICT = 1.3  # a two-way conflict would cost 2, if the LDS were the only limit

_LANES = np.arange(32, dtype=np.uint32)
# For each grouping, columns that are conflict-free under it and conflict two ways under the other.
LDS_COLUMNS = {"linear": (_LANES + _LANES // 16 * 4) % 8, "split": _LANES % 4 + _LANES // 16 * 4}


@dataclass(frozen=True)
class Calibration:
    gpu: runtime.Gpu
    measured: dict[str, float | str]
    compiler: str

    def figures(self) -> list[dict[str, object]]:
        """Every figure of the device file, with its mark, and the value that was in use before."""
        device = self.gpu.device
        before = {name: getattr(device, name) for name in REQUIRED_FIGURES + OPTIONAL_FIGURES}
        values = {name: value for name, value in before.items() if value is not None} | self.measured
        before["lds_load_b128"] = device.target.lds_load_b128
        marks = dict(device.marks) | dict.fromkeys(self.measured, "measured")
        return [
            {"figure": name, "value": value, "mark": marks[name], "before": before[name]}
            for name, value in values.items()
        ]

    def device_file(self) -> str:
        gpu = self.gpu
        override = f", HSA_OVERRIDE_GFX_VERSION={gpu.gfx_override!r}" if gpu.gfx_override else ""
        lines = [
            f"# From `workbench calibrate`, with {gpu.driver} and {self.compiler}{override}.",
            f"format = {FORMAT_VERSION}",
            "",
            "[[device]]",
            f"name = {json.dumps(gpu.name, ensure_ascii=False)}",
            f'target = "{gpu.device.target}"',
        ]
        for mark in MARKS:
            pairs = [f"{row['figure']} = {json.dumps(row['value'])}" for row in self.figures() if row["mark"] == mark]
            if pairs:
                lines.append(f"{mark} = {{ {', '.join(pairs)} }}")
        return "\n".join(lines) + "\n"


def calibrate(gpu: int = 0) -> Calibration:
    with runtime.Session(gpu) as session:
        device = session.gpu.device
        l2, mall = device.l2_mib * MIB, device.mall_mib * MIB
        probes = {
            "dram_read_gbps": lambda: read_gbps(session, max(CACHES_PER_DRAM_BUFFER * (l2 + mall), 16 * MIB)),
            "mall_gbps": lambda: read_gbps(session, mall / 2) if mall else None,
            # A quarter, since NVIDIA's large L2s hold a copy of the data in each of their halves.
            "l2_gbps": lambda: read_gbps(session, l2 / (2 if device.target.is_amd else 4)),
            "launch_us": lambda: launch_us(session),
            "lds_load_b128": lambda: lds_grouping(session),
        }
        measured = {name: probe() for name, probe in track(probes.items(), "calibrating", len(probes))}
        compiler = _probe(session, "do_nothing").compiler
        return Calibration(session.gpu, {name: value for name, value in measured.items() if value}, compiler)


def read_gbps(session: runtime.Session, buffer_bytes: float) -> float:
    chunks = int(buffer_bytes // CHUNK_BYTES) | 1  # odd, so that no compute unit keeps meeting the same chunks
    workgroups = max(chunks, int(session.gpu.device.dram_gbps * 1e3 * STREAM_US / CHUNK_BYTES))
    data = np.resize(np.random.default_rng(0).integers(0, 256, MIB + 1, np.uint8), chunks * CHUNK_BYTES)
    launch = Launch(_probe(session, "read_chunks"), workgroups, THREADS, [data, np.uint32(chunks), _sink()])
    return round(workgroups * CHUNK_BYTES / _microseconds(session, launch) / 1e3)


def launch_us(session: runtime.Session) -> float:
    return round(_microseconds(session, Launch(_probe(session, "do_nothing"), 1, 32, [])), 2)


def lds_grouping(session: runtime.Session) -> str | None:
    """Which lanes of a 16-byte load the LDS serves together: the grouping whose own pattern runs clearly faster."""
    kernel = _probe(session, "read_lds_columns")
    workgroups = LDS_WORKGROUPS_PER_CU * session.gpu.device.compute_units
    rivals = [
        runtime.Work([Launch(kernel, workgroups, THREADS, [columns, np.uint32(LDS_ROUNDS), _sink()])])
        for columns in LDS_COLUMNS.values()
    ]
    times = {name: timing.time_us for name, timing in zip(LDS_COLUMNS, session.race(rivals, "warm"), strict=True)}
    if max(times.values()) < CLEAR_CONFLICT * min(times.values()):
        took = " and ".join(f"{name} {time:.1f} µs" for name, time in times.items())
        warn(f"the LDS probes took {took}, which fits neither lane grouping; the device file leaves it out")
        return None
    return min(times, key=times.__getitem__)


def _microseconds(session: runtime.Session, launch: Launch) -> float:
    timing = session.time([launch], cache="warm")
    if timing.note:
        warn(f"{launch.kernel.name}: {timing.note}")
    return timing.time_us


def _probe(session: runtime.Session, name: str) -> KernelCode:
    return toolchain.compile(KERNELS / "calibrate.hip", session.gpu.device, {"CHUNK_BYTES": CHUNK_BYTES}).kernel(name)


def _sink() -> np.ndarray:
    return np.zeros(1, np.uint32)
