"""A card as the simulation sees it."""

from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np

from workbench.devices import Device
from workbench.timing.abi import CHIP, LEVELS, LINE_BYTES
from workbench.timing.constants import FITTED, HARDWARE, Constants

KIB, MIB = 1 << 10, 1 << 20


@dataclass(frozen=True)
class Card:
    """A device's own figures come first, so a calibrated card uses its measured rates."""

    device: Device
    fitted: Constants = FITTED

    @property
    def hardware(self) -> SimpleNamespace:
        return HARDWARE[self.device.generation]

    @property
    def wgps(self) -> int:
        return max(self.device.compute_units // 2, 1)

    @property
    def clock_mhz(self) -> float:
        return self.device.sustained_mhz or self.fitted.sustained_share * self.device.clock_mhz

    @property
    def launch_us(self) -> float:
        return self.device.launch_us or self.hardware.launch_us

    @property
    def l1_count(self) -> int:
        return -(-self.wgps // self.hardware.wgps_per_l1)

    @property
    def l2_channels(self) -> int:
        """A power of two, since bits of the address choose one."""
        return 1 << max(int(self.device.l2_mib * KIB / self.hardware.l2_kib_per_channel).bit_length() - 1, 0)

    @property
    def capacities(self) -> np.ndarray:
        """The bytes of all L1s together, the L2 and the MALL."""
        return np.array(
            [self.l1_count * self.hardware.l1_kib * KIB, self.device.l2_mib * MIB, self.device.mall_mib * MIB]
        )

    @property
    def bytes_per_us(self) -> np.ndarray:
        """By level. One that the card lacks is no limit."""
        device, hardware = self.device, self.hardware
        l1 = self.l1_count * hardware.l1_bytes_per_cycle * self.clock_mhz
        l2 = device.l2_mib * hardware.l2_bytes_per_cycle_per_mib * self.clock_mhz / 1e3 * self.fitted.l2_efficiency
        mall = device.dram_gbps * hardware.mall_to_dram_bandwidth * self.fitted.mall_efficiency
        dram = device.dram_gbps * hardware.dram_read_share
        rates = [
            l1,
            1e3 * (device.l2_gbps or l2),
            1e3 * (device.mall_gbps or mall),
            1e3 * (device.dram_read_gbps or dram),
        ]
        return np.where([*self.capacities, 1], rates, np.inf)

    def dispatch_cycles(self, waves: int) -> int:
        """Between the starts of two workgroups on one WGP."""
        return min(self.wgps, self.hardware.wgps_per_engine) * max(waves, self.hardware.least_dispatch_cycles)

    def chip(self, share: float, waves: int, cu_mode: bool) -> np.ndarray:
        """As abi.CHIP, for a WGP that gets this share of the card's bandwidth."""
        hardware, chip = self.hardware, np.zeros((), CHIP)
        shares = np.array([min(share * self.l1_count, 1) / self.l1_count, share, share, share])
        figures = vars(self.fitted) | vars(hardware)
        if cu_mode:  # no request crosses to the other CU's banks, so they run at their documented rate
            figures |= {"lds_dword_cycles": 1, "lds_conflict_cycles": 1}
        figures |= {
            "cycles_per_line": LINE_BYTES * self.clock_mhz / (self.bytes_per_us * shares),
            "latency": [hardware.latency["l2" if level == "l1" and not hardware.l1_kib else level] for level in LEVELS],
            "dispatch_cycles": self.dispatch_cycles(waves),
            "l0_lines": hardware.l0_kib * KIB // LINE_BYTES,
            "scalar_cache_lines": hardware.scalar_cache_kib * KIB // LINE_BYTES,
            "code_lines": hardware.code_cache_kib * KIB // LINE_BYTES,
        }
        for name in CHIP.names or ():
            chip[name] = figures[name]
        return chip
