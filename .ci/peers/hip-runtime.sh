#!/bin/sh
# AMD's real HIP runtime and hipRTC, from conda-forge. They compile with no GPU.
set -eu
[ -e "$1/lib/libhiprtc.so" ] && exit 0
rm -rf "$1"
micromamba create --yes --quiet --prefix "$(realpath -m "$1")" --override-channels -c conda-forge hip-runtime-amd=6.3.3
