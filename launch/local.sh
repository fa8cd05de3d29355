#!/usr/bin/env bash
# Run N processes of one ntsumm command on this machine. They meet on loopback.
#
#   launch/local.sh [--dry-run] N NTSUMM_ARGUMENT...
#   launch/local.sh 2 train fast --data corpus --run runs/fast
#
# Each process gets an equal share of the GPUs (of CUDA_VISIBLE_DEVICES, if that is set).
# SIGTERM or Ctrl-C has them save and exit. NTSUMM_PORT chooses the coordinator's port.
set -euo pipefail

fail() { echo "local.sh: $*" >&2; exit 2; }

dry_run=
if [[ ${1-} == --dry-run ]]; then dry_run=1; shift; fi
[[ $# -ge 2 && $1 =~ ^[1-9][0-9]*$ ]] || fail "usage: local.sh [--dry-run] N NTSUMM_ARGUMENT..."
count=$1
shift

gpus=()
if [[ ${JAX_PLATFORMS-} != cpu && ${CUDA_VISIBLE_DEVICES-} != -1 ]]; then
    # Without a driver, nvidia-smi prints its complaint where the list would be.
    visible=${CUDA_VISIBLE_DEVICES-$(nvidia-smi --query-gpu=index --format=csv,noheader 2>/dev/null)} || visible=
    IFS=', ' read -ra gpus <<<"${visible//$'\n'/,}"
fi
((${#gpus[@]} % count == 0)) || fail "$count processes cannot share ${#gpus[@]} GPUs equally"
share=$((${#gpus[@]} / count))

# A second signal would end a process before it has saved, so only the first is passed on.
pids=() stopping=
# shellcheck disable=SC2317  # The trap calls it.
stop() {
    woken=1
    [[ $stopping ]] || kill -TERM ${pids[@]+"${pids[@]}"} 2>/dev/null || true
    stopping=1
}
trap stop TERM INT HUP

set -m # Each process gets a group of its own, or a terminal's Ctrl-C would be a second signal.
for ((id = 0; id < count; id++)); do
    command=(env "NTSUMM_COORDINATOR=127.0.0.1:${NTSUMM_PORT:-$((20000 + $$ % 10000))}")
    command+=("NTSUMM_PROCESSES=$count" "NTSUMM_PROCESS_ID=$id")
    if ((share)); then
        own=${gpus[*]:id*share:share}
        command+=("CUDA_VISIBLE_DEVICES=${own// /,}")
    fi
    command+=(ntsumm "$@")
    if [[ $dry_run ]]; then
        printf '%q ' "${command[@]}"
        echo
    else
        "${command[@]}" </dev/null &
        pids+=($!)
        [[ ! $stopping ]] || kill -TERM $! 2>/dev/null || true
    fi
done
set +m +e

status=0
for pid in ${pids[@]+"${pids[@]}"}; do
    woken=1
    while [[ $woken ]]; do # A signal ends `wait` early.
        woken=
        wait "$pid"
        code=$?
    done
    # A failure outranks 143, which means stopped on request.
    if ((code != 0 && (status == 0 || status == 143))); then status=$code; fi
done
exit "$status"
