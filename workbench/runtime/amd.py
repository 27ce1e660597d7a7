"""Radeons, through hip-python."""

import os
from pathlib import Path
from typing import Any

from rocm.bindings import hip

from workbench.runtime.driver import Card, Clocks, Dispatch, Driver, Handle
from workbench.runtime.errors import GpuFault, NoGpu

PCI_DEVICES = Path("/sys/bus/pci/devices")


def call(function: Any, *arguments: object) -> Any:
    """The bindings return a status and then the results; this raises on the one and returns the other."""
    status, *results = function(*arguments)
    if status != hip.hipError_t.hipSuccess:
        raise GpuFault(f"{function.__name__}: {status.name}")
    return results[0] if results else None


def describe(ordinal: int) -> Card:
    properties = call(hip.hipGetDeviceProperties, ordinal)
    version = call(hip.hipRuntimeGetVersion)
    return Card(
        vendor="amd",
        ordinal=ordinal,
        name=properties.name,
        target=properties.gcnArchName.partition(":")[0],  # features follow, as in gfx1030:xnack-
        driver=f"HIP {version // 10_000_000}.{version // 100_000 % 100}.{version % 100_000}",
        bus_id=f"{properties.pciDomainID:04x}:{properties.pciBusID:02x}:{properties.pciDeviceID:02x}.0",
        multiprocessors=properties.multiProcessorCount,
        clock_mhz=properties.clockRate / 1000,
        memory_bytes=properties.totalGlobalMem,
        l2_bytes=properties.l2CacheSize,
        dram_gbps=2 * properties.memoryClockRate * properties.memoryBusWidth / 8e6,
        gfx_override=os.environ.get("HSA_OVERRIDE_GFX_VERSION") or None,
    )


def read_clocks(device: Path) -> Clocks:
    """amdgpu's hwmon files give the shader and memory clocks in hertz. WSL and some containers have none."""

    def megahertz(name: str) -> float | None:
        try:
            return int(next(device.glob(f"hwmon/hwmon*/{name}")).read_text()) / 1e6 or None
        except (StopIteration, OSError, ValueError):
            return None

    return Clocks(megahertz("freq1_input"), megahertz("freq2_input"))


class AmdDriver(Driver):
    def __init__(self, card: Card) -> None:
        call(hip.hipSetDevice, card.ordinal)
        self._sysfs = PCI_DEVICES / card.bus_id
        self._stream = call(hip.hipStreamCreate)

    @staticmethod
    def cards() -> list[Card]:
        try:
            status, count = hip.hipGetDeviceCount()
        except RuntimeError as error:
            if "libamdhip64.so: cannot open" not in str(error):
                raise NoGpu(f"HIP cannot be loaded ({error})") from None
            raise NoGpu("libamdhip64.so was not found (install ROCm, or set ROCM_PATH)") from None
        if not count:
            raise NoGpu(f"HIP sees no device ({status.name})")
        return [describe(ordinal) for ordinal in range(count)]

    @property
    def stream_address(self) -> int:
        return int(self._stream)

    def allocate(self, size: int) -> int:
        return int(call(hip.hipMalloc, size))

    def free(self, address: int) -> None:
        call(hip.hipFree, address)

    def write(self, address: int, host_address: int, size: int) -> None:
        call(hip.hipMemcpyHtoD, address, host_address, size)

    def read(self, host_address: int, address: int, size: int) -> None:
        call(hip.hipMemcpyDtoH, host_address, address, size)

    def copy(self, destination: int, source: int, size: int) -> None:
        call(hip.hipMemcpyDtoDAsync, destination, source, size, self._stream)

    def clear(self, address: int, size: int) -> None:
        call(hip.hipMemsetAsync, address, 0, size, self._stream)

    def load(self, image: bytes) -> Handle:
        return call(hip.hipModuleLoadData, image)

    def unload(self, module: Handle) -> None:
        call(hip.hipModuleUnload, module)

    def function(self, module: Handle, symbol: str) -> Handle:
        return call(hip.hipModuleGetFunction, module, symbol.encode())

    def launch(self, function: Handle, dispatch: Dispatch, arguments: int) -> None:
        shape = (*dispatch.grid, *dispatch.block, dispatch.lds_bytes)
        call(hip.hipModuleLaunchKernel, function, *shape, self._stream, arguments, None)

    def begin_capture(self) -> None:
        call(hip.hipStreamBeginCapture, self._stream, hip.hipStreamCaptureMode.hipStreamCaptureModeRelaxed)

    def end_capture(self) -> Handle:
        graph = call(hip.hipStreamEndCapture, self._stream)
        executable = call(hip.hipGraphInstantiateWithFlags, graph, 0)
        call(hip.hipGraphDestroy, graph)
        return executable

    def replay(self, graph: Handle) -> None:
        call(hip.hipGraphLaunch, graph, self._stream)

    def destroy(self, graph: Handle) -> None:
        call(hip.hipGraphExecDestroy, graph)

    def new_event(self) -> Handle:
        return call(hip.hipEventCreate)

    def record(self, event: Handle) -> None:
        call(hip.hipEventRecord, event, self._stream)

    def elapsed_ms(self, start: Handle, stop: Handle) -> float:
        return call(hip.hipEventElapsedTime, start, stop)

    def synchronize(self) -> None:
        call(hip.hipStreamSynchronize, self._stream)

    def clocks(self) -> Clocks:
        return read_clocks(self._sysfs)
