#!/bin/sh
# Debian's clang and lld, to stand for a user's own LLVM installation.
set -eu
if [ ! -x /usr/lib/llvm-22/bin/clang ] || [ ! -x /usr/lib/llvm-22/bin/ld.lld ]; then
    apt-get -qq update
    apt-get -qq install --yes --no-install-recommends clang-22 lld-22
fi
mkdir -p "$1"
ln -sfn /usr/lib/llvm-22 "$1/llvm"
