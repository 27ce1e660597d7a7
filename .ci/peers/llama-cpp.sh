#!/bin/sh
# A real llama.cpp for the CPU, from conda-forge, for `workbench ab` to run.
set -eu
[ -e "$1/bin/llama-bench" ] && exit 0
rm -rf "$1"
micromamba create --yes --quiet --prefix "$(realpath -m "$1")" --override-channels -c conda-forge 'llama.cpp=*=cpu*'
