#!/bin/sh
# $1/_solver.so: compressed bundles as a real ROCm build writes them, for four generations. It is read, never loaded.
set -eu
[ -s "$1/_solver.so" ] && exit
mkdir -p "$1"
scratch=$(mktemp -d) && trap 'rm -r "$scratch"' EXIT
python -m pip download --quiet --no-deps --only-binary :all: --python-version 3.11 --dest "$scratch" \
    jax-rocm7-plugin==0.10.2
python -m zipfile --extract "$scratch"/*.whl "$scratch/wheel"
mv "$scratch"/wheel/*/_solver.so "$1"
