#!/usr/bin/env bash
# Real HIP headers and device libraries, for compiling ggml: unpacked from Debian sid, never installed.
set -euo pipefail
mkdir -p "$1" && cd "$1"
[ -e done ] && exit

# A private apt state that reads sid from the system's own mirror, so that the system's lists stay as they are.
apt=$(mktemp -d) && trap 'rm -rf "$apt"' EXIT
mkdir "$apt/lists" "$apt/parts"
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | awk '$2 ~ /^[a-z]+$/ && $1 ~ /debian\/$/ { print $1; exit }')
echo "deb $mirror sid main" > "$apt/sources.list"
options=(-qq -o "Dir::Etc::SourceList=$apt/sources.list" -o "Dir::Etc::SourceParts=$apt/parts" -o "Dir::State::Lists=$apt/lists"
    -o "Dir::Cache=$apt" -o Acquire::Languages=none -o APT::Sandbox::User=root)
apt-get "${options[@]}" update
(cd "$apt" && apt-get "${options[@]}" download libamdhip64-dev libhipblas-dev libhipblas-common-dev rocm-device-libs-21 libclang-common-22-dev)
for package in "$apt"/*.deb; do dpkg-deb -x "$package" .; done
touch done
