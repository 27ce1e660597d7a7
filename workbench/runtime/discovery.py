"""Which GPUs this machine has."""

import os
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache

from workbench import devices
from workbench.devices import Device
from workbench.errors import InputError
from workbench.runtime.connection import Connection
from workbench.runtime.driver import Card
from workbench.runtime.errors import NoGpu

VENDORS = {"amd": "AMD", "nvidia": "NVIDIA"}
DRIVER_VARIABLES = ("HIP_", "HSA_", "ROCM_", "ROCR_", "GPU_", "CUDA_", "LD_")
CUS_PER_WGP = 2  # on RDNA, HIP's multiprocessor is a workgroup processor


@dataclass(frozen=True)
class Gpu:
    index: int
    name: str
    device: Device
    driver: str
    gfx_override: str | None
    """HSA_OVERRIDE_GFX_VERSION, which makes the chip pose as `device.target`."""
    card: Card = field(repr=False)

    def columns(self) -> dict[str, object]:
        return {"driver": self.driver, "gfx_override": self.gfx_override}


def gpus() -> list[Gpu]:
    """Every GPU that can run our kernels, Radeons first."""
    return list(_survey(_driver_settings())[0])


def gpu(index: int = 0) -> Gpu:
    found, reasons = _survey(_driver_settings())
    if not found:
        raise NoGpu(
            f"measuring needs a GPU, and none was found. {' '.join(reasons)} Everything else works without one."
        )
    if not isinstance(index, int) or not 0 <= index < len(found):
        listed = ", ".join(f"{each.index} ({each.name})" for each in found)
        raise NoGpu(f"there is no GPU {index!r}; this machine has {listed}")
    return found[index]


def _driver_settings() -> tuple[tuple[str, str], ...]:
    return tuple(item for item in os.environ.items() if item[0].startswith(DRIVER_VARIABLES))


@cache
def _survey(_settings: object) -> tuple[list[Gpu], list[str]]:
    """Starting the drivers takes a second, and their answer changes only with their settings."""
    with closing(Connection()) as connection:
        cards, absent = connection.call("cards")
    reasons = [f"{VENDORS[vendor]}: {reason}." for vendor, reason in absent.items()]
    found: list[Gpu] = []
    for card in cards:
        if device := _device(card):
            found.append(Gpu(len(found), device.name, device, card.driver, card.gfx_override, card))
        else:
            reasons.append(f"{card.name} is a {card.target}, which is not among the RDNA2 to RDNA4 targets.")
    return found, reasons


def _device(card: Card) -> Device | None:
    """The card from our list where its name is there, and otherwise what the driver says of it."""
    reported = {"clock_mhz": card.clock_mhz, "l2_mib": card.l2_bytes / 2**20}
    if target := devices.nvidia_target(card.target):
        reported |= {"compute_units": card.multiprocessors, "dram_gbps": round(card.dram_gbps), "mall_mib": 0}
        return Device(card.name, target, marks=dict.fromkeys(reported, "documented"), **reported)  # type: ignore[arg-type]
    if card.target not in devices.TARGETS:
        return None
    try:
        listed = devices.get(card.name)
    except InputError:
        # HIP does not report the Infinity Cache, and its memory clock is not the data rate: take a sibling's figures.
        sibling = devices.get(card.target)
        reported |= {"compute_units": card.multiprocessors * CUS_PER_WGP}
        marks = dict.fromkeys(sibling.marks, "assumed") | dict.fromkeys(reported, "documented")
        return replace(sibling, name=card.name or card.target, marks=marks, **reported)  # type: ignore[arg-type]
    return listed if listed.target.name == card.target else replace(listed, target=devices.TARGETS[card.target])
