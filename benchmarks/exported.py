"""llama.cpp with `workbench export`'s patch, on a real card: speed and perplexity, with our kernels and without.

python benchmarks/exported.py BUILD/bin --csv speeds.csv
python benchmarks/exported.py BUILD/bin --presets '' --real model.gguf --text docs.txt
"""

import argparse
import json
import os
import re
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import numpy as np
import pandas as pd

from workbench import formats
from workbench.ops.model_presets import Preset, presets
from workbench.progress import track

DISTINCT_ROWS = 64
ROUNDS = 2
WORKLOADS = ("-p", "0", "-n", "128"), ("-p", "512", "-n", "0"), ("-p", "256", "-n", "0", "-ub", "2,4,8,16,32,64")


def type_in_q4_k_m(name: str, layers: int) -> str:
    if name == "output.weight":
        return "q6_K"
    if not (found := re.match(r"blk\.(\d+)\.(attn_v|ffn_down)", name)):
        return "q4_K"
    layer, eighth = int(found[1]), layers // 8
    return "q6_K" if layer < eighth or layer >= 7 * layers // 8 or (layer - eighth) % 3 == 2 else "q4_K"


def write_model(path: Path, model: Preset) -> None:
    """Random weights in a preset's shapes, scaled so that activations keep their size."""
    writer, rng = gguf.GGUFWriter(path, "llama"), np.random.default_rng(0)
    writer.add_block_count(model.layers)
    writer.add_context_length(8192)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.feed_forward)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.kv_heads)
    writer.add_key_length(model.head_size)
    writer.add_value_length(model.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(model.vocabulary)
    writer.add_tokenizer_model("none")
    if model.experts:
        writer.add_expert_count(model.experts)
        writer.add_expert_used_count(model.experts_used)

    norms = ["output_norm", *(f"blk.{layer}.{part}_norm" for layer in range(model.layers) for part in ("attn", "ffn"))]
    for name in norms:
        writer.add_tensor(f"{name}.weight", np.ones(model.width, np.float32))
    matrices = {name: shape for name, _, shape in model.matrices()} | {
        "token_embd.weight": (model.vocabulary, model.width)
    }
    made: dict[object, np.ndarray] = {}
    for name, shape in matrices.items():
        if "ffn_gate_inp" in name:
            writer.add_tensor(name, rng.standard_normal(shape, np.float32) * model.width**-0.5)
            continue
        format = formats.get(type_in_q4_k_m(name, model.layers))
        if (key := (format.name, shape)) not in made:
            gain = 4 if name == "token_embd.weight" else shape[-1] ** -0.5  # tokens stay apart, and so do their experts
            rows = format.quantize(rng.standard_normal((DISTINCT_ROWS, shape[-1]), np.float32) * gain)
            made[key] = rows[rng.integers(DISTINCT_ROWS, size=shape[:-1])]
        writer.add_tensor(name, made[key], raw_dtype=gguf.GGMLQuantizationType(format.ggml_id))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def run(program: Path, ours: bool, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
    environment = os.environ | {"GGML_WORKBENCH": str(int(ours))}
    done = subprocess.run([program, *arguments], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"{program.name} failed:\n{done.stderr[-2000:]}")
    return done


def speeds(programs: Path, model: Path, rounds: int) -> pd.DataFrame:
    """The two sides take turns, and each keeps the median of all its samples."""
    turns = [(workload, ours) for _ in range(rounds) for workload in WORKLOADS for ours in (False, True)]
    samples = []
    for workload, ours in track(turns, model.stem, len(turns)):
        done = run(programs / "llama-bench", ours, "-m", model, "-r", "3", "-o", "json", *workload)
        for test in json.loads(done.stdout):
            n = 1 if test["n_gen"] else min(test["n_prompt"], test["n_ubatch"])
            samples += [
                (model.stem, test["gpu_info"], n, "ours" if ours else "ggml", each) for each in test["samples_ts"]
            ]
    frame = pd.DataFrame(samples, columns=["model", "device", "n", "side", "tokens_per_s"])
    table = frame.pivot_table("tokens_per_s", ["model", "device", "n"], "side", "median").reset_index()
    return table.assign(speedup=table.ours / table.ggml)


def perplexity(programs: Path, model: Path, text: Path, ours: bool, batch: int) -> str:
    done = run(programs / "llama-perplexity", ours, "-m", model, "-f", text, "--chunks", "8", "-ub", str(batch))
    return re.findall(r"Final estimate: PPL = (.*)", done.stdout + done.stderr)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", type=Path, help="the folder with llama-bench and llama-perplexity")
    parser.add_argument("--presets", default="llama-3-8b", help="models to time, with Q4_K_M's types")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--real", type=Path, help="a real model, for its perplexity on --text")
    parser.add_argument("--text", type=Path)
    parser.add_argument("--csv", type=Path)
    options = parser.parse_args()

    tables = []
    for name in filter(None, options.presets.split(",")):
        with TemporaryDirectory() as folder:
            write_model(model := Path(folder, f"{name}.gguf"), presets()[name])
            tables.append(speeds(options.programs, model, options.rounds))
        print(tables[-1].to_string(index=False, float_format="%.2f"), flush=True)
        if options.csv:
            pd.concat(tables).to_csv(options.csv, index=False, float_format="%.5g")
    for batch in (1, 8, 512) if options.real else ():
        theirs, ours = (perplexity(options.programs, options.real, options.text, side, batch) for side in (False, True))
        print(f"perplexity at n={batch}: ggml {theirs}, ours {ours}")


if __name__ == "__main__":
    main()
