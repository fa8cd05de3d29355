#!/usr/bin/env bash
# Check and time ntsumm on this machine's GPU, with no data and no network, within 8 minutes.
#
#   launch/gpu_check.sh OUT_FOLDER [--tiny] [--torch-python PYTHON]
#
# OUT_FOLDER gets results.jsonl and profiles. PYTHON (default python3) needs ntsumm's dependencies.
# The last step, the baseline, needs PyTorch there too, or in --torch-python.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
export PYTHONPATH="$checkout${PYTHONPATH:+:$PYTHONPATH}"
# Several processes share the GPU while they compile, and leave their programs in one cache.
export XLA_PYTHON_CLIENT_PREALLOCATE=false
if [ -z "${JAX_COMPILATION_CACHE_DIR:-}" ]; then
    JAX_COMPILATION_CACHE_DIR=$(mktemp -d)
    export JAX_COMPILATION_CACHE_DIR
    trap 'rm -rf "$JAX_COMPILATION_CACHE_DIR"' EXIT
fi
# The command's own flags, and one that it leaves to the user. See "On an accelerator" in docs/performance.md.
export XLA_FLAGS="${XLA_FLAGS:---xla_gpu_enable_triton_gemm=false \
--xla_gpu_enable_command_buffer=+WHILE,+CONDITIONAL --xla_gpu_graph_min_graph_size=1}"
timeout 470 "${PYTHON:-python3}" -m benchmarks.accelerator "$@"
