#!/usr/bin/env bash
# An environment with the package's dependencies and no extras, into which the tests install a wheel and a git URL.
set -euo pipefail
folder=$1
cmp -s requirements.lock "$folder/requirements.lock" && exit
python -m venv --clear "$folder"
"$folder/bin/pip" install --quiet --no-compile --constraint requirements.lock .
cp requirements.lock "$folder"
