"""The simulation's constants. None belongs to a kernel or a type."""

import json
import tomllib
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

from workbench.devices import GENERATIONS

FIT_FILE = Path(__file__).with_name("fit.json")


@dataclass(frozen=True)
class Constants:
    """Those fitted to published timings. The values here are where a fit starts; `FITTED` has where it ended."""

    sustained_share: float = 0.95
    """The clock that a card holds under load, over its data sheet's boost."""
    l2_efficiency: float = 1.0
    mall_efficiency: float = 0.8
    """Their bandwidths with nothing in the way, over a microbenchmark's."""
    l0_dword_cycles: float = 2.0
    """What an L0 takes for a register that a wave loads or stores;"""
    l0_bank_cycles: float = 1.5
    l0_tag_cycles: float = 1.5
    """or for each dword in its busiest data bank, or each line in its busiest tag bank, if that is longer."""
    register_port_cycles: float = 0.5
    """What the vector unit loses for each register that goes to or comes from the L0,"""
    vector_loss_cycles: float = 0.12
    """and on average for each instruction of its own but a WMMA."""
    lds_dword_cycles: float = 1.7
    """In WGP mode, what a CU's path to the LDS takes for a register that a wave loads or stores."""
    lds_conflict_cycles: float = 1.3
    """What it takes besides, for each cycle of a bank conflict."""
    fill_cycles: float = 2.0
    """What a CU takes to move a line between its L0 and the next level."""
    lines_in_flight: float = 256
    """The misses that an L0 keeps track of."""
    slack_cycles: float = 1000
    """For how long a WGP can draw more than its share of a shared level, having drawn less."""
    start_cycles: float = 200
    """From a workgroup's end to the first instruction of the next in its place."""
    drift: float = 0.25
    """The share of a workgroup's life by which those that are resident together move apart in each round."""
    straggle: float = 0.8
    """The share of a lone workgroup's waits for memory by which a grid's last workgroup ends after the others."""
    overlap: float = 4.0
    """The units' busy times add up as this norm of them: 1 would be their sum, and infinity the longest."""
    l2_overflow: float = 0.8
    """By how much of its capacity a loop has to overflow the L2 before nothing of it stays there."""


FIT = json.loads(FIT_FILE.read_text())
FITTED = Constants(**FIT["constants"])

_known = tomllib.loads(Path(__file__).with_name("hardware.toml").read_text())
HARDWARE = {generation: SimpleNamespace(**_known["all"] | _known[generation]) for generation in GENERATIONS}
DRAM_READ_SHARE = _known["all"]["dram_read_share"]
