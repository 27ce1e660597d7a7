#!/usr/bin/env bash
# AddressSanitizer's runtime, which the bundled clang lacks: GCC's serves its code too. Unpacked, never installed.
set -euo pipefail
mkdir -p "$1" && cd "$1"
[ -e libasan.so ] && exit

download() { apt-get -qq -o APT::Sandbox::User=root download libasan8; }
download 2>/dev/null || { apt-get -qq update && download; }
dpkg-deb -x libasan8_*.deb . && rm libasan8_*.deb
ln -s usr/lib/x86_64-linux-gnu/libasan.so.8 libasan.so
