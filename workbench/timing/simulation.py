"""One launch's time: its busiest WGP is replayed for a few rounds of workgroups, and that is scaled to the grid."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from workbench import devices
from workbench.devices.occupancy import SIMDS_PER_CU
from workbench.timing import abi, loops
from workbench.timing.abi import CAUSES, LEVELS, LINE_BYTES, Flag, Unit
from workbench.timing.caches import Traffic, traffic_of
from workbench.timing.card import KIB, Card
from workbench.timing.channels import crowding
from workbench.timing.streams import OWN_LINES
from workbench.timing.workload import Workload

MOST_STEPS = 700_000  # that a replay aims for, each line of memory counting as one
LEAST_ROUNDS, MOST_ROUNDS = 3, 8  # the first starts cold and the last drains, so a third is the first that is steady
DRIFTING_SHARE, LONG_STREAM = 0.1, 8  # of a workgroup's bytes; in L0s
CROWDED = 1.25  # the busiest channel's load over the mean, from which the channels are blamed rather than the L2
CUS_PER_WGP = 2
SIMDS_PER_WGP = CUS_PER_WGP * SIMDS_PER_CU


@dataclass(frozen=True)
class Simulation:
    time_us: float
    limits: dict[str, float]
    """In microseconds: see `Estimate.breakdown`."""
    stalls: np.ndarray
    """[instruction, cause]: the cycles that the whole grid's waves spend, by abi.CAUSES."""
    events: np.ndarray
    """As abi.EVENT: the first instructions of one SIMD, if they were asked for."""
    clock_mhz: float


@dataclass(frozen=True)
class _Plan:
    """The busiest WGP's workgroups, and how much of their work is replayed."""

    on_busiest: int
    places: int
    resident: int
    rounds: int
    replayed: int
    kept: float
    """The share of each wave's steps."""

    @classmethod
    def of(cls, work: Workload, card: Card) -> "_Plan":
        registers, lanes = work.vgprs * work.wave_size // 32, len(work.steps) * 32
        fitting = devices.occupancy(work.target, registers, work.lds_bytes, lanes, work.cu_mode).workgroups
        places = max(fitting, 1) * (CUS_PER_WGP if work.cu_mode else 1)
        on_busiest = ceil(round(work.working) / card.wgps)
        resident, length = min(places, on_busiest), sum(map(len, [*work.steps, *work.lines]))
        rounds = min(max(MOST_STEPS // (resident * length), LEAST_ROUNDS), MOST_ROUNDS)
        replayed = min(on_busiest, rounds * resident + on_busiest % resident)
        return cls(on_busiest, places, resident, rounds, replayed, MOST_STEPS / replayed / length)


@dataclass(frozen=True)
class _Replay:
    job: np.ndarray
    stalls: np.ndarray
    arrivals: np.ndarray
    starts: np.ndarray
    events: np.ndarray
    executions: np.ndarray
    """By instruction, in one of its workgroups."""


def simulate(work: Workload, card: Card, cold: bool, most_events: int = 0) -> Simulation:
    plan = _Plan.of(work, card)
    traffic = traffic_of(work, card, plan.resident * card.wgps, cold)
    replay = _replay(work, card, traffic, plan, most_events)
    each = _cycles_by_instruction(replay, plan)

    # The first workgroup on the busiest WGP is the traced one, which may be the grid's longest. The rest are average.
    life = each.sum(axis=1)
    mean_life = work.executions @ life / work.working
    first_life = mean_life if work.is_cut else _count(work.steps, len(each)) @ life
    lengthening = (first_life + (plan.on_busiest - 1) * mean_life) / (plan.on_busiest * (replay.executions @ life))
    replayed_us = _cycles_of_all_rounds(replay, plan) * lengthening / card.clock_mhz

    busy = _busy_us(work, card, replay, traffic)
    crowded = crowding(work, card, plan.resident * card.wgps, replay.arrivals)
    busy["channels" if crowded > CROWDED else "l2"] = busy["l2"] * crowded
    unevenness = plan.on_busiest / (work.working / card.wgps)
    own_units_us = max(busy["valu"], busy["lds"]) * max(1, unevenness * min(1, first_life / mean_life))
    running_us = max(replayed_us, own_units_us, _contended_us(busy, card))
    stalls = each * work.executions[:, None]
    launch_us = card.launch_us + _idle_cycles(work, card, plan.places) / card.clock_mhz
    limits = busy | _exposed_us(running_us, max(busy.values()), unevenness, stalls) | {"launch": launch_us}
    straggling_us = _straggling_cycles(work, card, traffic, plan) / card.clock_mhz
    limits["tail"] += straggling_us
    return Simulation(running_us + straggling_us + launch_us, limits, stalls, replay.events, card.clock_mhz)


def _contended_us(busy: dict[str, float], card: Card) -> float:
    """Units that are all nearly always busy get in each other's way, since their queues are short."""
    beyond = max(busy[name] for name in (*LEVELS, "channels"))
    return float(np.linalg.norm([busy["valu"], busy["lds"], busy["l0"] + busy["spills"], beyond], card.fitted.overlap))


def _cycles_by_instruction(replay: _Replay, plan: _Plan) -> np.ndarray:
    """[instruction, cause]: what one execution takes its wave. One that was not replayed takes the mean."""
    each = replay.stalls / (np.maximum(replay.executions, 1) * plan.replayed)[:, None]
    each[replay.executions == 0] = replay.stalls.sum(axis=0) / (replay.executions.sum() * plan.replayed)
    return each


def _cycles_of_all_rounds(replay: _Replay, plan: _Plan) -> float:
    """Workgroups that were not replayed start at the pace of the steady rounds."""
    if plan.on_busiest == plan.replayed:
        return float(replay.job["end"])
    steady = replay.starts[-(plan.rounds - 1) * plan.resident :].reshape(-1, plan.resident).mean(axis=1)
    return float(replay.job["end"] + (plan.on_busiest - plan.replayed) * np.diff(steady).mean() / plan.resident)


def _straggling_cycles(work: Workload, card: Card, traffic: Traffic, plan: _Plan) -> float:
    """Memory serves the WGPs unevenly, so later rounds start out of step, and the last workgroup ends almost alone.

    Nothing then hides its waits for memory, however much bandwidth is left.
    """
    if (out_of_step := min(work.working / (plan.resident * card.wgps) - 1, 1)) <= 0:
        return 0.0
    alone = replace(plan, resident=1, replayed=1)
    waits = _cycles_by_instruction(_replay(work, card, traffic, alone, 0), alone)[:, CAUSES.index("memory")]
    return card.fitted.straggle * out_of_step * work.executions @ waits / work.working / len(work.steps)


def _exposed_us(running_us: float, busiest_us: float, unevenness: float, stalls: np.ndarray) -> dict[str, float]:
    """What the launch takes beyond its busiest unit, split by what the waves wait for."""
    tail = max(min(running_us * (1 - 1 / unevenness), running_us - busiest_us), 0.0)
    waits = dict(zip(CAUSES, stalls.sum(axis=0), strict=True))
    at_barriers = waits["barrier"] / max(sum(waits.values()) - waits["issue"] - waits["valu"], 1)
    exposed = running_us - busiest_us - tail
    return {"latency": exposed * (1 - at_barriers), "barriers": exposed * at_barriers, "tail": tail}


def _replay(work: Workload, card: Card, traffic: Traffic, plan: _Plan, most_events: int) -> _Replay:
    operations, workgroups, resident = work.operations, plan.replayed, plan.resident
    is_barrier = operations["flags"] & Flag.SIGNALS != 0
    masks = loops.kept_steps([each["instruction"] for each in work.steps], is_barrier, plan.kept)
    steps = [each[mask] for each, mask in zip(work.steps, masks, strict=True)]
    lines = [each[mask.repeat(of["lines"])] for each, of, mask in zip(traffic.lines, work.steps, masks, strict=True)]
    executions, traced = _count(steps, len(operations)), _count(work.steps, len(operations))
    # Shortened loops leave the other instructions a larger part of the time, but not of the card's bandwidth.
    weights = np.minimum(traced / np.maximum(executions, 1) * executions.sum() / traced.sum(), 1)
    for each, of in zip(lines, steps, strict=True):
        each["fresh"] *= weights[of["instruction"]].repeat(of["lines"])
    tracks = np.array(
        [(a.ctypes.data, a.ctypes.data + a.nbytes, b.ctypes.data) for a, b in zip(steps, lines, strict=True)], abi.TRACK
    )
    arrays = {
        "operations": operations,
        "tracks": tracks,
        "offsets": _offsets(work, card, traffic, plan),
        "shares": np.ascontiguousarray(traffic.shares),
        "debts": np.zeros(traffic.shares.shape, np.float32),
        "arrivals": np.zeros(len(traffic.shares), np.float32),
        "stalls": np.zeros((len(operations), len(CAUSES))),
        "starts": np.zeros(workgroups, np.uint32),
        "events": np.zeros(most_events, abi.EVENT),
    }
    code_bytes = len(np.unique(operations["address"][executions > 0] // LINE_BYTES)) * LINE_BYTES
    job = np.zeros((), abi.JOB)
    figures: dict[str, object] = {name: array.ctypes.data for name, array in arrays.items()}
    figures |= {"waves": len(steps), "workgroups": workgroups, "resident": resident, "streams": len(traffic.shares)}
    figures |= {"cu_mode": work.cu_mode, "fetches": code_bytes > card.hardware.code_cache_kib * KIB}
    figures |= {"most_events": most_events, "chip": card.chip(plan.on_busiest / work.working, len(steps), work.cu_mode)}
    for name, value in figures.items():
        job[name] = value
    abi.replay(job)
    events = arrays["events"][: job["event_count"]]
    return _Replay(job, arrays["stalls"], arrays["arrivals"], arrays["starts"], events, executions)


def _offsets(work: Workload, card: Card, traffic: Traffic, plan: _Plan) -> np.ndarray:
    """[workgroup, stream]: for those that one WGP runs. They go round the WGPs, but soon in no fixed order.

    Workgroups that wait for the same lines stay in step. Those that each have much of their own to wait for drift
    apart, and a long stream's line has then left the L0 before the next of them asks for it.
    """
    replayed = np.arange(plan.replayed)
    numbers = replayed * card.wgps + np.random.default_rng(0).integers(card.wgps, size=plan.replayed)
    offsets, sizes = work.streams.offsets(numbers, 1 << 30), traffic.workgroup_bytes
    is_own = np.array([2 * len(set(each)) > plan.resident for each in offsets[: plan.resident].T.tolist()], bool)
    if sizes[is_own].sum() > DRIFTING_SHARE * sizes.sum():
        is_lost = ~is_own & (sizes > LONG_STREAM * card.hardware.l0_kib * KIB)
        offsets = offsets + np.outer(replayed * OWN_LINES, is_lost)
    return np.ascontiguousarray(offsets)


def _count(tracks: list[np.ndarray], instructions: int) -> np.ndarray:
    return np.sum([np.bincount(steps["instruction"], minlength=instructions) for steps in tracks], axis=0)


def _busy_us(work: Workload, card: Card, replay: _Replay, traffic: Traffic) -> dict[str, float]:
    """How long each unit of a WGP with an even share works. Where no count gives that, the replay's is scaled."""
    job, operations, per_us = replay.job, work.operations, card.wgps * card.clock_mhz

    def cycles(chosen: np.ndarray, each: np.ndarray | int) -> float:
        return float(work.executions @ (chosen * each)) / SIMDS_PER_WGP / per_us

    def scaled(name: str, chosen: np.ndarray) -> float:
        replayed = max(replay.executions[chosen].sum() * job["workgroups"], 1)
        return float(job[name] * work.executions[chosen].sum() / replayed) / CUS_PER_WGP / per_us

    units, is_scratch = operations["unit"], operations["flags"] & Flag.SCRATCH != 0
    transcendental = cycles(operations["flags"] & Flag.TRANSCENDENTAL != 0, card.hardware.transcendental_cycles)
    vector, scalar = (cycles(units == unit, operations["cycles"]) for unit in (Unit.VECTOR, Unit.SCALAR))
    registers = operations["cycles"] + operations["dwords"] * (operations["flags"] & Flag.RETURNS != 0)
    vector += cycles(units == Unit.MEMORY, registers) * card.fitted.register_port_cycles
    vector += cycles(units == Unit.VECTOR, operations["flags"] & Flag.MATRIX == 0) * card.fitted.vector_loss_cycles
    replayed_bytes = job["lines"] * LINE_BYTES * work.executions.sum() / (replay.executions.sum() * job["workgroups"])
    moved = np.where(np.arange(len(LEVELS)) < 2, replayed_bytes, traffic.bytes)
    return {
        "valu": max(transcendental, vector, scalar),
        "lds": scaled("lds_cycles", units == Unit.LDS),
        "l0": scaled("l0_cycles", (units == Unit.MEMORY) & ~is_scratch),
        "spills": scaled("spill_cycles", is_scratch),
        **dict(zip(LEVELS, (moved / card.bytes_per_us).tolist(), strict=True)),
        "channels": 0.0,
    }


def _idle_cycles(work: Workload, card: Card, places: int) -> float:
    """Workgroups that find nothing to do are still dispatched, and hold a place while they read their arguments."""
    life = card.fitted.start_cycles + card.hardware.l0_latency
    return work.idle / card.wgps * max(card.dispatch_cycles(len(work.steps)), life / places)
