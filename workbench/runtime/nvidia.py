"""NVIDIA cards, through cuda-bindings; their clocks through NVML."""

import ctypes
from typing import Any

import pynvml
from cuda.bindings import driver as cuda

from workbench.errors import MachineError
from workbench.launch.tensor_map import MAP_BYTES, VALUE_BYTES, Boxes
from workbench.runtime.driver import Card, Clocks, Dispatch, Driver, Handle
from workbench.runtime.errors import NoGpu, driver_error

FIRST_WITH_DEPENDENT_LAUNCH = 90
# NVML's clock event reasons. The software power cap is not among them: it is the steady state of any large product.
SLOWDOWNS = {0x20: "too hot", 0x40: "too hot", 0x80: "power brake", 0x08: "hardware slowdown"}
MAP_TYPES = {
    "raw": cuda.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_UINT64,
    "f16": cuda.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_FLOAT16,
    "bf16": cuda.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_BFLOAT16,
    "tf32": cuda.CUtensorMapDataType.CU_TENSOR_MAP_DATA_TYPE_TFLOAT32,
}
# How a box is swizzled, and how much L2 fetches at a time.
RAW_LANDING = (
    cuda.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_NONE,
    cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
)
FLOAT_LANDING = (
    cuda.CUtensorMapSwizzle.CU_TENSOR_MAP_SWIZZLE_128B,
    cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_256B,
)


def call(function: Any, *arguments: object) -> Any:
    """The bindings return a status and then the results; this raises on the one and returns the other."""
    status, *results = function(*arguments)
    if status != cuda.CUresult.CUDA_SUCCESS:
        raise driver_error(function.__name__, status.name)
    return results[0] if results else None


def describe(ordinal: int) -> Card:
    device = call(cuda.cuDeviceGet, ordinal)

    def attribute(name: str) -> int:
        return call(cuda.cuDeviceGetAttribute, getattr(cuda.CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}"), device)

    return Card(
        vendor="nvidia",
        ordinal=ordinal,
        name=call(cuda.cuDeviceGetName, 256, device).partition(b"\0")[0].decode(),
        target=f"sm_{attribute('COMPUTE_CAPABILITY_MAJOR')}{attribute('COMPUTE_CAPABILITY_MINOR')}",
        driver=f"NVIDIA {pynvml.nvmlSystemGetDriverVersion()}",
        bus_id=f"{attribute('PCI_DOMAIN_ID'):04x}:{attribute('PCI_BUS_ID'):02x}:{attribute('PCI_DEVICE_ID'):02x}.0",
        multiprocessors=attribute("MULTIPROCESSOR_COUNT"),
        clock_mhz=attribute("CLOCK_RATE") / 1000,
        memory_bytes=call(cuda.cuDeviceTotalMem, device),
        l2_bytes=attribute("L2_CACHE_SIZE"),
        dram_gbps=2 * attribute("MEMORY_CLOCK_RATE") * attribute("GLOBAL_MEMORY_BUS_WIDTH") / 8e6,
    )


class NvidiaDriver(Driver):
    def __init__(self, card: Card) -> None:
        call(cuda.cuInit, 0)
        pynvml.nvmlInit()
        # cuBLAS works in the primary context, so share it.
        call(cuda.cuCtxSetCurrent, call(cuda.cuDevicePrimaryCtxRetain, call(cuda.cuDeviceGet, card.ordinal)))
        self._stream = call(cuda.cuStreamCreate, 0)
        self._can_overlap = int(card.target.removeprefix("sm_")) >= FIRST_WITH_DEPENDENT_LAUNCH
        self._library = ctypes.CDLL("libcuda.so.1")
        self._bus_id = card.bus_id
        self._overlap = cuda.CUlaunchAttribute()
        self._overlap.id = cuda.CUlaunchAttributeID.CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION
        self._overlap.value.programmaticStreamSerializationAllowed = 1
        self._allowed_shared_bytes: dict[int, int] = {}

    @staticmethod
    def cards() -> list[Card]:
        try:
            call(cuda.cuInit, 0)
            pynvml.nvmlInit()
        except MachineError as error:
            raise NoGpu(f"CUDA sees no device ({error})") from None
        except (RuntimeError, pynvml.NVMLError):
            raise NoGpu("its driver was not found") from None
        return [describe(ordinal) for ordinal in range(call(cuda.cuDeviceGetCount))]

    @property
    def stream_address(self) -> int:
        return int(self._stream)

    def allocate(self, size: int) -> int:
        return int(call(cuda.cuMemAlloc, size))

    def free(self, address: int) -> None:
        call(cuda.cuMemFree, address)

    def write(self, address: int, host_address: int, size: int) -> None:
        call(cuda.cuMemcpyHtoD, address, host_address, size)

    def read(self, host_address: int, address: int, size: int) -> None:
        call(cuda.cuMemcpyDtoH, host_address, address, size)

    def copy(self, destination: int, source: int, size: int) -> None:
        call(cuda.cuMemcpyDtoDAsync, destination, source, size, self._stream)

    def clear(self, address: int, size: int) -> None:
        call(cuda.cuMemsetD8Async, address, 0, size, self._stream)

    def load(self, image: bytes) -> Handle:
        return call(cuda.cuModuleLoadData, image)

    def unload(self, module: Handle) -> None:
        call(cuda.cuModuleUnload, module)
        self._allowed_shared_bytes.clear()  # a later function may get the same handle

    def function(self, module: Handle, symbol: str) -> Handle:
        return call(cuda.cuModuleGetFunction, module, symbol.encode())

    def launch(self, function: Handle, dispatch: Dispatch, arguments: int) -> None:
        if dispatch.lds_bytes > self._allowed_shared_bytes.get(int(function), 0):
            # Past 48 KiB, static and dynamic together, a function has to opt in.
            limit = cuda.CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            call(cuda.cuFuncSetAttribute, function, limit, dispatch.lds_bytes)
            self._allowed_shared_bytes[int(function)] = dispatch.lds_bytes
        config = cuda.CUlaunchConfig()
        config.gridDimX, config.gridDimY, config.gridDimZ = dispatch.grid
        config.blockDimX, config.blockDimY, config.blockDimZ = dispatch.block
        config.sharedMemBytes = dispatch.lds_bytes
        config.hStream = self._stream
        if dispatch.overlaps_previous and self._can_overlap:
            config.attrs, config.numAttrs = [self._overlap], 1
        call(cuda.cuLaunchKernelEx, config, function, arguments, 0)

    def tensor_map(self, address: int, boxes: Boxes) -> bytes:
        """Not through the bindings, which do not align the map as the driver asks."""
        room = ctypes.create_string_buffer(2 * MAP_BYTES)
        encoded = ctypes.c_void_p(ctypes.addressof(room) + -ctypes.addressof(room) % MAP_BYTES)
        status = self._library.cuTensorMapEncodeTiled(
            encoded,
            int(MAP_TYPES[boxes.type]),
            len(boxes.sizes),
            ctypes.c_void_p(address),
            (ctypes.c_uint64 * 4)(*boxes.sizes),
            (ctypes.c_uint64 * 3)(*boxes.strides),
            (ctypes.c_uint32 * 4)(boxes.row_bytes // VALUE_BYTES[boxes.type], boxes.rows, 1, 1),
            (ctypes.c_uint32 * 4)(1, 1, 1, 1),
            int(cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE),
            *map(int, RAW_LANDING if boxes.type == "raw" else FLOAT_LANDING),
            int(cuda.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
        )
        if status:
            raise driver_error("cuTensorMapEncodeTiled", cuda.CUresult(status).name)
        return ctypes.string_at(encoded, MAP_BYTES)

    def begin_capture(self) -> None:
        call(cuda.cuStreamBeginCapture, self._stream, cuda.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_RELAXED)

    def end_capture(self) -> Handle:
        graph = call(cuda.cuStreamEndCapture, self._stream)
        executable = call(cuda.cuGraphInstantiate, graph, 0)
        call(cuda.cuGraphDestroy, graph)
        return executable

    def replay(self, graph: Handle) -> None:
        call(cuda.cuGraphLaunch, graph, self._stream)

    def destroy(self, graph: Handle) -> None:
        call(cuda.cuGraphExecDestroy, graph)

    def new_event(self) -> Handle:
        return call(cuda.cuEventCreate, 0)

    def record(self, event: Handle) -> None:
        call(cuda.cuEventRecord, event, self._stream)

    def elapsed_ms(self, start: Handle, stop: Handle) -> float:
        return call(cuda.cuEventElapsedTime, start, stop)

    def synchronize(self) -> None:
        call(cuda.cuStreamSynchronize, self._stream)

    def clocks(self) -> Clocks:
        try:
            device = pynvml.nvmlDeviceGetHandleByPciBusId(self._bus_id)
            reasons = pynvml.nvmlDeviceGetCurrentClocksEventReasons(device)
            return Clocks(
                pynvml.nvmlDeviceGetClockInfo(device, pynvml.NVML_CLOCK_SM),
                pynvml.nvmlDeviceGetClockInfo(device, pynvml.NVML_CLOCK_MEM),
                next((reason for bit, reason in SLOWDOWNS.items() if reasons & bit), None),
            )
        except pynvml.NVMLError:  # virtual GPUs keep their clocks to themselves
            return Clocks()
