#!/bin/sh
# $1/llvm-readelf: an independent reader of code objects' metadata.
set -eu
command -v llvm-readelf >/dev/null || { apt-get update -qq && apt-get install -y -qq --no-install-recommends llvm >/dev/null; }
mkdir -p "$1"
ln -sf "$(command -v llvm-readelf)" "$1/llvm-readelf"
