"""The stand-in's behaviour. Its clock is made up from the emulator's counts, and moves only when work is queued."""

import ctypes
import inspect
import json
import os
import random
import resource
import sys
import time
from functools import cache
from itertools import count
from operator import and_
from pathlib import Path

import ml_dtypes
import numpy as np
from rocm.bindings import hip

from tests.runtime.stand_in import BLAS_US, LAUNCH_US, READ_GBPS
from workbench import emulator
from workbench.binary import CodeObject
from workbench.emulator import abi
from workbench.launch import Launch

INVALID_VALUE, NO_DEVICE, NO_BINARY = 1, 100, 209
ARCHITECTURE_NAME_AT = 1160  # in hipDeviceProp_t; the bindings cannot set text
LARGEST_WHOLE_GRID = 512  # a larger one is sampled: only calibration's probes are that large, and nothing reads them
CYCLES_PER_US, WAVES_AT_ONCE, NOISE = 100, 24, 0.002
BLAS_TYPES = {0: np.float32, 2: np.float16, 14: ml_dtypes.bfloat16}


def call(name, address):
    function = getattr(RADEON, name)
    words = (ctypes.c_uint64 * len(masks(function))).from_address(address)
    return function(*map(and_, words, masks(function))) or 0


@cache
def masks(function):
    """Only the low half of an int's register is defined."""
    return [2**32 - 1 if each.annotation is int else -1 for each in inspect.signature(function).parameters.values()]


def put(address, value, kind=ctypes.c_uint64):
    kind.from_address(address).value = value


def log(**event):
    with Path(os.environ["ROCM_PATH"], "log").open("a") as file:
        print(json.dumps(event), file=file)


class Radeon:
    def __init__(self):
        self.target = os.environ["HIP_STAND_IN_TARGET"]
        self.allocations = {}
        self.objects = {}
        self.handles = count(0x1000, 0x10)
        self.costs = {}
        self.capture = None
        self.now_us = 0.0
        self.noise = random.Random(0)

    def new(self, out, thing):
        put(out, handle := next(self.handles))
        self.objects[handle] = thing

    def memory(self, address):
        """From `address` to the end of its allocation, or None."""
        for start, data in self.allocations.items():
            if start <= address < start + len(data):
                return data[address - start :]
        return None

    def hipGetDeviceCount(self, out):
        put(out, int(bool(self.target)), ctypes.c_int)
        return 0 if self.target else NO_DEVICE

    def hipGetDevicePropertiesR0600(self, out):
        ctypes.memset(out, 0, 1472)
        for at, text in [(0, os.environ["HIP_STAND_IN_CARD"]), (ARCHITECTURE_NAME_AT, self.target)]:
            ctypes.memmove(out + at, text.encode(), len(text.encode()))
        properties = hip.hipDeviceProp_t.fromObj(out)
        properties.totalGlobalMem, properties.l2CacheSize = 4 << 30, 2 << 20
        properties.multiProcessorCount, properties.clockRate = 6, 2_700_000
        # Each installation is a card of its own, so that tests that run side by side do not wait for one another.
        properties.pciDomainID = Path(os.environ["ROCM_PATH"]).stat().st_ino & 0x7FFFFFFF

    def hipRuntimeGetVersion(self, out):
        put(out, 60443483, ctypes.c_int)

    def hipSetDevice(self):
        pass

    def hipMalloc(self, out, size):
        backing = np.empty(size + 256, np.uint8)
        data = backing[-backing.ctypes.data % 256 :][:size]
        self.allocations[data.ctypes.data] = data
        put(out, data.ctypes.data)

    def hipFree(self, address):
        del self.allocations[address]

    def hipMemcpyHtoD(self, to, source, size):
        log(upload=size, allocated=sum(map(len, self.allocations.values())))
        self.memory(to)[:size] = np.frombuffer(ctypes.string_at(source, size), np.uint8)

    def hipMemcpyDtoH(self, to, source, size):
        ctypes.memmove(to, self.memory(source)[:size].tobytes(), size)

    def hipMemcpyDtoDAsync(self, to, source, size):
        self.memory(to)[:size] = self.memory(source)[:size]

    def hipMemsetAsync(self, address, value: int, size):
        log(clear=len(self.memory(address)[:size]))
        self.now_us += size / READ_GBPS / 1e3

    def hipModuleLoadData(self, out, image):
        sections_at, sections = ctypes.c_uint64.from_address(image + 40), ctypes.c_uint16.from_address(image + 60)
        code = CodeObject(ctypes.string_at(image, sections_at.value + 64 * sections.value))
        # What is slow the first time is done now, since a launch is under a timeout.
        abi.load_core()
        code.instructions()
        return self.new(out, code) if code.target == self.target.partition(":")[0] else NO_BINARY

    def hipModuleGetFunction(self, out, module, name):
        self.new(out, self.objects[module].kernel(ctypes.string_at(name).decode()))

    def hipModuleLaunchKernel(
        self, function, x: int, y: int, z: int, bx: int, by: int, bz: int, lds_bytes: int, stream, pointers
    ):
        kernel = self.objects[function]
        slots = [slot for slot in kernel.arguments if not slot.kind.startswith("hidden_")]
        addresses = (ctypes.c_uint64 * len(slots)).from_address(pointers)
        values = [ctypes.string_at(address, slot.size) for address, slot in zip(addresses, slots, strict=True)]
        buffers = {
            i: int.from_bytes(values[i], "little") for i, slot in enumerate(slots) if slot.kind == "global_buffer"
        }
        scalars = tuple(value for i, value in enumerate(values) if i not in buffers)
        memory = {address: self.memory(address) for address in buffers.values()}
        key = kernel.code.digest, kernel.symbol, x, y, z, scalars, self.pattern(kernel, memory)
        if self.capture is None:
            args = [memory[buffers[i]] if i in buffers else value for i, value in enumerate(values)]
            self.costs[key] = self.emulate(Launch(kernel, (x, y, z), (bx, by, bz), args, lds_bytes))
        self.queue(self.costs[key], list(buffers.values()))

    @staticmethod
    def pattern(kernel, memory):
        """The one kernel here whose cost depends on its data."""
        return next(iter(memory.values())).tobytes() if kernel.symbol == "read_lds_columns" else None

    def emulate(self, launch):
        log(launch=launch.kernel.symbol)
        sample = 1 if launch.workgroups > LARGEST_WHOLE_GRID or launch.kernel.symbol == "read_lds_columns" else None
        run = emulator.run(launch, sample=sample)
        trouble = os.environ.get("HIP_STAND_IN_TROUBLE", "")  # for kernels that the emulator passes and a card does not
        kinds = {fault.kind for fault in run.faults}
        if "instruction_budget" in kinds or f"hang:{launch.threads}" in trouble.split():
            time.sleep(3600)
        if "out_of_bounds" in kinds or f"crash:{launch.threads}" in trouble.split():
            print("Memory access fault by GPU node-1. Reason: Page not present.", file=sys.stderr, flush=True)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            os.abort()
        counts = run.counts
        busy_us = max(counts.valu_cycles, counts.lds_cycles) / min(counts.waves, WAVES_AT_ONCE) / CYCLES_PER_US
        return LAUNCH_US + max(busy_us, counts.global_load_bytes / READ_GBPS / 1e3)

    def queue(self, cost_us, buffers):
        if self.capture is None:
            self.now_us += cost_us
        else:
            self.capture.append((cost_us, buffers))

    def hipStreamCreate(self, out):
        self.new(out, None)

    def hipStreamSynchronize(self):
        return INVALID_VALUE if self.capture is not None else 0

    def hipStreamBeginCapture(self):
        self.capture = []

    def hipStreamEndCapture(self, stream, out):
        self.new(out, self.capture)
        log(graph=[buffers for _, buffers in self.capture])
        self.capture = None

    def hipGraphInstantiateWithFlags(self, out, graph):
        self.new(out, sum(cost for cost, _ in self.objects[graph]))

    def hipGraphLaunch(self, graph):
        self.now_us += self.objects[graph] * self.noise.gauss(1, NOISE)

    def hipEventRecord(self, event):
        self.objects[event] = self.now_us

    def hipEventElapsedTime(self, out, start, stop):
        put(out, (self.objects[stop] - self.objects[start]) / 1000, ctypes.c_float)

    def hipGraphDestroy(self, handle):
        del self.objects[handle]

    hipGraphExecDestroy = hipModuleUnload = hipGraphDestroy
    hipEventCreate = hipblasCreate = hipStreamCreate
    hipblasSetStream = hipSetDevice

    def hipblasGemmEx(
        self, handle, op_a: int, op_b: int, m: int, n: int, k: int, alpha, a, a_type: int, lda: int,
        b, b_type: int, ldb: int, beta, c, c_type: int, ldc: int, compute: int, algorithm: int,
    ):  # fmt: skip
        def matrix(address, kind, rows, columns, leading, op=111):
            stored_rows, stored_columns = (columns, rows) if op == 112 else (rows, columns)
            values = self.memory(address).view(BLAS_TYPES[kind])[: leading * stored_columns]
            stored = values.reshape(stored_columns, leading).T[:stored_rows]
            return stored.T if op == 112 else stored

        if {op_a, op_b} - {111, 112} or (compute, algorithm) != (2, 160) or ctypes.c_float.from_address(beta).value:
            return 3
        if self.capture is None:
            product = matrix(a, a_type, m, k, lda, op_a).astype(float) @ matrix(b, b_type, k, n, ldb, op_b).astype(
                float
            )
            matrix(c, c_type, m, n, ldc)[...] = ctypes.c_float.from_address(alpha).value * product
        return self.queue(BLAS_US, [a, b, c])


RADEON = Radeon()
