"""flash_attn beside PyTorch's attention and ggml's, on one NVIDIA GPU, in one run, with cold keys and values.

PyTorch gets every advantage: f16 queries and output, the causal mask as a flag wherever a back end takes it so, and the
fastest of its back ends that gives the right answer. Both sides replay a graph over rotating copies of K and V.
"""

import argparse
import statistics
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from h100_ggml import Ggml
from h100_mul_mat import GGML_NMSE, nmse

from workbench import registry, runtime
from workbench.errors import WorkbenchError
from workbench.ops import FlashAttn
from workbench.progress import track
from workbench.sweeps.verify import verify

LLAMA_3_8B = {"k": 128, "heads": 8, "group": 4}
CASES = [
    *(FlashAttn(m=m, n=n, **LLAMA_3_8B) for m, n in [(4096, 1), (32768, 1), (4096, 8), (4096, 512), (2048, 2048)]),
    *(FlashAttn(m=4096, n=n, k=size, heads=1024 // size, group=2) for size in (64, 256) for n in (1, 512)),
]
ROTATED_BYTES = 500e6
SAMPLES = 7


def graph_time_us(torch, calls):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for call in calls:
            call()
    times = []
    for _ in range(SAMPLES):
        start, stop = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        graph.replay()
        stop.record()
        stop.synchronize()
        times.append(start.elapsed_time(stop) * 1e3 / len(calls))
    return statistics.median(times)


def pytorch(torch, problem):
    """The fastest back end's time and name."""
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.nn.attention.bias import causal_lower_right

    q, k, v, mask = (torch.tensor(problem.inputs()[name]).cuda().half()[None] for name in ("q", "k", "v", "mask"))
    copies = [(k.clone(), v.clone()) for _ in range(int(ROTATED_BYTES // problem.weight_bytes) + 1)]
    if problem.n in (1, problem.m):
        masks = [{"is_causal": problem.n > 1}]
    else:
        masks = [{"attn_mask": causal_lower_right(problem.n, problem.m)}, {"attn_mask": mask[None]}]

    def attend(keys, values, how):
        return torch.nn.functional.scaled_dot_product_attention(q, keys, values, enable_gqa=True, **how)

    times = [(np.nan, "none")]
    for backend in (SDPBackend.FLASH_ATTENTION, SDPBackend.CUDNN_ATTENTION):
        for how in masks:
            try:
                with sdpa_kernel(backend), warnings.catch_warnings(action="ignore"):
                    output = attend(k, v, how)[0].transpose(0, 1).double().cpu().numpy()
                    if nmse(output, problem.reference()) <= GGML_NMSE:
                        calls = [lambda pair=pair, how=how: attend(*pair, how) for pair in copies]
                        times.append((graph_time_us(torch, calls), backend.name.lower()))
            except RuntimeError:  # this back end does not take the case
                continue
    return min(times[1:] or times)


def ours(session, point):
    operation = point.prepare()
    session.run(operation.launches)
    if reason := verify(point, operation.output).reason:
        raise WorkbenchError(f"{point} is wrong: {reason}")
    return session.time(operation.launches, operation.weights).time_us


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--csv", help="write the table to this file too")
    parser.add_argument("--ggml", type=Path, help="the folder of ggml's libraries")
    options = parser.parse_args()
    rows = []
    with runtime.Session() as session, ThreadPoolExecutor() as pool:
        points = [registry.get("flash_attn").point(problem, session.gpu.device) for problem in CASES]
        prepared = [pool.submit(point.prepare) for point in points]
        import torch

        for job in prepared:
            job.result()
        ggml = options.ggml and Ggml(options.ggml, session.gpu.device.l2_mib * 2**20)
        for point in track(points, "measuring", len(points)):
            time_us = ours(session, point)
            torch_us, backend = pytorch(torch, point.problem)
            times = {"time_us": time_us, "torch_us": torch_us, "torch_backend": backend, "speedup": torch_us / time_us}
            if ggml:
                ggml_us, output = ggml.time(point.problem)
                error = nmse(output, point.problem.reference())
                times |= {"ggml_us": ggml_us, "ggml_nmse": error, "over_ggml": ggml_us / time_us}
            rows.append(point.problem.columns() | {"form": point.form} | times)
            if options.csv:
                pd.DataFrame(rows).to_csv(options.csv, index=False, float_format="%.4g")
        print(f"{session.gpu.name}, PyTorch {torch.__version__}")
    print(pd.DataFrame(rows).to_string(index=False, float_format="%.2f"))


if __name__ == "__main__":
    try:
        main()
    except (WorkbenchError, ModuleNotFoundError) as error:
        sys.exit(str(error))
