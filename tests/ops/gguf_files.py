"""GGUF files for tests, written by the `gguf` package."""

import gguf
import numpy as np
import pytest

from workbench import formats

# GPT-2's matrices: their GGUF names, their names in the checkpoint, and the type that each gets here.
GPT2_MATRICES = {
    "attn_qkv": ("attn.c_attn", "q4_0"),
    "attn_output": ("attn.c_proj", "f16"),
    "ffn_up": ("mlp.c_fc", "q4_K"),
    "ffn_down": ("mlp.c_proj", "q6_K"),
}


def write_gguf(path, tensors, architecture="llama", prepare=lambda writer: None, **options):
    """`tensors` maps a name to an array, or to its blocks and their type."""
    writer = gguf.GGUFWriter(path, architecture, **options)
    prepare(writer)
    for name, tensor in tensors.items():
        if isinstance(tensor, tuple):
            blocks, format = tensor[0], formats.get(tensor[1])
            shape = (*blocks.shape[:-1], format.row_values(blocks.shape[-1]))
            # As int8, the writer takes the shape and the id on trust.
            writer.add_tensor(name, blocks.view(np.int8), raw_shape=shape, raw_dtype=format.ggml_id)
        else:
            writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def open_gpt2(folder):
    return pytest.importorskip("safetensors").safe_open(folder / "model.safetensors", "numpy")


def write_gpt2(folder, path, layers=12):
    """openai-community/gpt2 from `folder`, in a mix of types. The first layer's attn_output is ROCmFP4."""
    checkpoint = open_gpt2(folder)
    tensors = {
        "token_embd.weight": (formats.get("q8_0").quantize(checkpoint.get_tensor("wte.weight")), "q8_0"),
        "position_embd.weight": checkpoint.get_tensor("wpe.weight"),
        "output_norm.weight": checkpoint.get_tensor("ln_f.weight"),
    }
    for layer in range(layers):
        for name, (source, type) in GPT2_MATRICES.items():
            type = "q4_0_rocmfp4" if (layer, name) == (0, "attn_output") else type
            weights = checkpoint.get_tensor(f"h.{layer}.{source}.weight").T  # stored as [k, m]
            tensors[f"blk.{layer}.{name}.weight"] = formats.get(type).quantize(weights), type
            tensors[f"blk.{layer}.{name}.bias"] = checkpoint.get_tensor(f"h.{layer}.{source}.bias")
    return write_gguf(path, tensors, "gpt2")
