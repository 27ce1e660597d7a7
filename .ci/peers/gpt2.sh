#!/bin/sh
# The weights of openai-community/gpt2 (MIT), which the tests write to GGUF: $1/model.safetensors
set -eu

[ -s "$1/model.safetensors" ] || python -c '
import sys
from huggingface_hub import hf_hub_download
hf_hub_download("openai-community/gpt2", "model.safetensors", local_dir=sys.argv[1])
' "$1"
