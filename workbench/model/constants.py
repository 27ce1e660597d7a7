"""The model's constants. None belongs to a kernel, a type or a card."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Constants:
    valu_efficiency: float = 0.9
    l0_cycles_per_line: float = 1.0
    overlap: float = 6.0
    mall_bytes_per_dram_byte: float = 3.0
    l2_bytes_per_cu_cycle: float = 26.0
    dram_efficiency: float = 0.93
    launch_us: float = 2.5
    l0_latency: float = 73
    l2_latency: float = 221
    mall_latency: float = 423
    dram_latency: float = 650
    lds_latency: float = 40
    scalar_latency: float = 40
    barrier_latency: float = 30
    misaligned_lds_cycles: float = 4
