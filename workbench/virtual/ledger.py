"""What a run did: a row for each kernel and launch shape, and the faults."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from workbench import devices, timing
from workbench.binary import names
from workbench.devices import Device
from workbench.launch import Launch
from workbench.progress import warn

Row = dict[str, Any]
COUNTED = ("instructions", "lds_cycles", "lds_conflict_cycles", "global_load_bytes", "global_store_bytes", "line_bytes")
ON_THE_HOST = "computed on the host, and timed at the card's peak rates"


class Finding(NamedTuple):
    """`place` tells one fault from another of the same kernel."""

    kind: str
    place: Hashable
    message: str


class Result(NamedTuple):
    """Of one launch, or of one call that does work or is at fault."""

    time_us: float = 0
    bound: str | None = None
    counts: tuple[int, ...] = ()
    findings: tuple[Finding, ...] = ()


@dataclass
class Entry:
    """`row` names the kernel and its shape; the rest are sums over its launches."""

    row: Row
    launches: int = 0
    time_us: float = 0
    counts: Counter[str] = field(default_factory=Counter)


@dataclass
class Fault:
    """The first of its kind at one place in a kernel, or in a call of the runtime."""

    kernel: str
    kind: str
    message: str
    count: int = 0

    def __str__(self) -> str:
        return f"{self.kind} in {self.kernel}{f' ({self.count} times)' * (self.count > 1)}: {self.message}"


class Ledger:
    """All of a program's processes write to one."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.calls = self.repeated = 0
        self.remarks: Counter[str] = Counter()
        self.gave_times = False
        self._entries: dict[Hashable, Entry] = {}
        self._faults: dict[Hashable, Fault] = {}

    @property
    def faults(self) -> list[Fault]:
        return list(self._faults.values())

    @property
    def launches(self) -> int:
        return sum(entry.launches for entry in self._entries.values() if entry.row["grid"])

    @property
    def time_us(self) -> float:
        return sum(entry.time_us for entry in self._entries.values())

    def rows(self) -> list[Row]:
        """Counts and `model_time_us` are means over a row's launches."""
        rows = []
        for entry in self._entries.values():
            means = {name: round(total / entry.launches) for name, total in entry.counts.items()}
            time: Row = {"model_time_us": entry.time_us / entry.launches, "model_total_us": entry.time_us}
            time["timing_model"] = timing.VERSION
            rows.append(entry.row | {"launches": entry.launches} | means | (time if entry.time_us else {}))
        return rows

    def remark(self, message: str) -> None:
        """Something that the program was refused. It is said at once, since the program may die of it."""
        if message not in self.remarks:
            warn(f"virtual card: {message}")
        self.remarks[message] += 1

    def add_launch(self, launch: Launch, result: Result) -> None:
        kernel = launch.kernel
        key = kernel.symbol, kernel.code.digest, launch.grid, launch.block, launch.lds_bytes
        self._add(self._entries.get(key) or self._entries.setdefault(key, self._entry_of(launch)), result)

    def add_call(self, name: str, result: Result, shape: str | None = None) -> None:
        """A product of this `shape`, or a call that is at fault."""
        row = self._row(name, shape, None) | {"reason": ON_THE_HOST}
        self._add(self._entries.setdefault((name, shape), Entry(row)), result)

    def _add(self, entry: Entry, result: Result) -> None:
        entry.launches, entry.time_us = entry.launches + 1, entry.time_us + result.time_us
        entry.counts.update(dict(zip(COUNTED, result.counts, strict=False)))
        row = entry.row
        row["bound"] = result.bound
        for kind, place, message in result.findings:
            # A template's instantiations share their faults, where those have a source line.
            key = names.family(row["kernel"]), kind, place
            self._faults.setdefault(key, Fault(row["kernel"], kind, message)).count += 1
            if row["status"] == "ok":
                row |= {
                    "status": "timeout" if kind == "instruction_budget" else "fault",
                    "reason": f"{kind}: {message}",
                }

    def _row(self, kernel: str, grid: str | None, block: str | None) -> Row:
        case = {"kernel": kernel, "target": self.device.target.name, "device": self.device.name}
        return case | {"grid": grid, "block": block, "status": "ok", "reason": ""}

    def _entry_of(self, launch: Launch) -> Entry:
        kernel, lds_bytes = launch.kernel, launch.total_lds_bytes
        fit = devices.occupancy(self.device.target, kernel.vgprs, lds_bytes, launch.threads, kernel.cu_mode)
        row = self._row(names.without_parameters(kernel.name), *map(_spelled, (launch.grid, launch.block)))
        compiled = ("compiler", "vgprs", "sgprs", "scratch_bytes", "spilled_vgprs", "code_bytes")
        row |= {name: getattr(kernel, name) for name in compiled} | {"lds_bytes": lds_bytes, "symbol": kernel.symbol}
        return Entry(row | {"occupancy": fit.waves_per_simd, "occupancy_limit": fit.limit})


def _spelled(sizes: tuple[int, ...]) -> str:
    return "x".join(map(str, sizes))
