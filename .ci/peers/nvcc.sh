#!/bin/sh
# NVIDIA's compiler from its own wheels, to compile what `workbench export` writes for CUDA: $1/nvidia/cu13/bin/nvcc
set -eu
[ -x "$1/nvidia/cu13/bin/nvcc" ] && exit
python -m pip install --quiet --no-deps --upgrade --target "$1" \
    'nvidia-cuda-nvcc==13.0.*' 'nvidia-nvvm==13.0.*' 'nvidia-cuda-crt==13.0.*' 'nvidia-cuda-runtime==13.0.*' \
    'nvidia-cuda-cccl==13.0.*'
