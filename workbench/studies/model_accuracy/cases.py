"""The published timings, and which of them the model's constants are fitted to."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from workbench import devices, formats, ops
from workbench.devices import Device
from workbench.ops import MulMat, Problem


class Run(NamedTuple):
    """Someone's run of `test-backend-ops perf`, which keeps the weights in cache if they fit."""

    source: str
    ggml: str  # the folder of .ci/peers/ggml.sh that is nearest in date
    note: str


RUNS = {
    "RX 9070 XT": Run("https://github.com/ggml-org/llama.cpp/pull/17437", "2025-12", "ROCm 7.1.0; the master column"),
    "Radeon 8060S": Run("https://github.com/ROCm/ROCm/issues/4748", "2025-05", "its float rows show a rocBLAS bug"),
    "RX 7900 XTX": Run("https://github.com/ggml-org/llama.cpp/pull/17879", "2025-12", "Windows; called unstable"),
    "RX 7800 XT": Run(
        "https://github.com/gencer-altan/tulpar.cpp/blob/ffc2ce8938e464079ae332960703ba2596fd1369/PERFORMANCE.md",
        "0.20",
        "ROCm 7.2.4; a fork's baseline column",
    ),
}
FITTED_CARD = "RX 9070 XT"
# Every other type, in the order of ggml's type numbers. This was settled before any estimate was made: leave it.
FITTED_TYPES = (
    "f32",
    "q4_0",
    "q5_0",
    "q8_0",
    "q3_K",
    "q5_K",
    "iq2_xxs",
    "iq3_xxs",
    "iq4_nl",
    "iq2_s",
    "iq1_m",
    "mxfp4",
)


@dataclass(frozen=True)
class Case:
    device: Device
    problem: Problem
    published_us: float

    @property
    def kernel(self) -> str:
        return "ggml:mmvf" if self.problem.type in formats.FLOATS else "ggml:mmvq"

    @property
    def fitted(self) -> bool:
        return self.device.name == FITTED_CARD and self.problem.type in FITTED_TYPES

    @property
    def key(self) -> str:
        problem = self.problem
        return f"{self.device.name} {problem.type} {problem.m}x{problem.n}x{problem.k}"


@cache
def cases() -> tuple[Case, ...]:
    """The rows that ggml of that date gave to mmvq or mmvf."""
    cards = {card.name: card for card in devices.CARDS}  # never a user's device file of the same name
    with Path(__file__).with_name("published.csv").open(newline="") as file:
        return tuple(
            Case(cards[row["device"]], _problem(row), float(row["published_us"])) for row in csv.DictReader(file)
        )


def _problem(row: dict[str, str]) -> Problem:
    m, n, k = (int(row[name]) for name in "mnk")
    if row["batching"]:
        return ops.parse_case(f"MUL_MAT(type_a={row['type']},type_b=f32,m={m},n={n},k={k},{row['batching']})")
    return MulMat(row["type"], m, n, k)
