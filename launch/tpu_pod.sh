#!/usr/bin/env bash
# Run an ntsumm command on every worker of a Cloud TPU pod that has ntsumm and jax[tpu] installed.
#
#   launch/tpu_pod.sh [--dry-run] TPU [GCLOUD_OPTION...] -- NTSUMM_ARGUMENT...
#   launch/tpu_pod.sh my-pod --zone=us-east5-a -- train fast --data gs://bucket/corpus --run gs://bucket/run
#
# Workers share no disk, so --run must be a gs:// folder. After a preemption, the same command resumes.
# The command outlives a dropped connection. Each worker keeps its output under ~/.ntsumm-jobs.
# NTSUMM_COMMAND is the path of ntsumm on the workers, if neither their PATH nor ~/.local/bin has it.
set -euo pipefail

fail() { echo "tpu_pod.sh: $*" >&2; exit 2; }
usage="usage: tpu_pod.sh [--dry-run] TPU [GCLOUD_OPTION...] -- NTSUMM_ARGUMENT..."

dry_run=
if [[ ${1-} == --dry-run ]]; then dry_run=1; shift; fi
[[ ${1-} == [!-]* ]] || fail "$usage"
ssh=(gcloud compute tpus tpu-vm ssh)
while [[ $# -gt 0 && $1 != -- ]]; do ssh+=("$1"); shift; done
[[ $# -ge 2 ]] || fail "$usage"
shift

run='' previous=
for argument; do
    if [[ $previous == --run || $argument == --run=* ]]; then run=${argument#--run=}; fi
    previous=$argument
done
[[ $run == gs://?* ]] || fail "the workers share no disk; give --run gs://BUCKET/FOLDER"

# gcloud sends a command again when ssh drops. So only a job's first call starts ntsumm, apart from the
# connection, and every call follows its output and gives its status.
# shellcheck disable=SC2317  # The workers call it.
on_worker() {
    local job=$HOME/.ntsumm-jobs/$1
    shift
    export PATH=$PATH:$HOME/.local/bin NTSUMM_COORDINATOR=auto
    mkdir -p "$job" && exec 9>>"$job/running" || return
    if flock -n 9 && [[ ! -e $job/stderr ]]; then
        : >"$job/stderr"
        set -m
        (trap '' HUP; "$@" 9>&-; echo $? >"$job/status") </dev/null >"$job/stdout" 2>>"$job/stderr" &
        set +m
    fi
    exec 9>&- # From here only the job holds the lock.
    flock "$job/running" true &
    tail --pid=$! -s 0.2 -n +1 -F "$job/stderr" >&2
    cat "$job/stdout"
    [[ -s $job/status ]] || { echo "tpu_pod.sh: the job in $job was killed" >&2; return 1; }
    return "$(<"$job/status")"
}

# The worker's shell splits the command again, so it is quoted for that shell.
printf -v quoted ' %q' "$(date +%Y%m%d-%H%M%S)-$$-$RANDOM" "${NTSUMM_COMMAND:-ntsumm}" "$@"
ssh+=(--worker=all "--command=$(declare -f on_worker); on_worker$quoted")

[[ $dry_run ]] || exec "${ssh[@]}"
printf '%q ' "${ssh[@]}"
echo
