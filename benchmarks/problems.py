"""What a sweep pays before its first point: inputs and reference at a real shape, and opening a model."""

import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np

from workbench import formats, ops

TOKENS, MERGES = 128_256, 280_147  # Llama 3's vocabulary


def prepare_seconds(problem: ops.Problem) -> float:
    start = time.process_time()
    problem.inputs()
    problem.reference()
    return time.process_time() - start


def open_seconds(path: Path) -> float:
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_token_list([f"token{index}" for index in range(TOKENS)])
    writer.add_token_merges([f"left{index} right" for index in range(MERGES)])
    writer.add_tensor("output.weight", np.zeros((32, 32), np.float16))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    start = time.process_time()
    ops.model_products(path)
    return time.process_time() - start


def main() -> None:
    seconds = {name: prepare_seconds(ops.MulMat(name, 4096, 8, 14336)) for name in formats.ALL}
    slowest = max(seconds, key=seconds.__getitem__)
    print(
        f"inputs and reference at 4096 x 8 x 14336, CPU time: median {np.median([*seconds.values()]):.2f} s, "
        f"most {seconds[slowest]:.2f} s ({slowest}); target 0.5 s"
    )
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"peak memory after all {len(seconds)} types: {peak_mib:.0f} MiB; target 1024 MiB")
    with TemporaryDirectory() as folder:
        print(f"opening a GGUF with Llama 3's vocabulary: {open_seconds(Path(folder) / 'a.gguf'):.2f} s; target 0.5 s")


if __name__ == "__main__":
    main()
