#!/usr/bin/env bash
# Run an ntsumm command on every worker of a Cloud TPU pod that has ntsumm and jax[tpu] installed.
#
#   launch/tpu_pod.sh [--dry-run] TPU [GCLOUD_OPTION...] -- NTSUMM_ARGUMENT...
#   launch/tpu_pod.sh my-pod --zone=us-east5-a -- train fast --data gs://bucket/corpus --run gs://bucket/run
#
# Workers share no disk, so --run must be a gs:// folder. After a preemption, the same command resumes.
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

# The worker's shell splits the command again, so it is quoted for that shell.
printf -v quoted ' %q' "${NTSUMM_COMMAND:-ntsumm}" "$@"
ssh+=(--worker=all "--command=PATH=\$PATH:\$HOME/.local/bin NTSUMM_COORDINATOR=auto exec$quoted")

[[ $dry_run ]] || exec "${ssh[@]}"
printf '%q ' "${ssh[@]}"
echo
