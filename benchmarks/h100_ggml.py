"""ggml's CUDA back end as a peer, through its public C interface. docs/speed.md says how to get the libraries."""

import ctypes
import os
import sys
import time
from contextlib import ExitStack
from ctypes import c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from math import ceil
from pathlib import Path
from statistics import median

import numpy as np

from workbench import formats
from workbench.ops import FlashAttn, MulMat, Problem
from workbench.runtime.stopwatch import CACHES_PER_ROTATION

FEWEST_NODES = 64  # of short products, so that the gaps between graphs do not count
MOST_NODES = 256
SAMPLE_US = 6000  # timed by the host's clock, so long enough to hide one launch and one wait
SAMPLES = 5
WARM_UPS = 3  # ggml captures a graph once it has seen it twice
NO_MMQ = "GGML_CUDA_FORCE_CUBLAS"
FIRST_N_WITHOUT_MMQ = 128  # below this, dequantizing first never wins
STREAMED = ("weights", "k", "v")
TYPE_IDS = {"float32": 0, "float16": 1, "int32": 26}


class InitParams(ctypes.Structure):
    _fields_ = (("mem_size", c_size_t), ("mem_buffer", c_void_p), ("no_alloc", c_bool))


# Result type, then argument types.
SIGNATURES = {
    "init": (c_void_p, InitParams),
    "new_tensor": (c_void_p, c_void_p, c_int, c_int, c_void_p),
    "get_data": (c_void_p, c_void_p),
    "mul_mat": (c_void_p, c_void_p, c_void_p, c_void_p),
    "mul_mat_id": (c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "flash_attn_ext": (c_void_p, *[c_void_p] * 5, c_float, c_float, c_float),
    "new_graph": (c_void_p, c_void_p),
    "build_forward_expand": (None, c_void_p, c_void_p),
    "backend_alloc_ctx_tensors": (c_void_p, c_void_p, c_void_p),
    "backend_tensor_alloc": (c_int, c_void_p, c_void_p, c_void_p),
    "backend_buffer_free": (None, c_void_p),
    "backend_tensor_set": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "backend_tensor_get": (None, c_void_p, c_void_p, c_size_t, c_size_t),
    "backend_tensor_copy": (None, c_void_p, c_void_p),
    "backend_graph_compute_async": (c_int, c_void_p, c_void_p),
    "backend_synchronize": (None, c_void_p),
}


class Ggml:
    def __init__(self, folder: Path, cache_bytes: float) -> None:
        os.environ["GGML_WORKBENCH"] = "0"  # the build may have our own kernels too
        self._base = ctypes.CDLL(str(folder / "libggml-base.so"), ctypes.RTLD_GLOBAL)
        for name, (result, *arguments) in SIGNATURES.items():
            function = getattr(self._base, f"ggml_{name}")
            function.restype, function.argtypes = result, arguments
        self._silence = ctypes.CFUNCTYPE(None, c_int, ctypes.c_char_p, c_void_p)(self._log)
        self._base.ggml_log_set(self._silence, None)
        cuda = ctypes.CDLL(str(folder / "libggml-cuda.so"))
        cuda.ggml_backend_cuda_init.restype = c_void_p
        self._backend = cuda.ggml_backend_cuda_init(0)
        self._rotation_bytes = CACHES_PER_ROTATION * cache_bytes
        self._weights_of: object = None
        self._weights: list[dict[str, int]] = []
        self._weight_resources = ExitStack()

    @staticmethod
    def _log(level: int, text: bytes, _: object) -> None:
        if level in (3, 4):  # warnings and errors
            sys.stderr.write(text.decode())

    def time(self, problem: Problem) -> tuple[float, np.ndarray]:
        """Microseconds with cold weights on the faster of ggml's two paths, and that path's output."""
        self._upload_weights(problem)
        results = [self._measure(problem)]
        if isinstance(problem, MulMat) and problem.type in formats.QUANTIZED and problem.n >= FIRST_N_WITHOUT_MMQ:
            os.environ[NO_MMQ] = "1"
            results.append(self._measure(problem))
            del os.environ[NO_MMQ]
        return min(results, key=lambda result: result[0])

    def _context(self) -> int:
        # Never freed: ggml knows a captured graph by its first node's address, which must not come round again.
        return self._base.ggml_init(InitParams(1 << 20, None, True))

    def _allocate(self, context: int, resources: ExitStack) -> int:
        buffer = self._base.ggml_backend_alloc_ctx_tensors(context, self._backend)
        resources.callback(self._base.ggml_backend_buffer_free, buffer)
        return buffer

    def _tensor(self, context: int, type: int, shape: tuple[int, ...]) -> int:
        return self._base.ggml_new_tensor(context, type, len(shape), (c_int64 * len(shape))(*reversed(shape)))

    def _upload_weights(self, problem: Problem) -> None:
        arrays = {name: array for name, array in problem.inputs().items() if name in STREAMED}
        if self._weights_of == (key := (problem.type, [array.shape for array in arrays.values()])):
            return
        self._weight_resources.close()
        ggml, context = self._base, self._context()
        copies = min(ceil(self._rotation_bytes / sum(array.nbytes for array in arrays.values())), MOST_NODES)
        shapes = {name: (*array.shape[:-1], problem.k) for name, array in arrays.items()}
        first, *others = self._weights = [
            {name: self._tensor(context, problem.format.ggml_id, shape) for name, shape in shapes.items()}
            for _ in range(copies)
        ]
        self._allocate(context, self._weight_resources)
        for name, array in arrays.items():
            ggml.ggml_backend_tensor_set(first[name], array.ctypes.data, 0, array.nbytes)
            for other in others:
                ggml.ggml_backend_tensor_copy(first[name], other[name])
        self._weights_of = key

    def _node(self, context: int, problem: Problem, tensors: dict[str, int]) -> int:
        if isinstance(problem, FlashAttn):
            operands = map(tensors.get, ("q", "k", "v", "mask"))
            return self._base.ggml_flash_attn_ext(context, *operands, problem.scale, 0, 0)
        operands = (tensors[name] for name in ("weights", "activations", "ids") if name in tensors)
        return getattr(self._base, f"ggml_{problem.op}")(context, *operands)

    def _measure(self, problem: Problem) -> tuple[float, np.ndarray]:
        ggml, output = self._base, problem.new_output()
        arrays = {name: array for name, array in problem.inputs().items() if name not in STREAMED}
        with ExitStack() as resources:
            context = self._context()
            given = {
                name: self._tensor(context, TYPE_IDS[each.dtype.name], each.shape) for name, each in arrays.items()
            }
            result = self._tensor(context, TYPE_IDS["float32"], output.shape)
            buffer = self._allocate(context, resources)
            for name, array in arrays.items():
                ggml.ggml_backend_tensor_set(given[name], array.ctypes.data, 0, array.nbytes)
            graph = ggml.ggml_new_graph(context)
            nodes = self._weights * ceil((FEWEST_NODES if problem.n < FIRST_N_WITHOUT_MMQ else 1) / len(self._weights))
            for weights in nodes:  # all write one output, as ours do
                node = self._node(context, problem, weights | given)
                ggml.ggml_backend_tensor_alloc(buffer, node, ggml.ggml_get_data(result))
                ggml.ggml_build_forward_expand(graph, node)

            estimate_us = min(self._replay(graph, 1) for _ in range(WARM_UPS))
            replays = ceil(SAMPLE_US / estimate_us)
            time_us = median(self._replay(graph, replays) for _ in range(SAMPLES)) / replays / len(nodes)
            ggml.ggml_backend_tensor_get(result, output.ctypes.data, 0, output.nbytes)
        return time_us, output

    def _replay(self, graph: int, times: int) -> float:
        start = time.perf_counter()
        for _ in range(times):
            if status := self._base.ggml_backend_graph_compute_async(self._backend, graph):
                raise RuntimeError(f"ggml's graph failed with status {status}")
        self._base.ggml_backend_synchronize(self._backend)
        return 1e6 * (time.perf_counter() - start)
