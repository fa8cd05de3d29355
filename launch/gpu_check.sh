#!/usr/bin/env bash
# Check and time ntsumm on this machine's GPU, with no data and no network, within 8 minutes.
#
#   launch/gpu_check.sh OUT_FOLDER [--tiny] [--torch-python PYTHON]
#
# OUT_FOLDER gets results.jsonl and profiles. PYTHON (default python3) needs ntsumm's dependencies.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
export PYTHONPATH="$checkout${PYTHONPATH:+:$PYTHONPATH}"
# Each step is compiled once to be timed and once more to read its memory; the cache makes that one.
JAX_COMPILATION_CACHE_DIR=$(mktemp -d)
export JAX_COMPILATION_CACHE_DIR
trap 'rm -rf "$JAX_COMPILATION_CACHE_DIR"' EXIT
timeout 470 "${PYTHON:-python3}" -m benchmarks.accelerator "$@"
