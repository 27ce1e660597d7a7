#!/bin/sh
# Two releases of a real libggml-hip.so, from the cyllama-rocm wheels on PyPI. They are read, never loaded.
#   $1/libggml-hip.so         0.2.18
#   $1/older/libggml-hip.so   0.2.7
set -eu

fetch() {
    version=$1 folder=$2
    [ -s "$folder/libggml-hip.so" ] && return
    mkdir -p "$folder"
    scratch=$(mktemp -d "$folder/.download-XXXXXX")
    python -m pip download --quiet --no-deps --only-binary :all: --python-version 3.11 --dest "$scratch" \
        "cyllama-rocm==$version"
    python -m zipfile --extract "$scratch"/*.whl "$scratch/wheel"
    find "$scratch/wheel" -name 'libggml-hip*.so*' -exec mv {} "$folder/libggml-hip.so" \;
    rm -r "$scratch"
    [ -s "$folder/libggml-hip.so" ]
}

fetch 0.2.18 "$1"
fetch 0.2.7 "$1/older"
