#!/usr/bin/env bash
# Debian sid's libggml-hip.so, 1.3 GB, as $1/libggml-hip.so. It is unpacked, never installed or loaded.
set -euo pipefail
[ -s "$1/libggml-hip.so" ] && exit
mkdir -p "$1"
work=$(mktemp -d -p "$(realpath "$1")") && trap 'rm -rf "$work"' EXIT
mkdir "$work/lists" "$work/parts"

# The system's own mirror, through package lists of our own.
apt-get indextargets --no-release-info --format 'deb $(REPO_URI) sid main' | grep '/debian/ ' | sed -n 1p > "$work/sid.list"
apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sid.list" -o "Dir::Etc::SourceParts=$work/parts"
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o Acquire::Languages=none -o APT::Sandbox::User=root)
(cd "$work" && "${apt[@]}" update && "${apt[@]}" download libggml0-backend-hip && dpkg-deb -x ./*.deb files)
find "$work/files" -type f -name 'libggml-hip.so*' -exec mv {} "$1/libggml-hip.so" \;
