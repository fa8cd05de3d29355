#!/usr/bin/env bash
# Submit an ntsumm command to Slurm, one task a node. The job requeues itself until the run has finished.
#
#   launch/slurm.sh [--dry-run] [SBATCH_OPTION...] -- NTSUMM_ARGUMENT...
#   launch/slurm.sh --nodes=4 --gpus-per-node=8 --time=4:00:00 -- train fast --data corpus --run runs/fast
#
# It asks for 4 CPUs a GPU, or 8 a node without GPUs, unless an option says how many.
# Training is told to save 300 seconds before the time limit; --signal=TERM@SECONDS changes that.
# NTSUMM_MAX_REQUEUES (100) bounds the requeues. NTSUMM_PORT chooses the coordinator's port.
set -euo pipefail

fail() { echo "slurm.sh: $*" >&2; exit 2; }

# Tasks exit with 143 while the first is still saving, and srun must not kill it for that.
# shellcheck disable=SC2016  # Each task expands these variables for itself.
tasks=(srun --kill-on-bad-exit=0 --wait=0 --export=ALL bash -c
    'NTSUMM_PROCESSES=$SLURM_NTASKS NTSUMM_PROCESS_ID=$SLURM_PROCID exec ntsumm "$@"' ntsumm)

if [[ ${1-} == --in-job ]]; then
    shift
    hosts=$(scontrol show hostnames "$SLURM_JOB_NODELIST")
    export NTSUMM_COORDINATOR=${hosts%%$'\n'*}:${NTSUMM_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
    # Some versions of srun do not inherit --cpus-per-task.
    if [[ ${SLURM_CPUS_PER_TASK-} ]]; then export SRUN_CPUS_PER_TASK=$SLURM_CPUS_PER_TASK; fi

    trap : TERM # Slurm signals the tasks itself. This shell has to last until they have saved.
    status=0
    "${tasks[@]}" "$@" || status=$?

    # 143 is a stop on SIGTERM. If the job is no longer RUNNING, Slurm has cancelled or requeued it already.
    if ((status == 143)) && [[ $(squeue --noheader --jobs="$SLURM_JOB_ID" --format=%T) == RUNNING ]]; then
        if ((${SLURM_RESTART_COUNT:-0} < ${NTSUMM_MAX_REQUEUES:-100})); then
            echo "slurm.sh: requeueing job $SLURM_JOB_ID" >&2
            scontrol requeue "$SLURM_JOB_ID"
        else
            echo "slurm.sh: NTSUMM_MAX_REQUEUES is reached; submit the same command to continue" >&2
        fi
    fi
    exit "$status"
fi

dry_run=
if [[ ${1-} == --dry-run ]]; then dry_run=1; shift; fi
submit=(sbatch --job-name=ntsumm --ntasks-per-node=1 --requeue --signal=TERM@300 --open-mode=append)
# Slurm's own default is one CPU a task. Its two ways to ask for more cannot be combined.
cpus=--cpus-per-task=8 chosen=${SBATCH_CPUS_PER_GPU-}
if [[ ${SBATCH_GPUS-}${SBATCH_GPUS_PER_NODE-}${SBATCH_GPUS_PER_TASK-} || ${SBATCH_GRES-} == *gpu* ]]; then
    cpus=--cpus-per-gpu=4
fi
[[ ! ${SBATCH_EXCLUSIVE+set} ]] || chosen=1
options=() previous=
while [[ $# -gt 0 && $1 != -- ]]; do
    case $1 in
        -c* | --cpus-per-* | --exclusive) chosen=1 ;;
        -G* | --gpus* | --gres=*gpu*) cpus=--cpus-per-gpu=4 ;;
        *gpu*) [[ $previous != --gres ]] || cpus=--cpus-per-gpu=4 ;;
    esac
    options+=("$1")
    previous=$1
    shift
done
[[ $chosen ]] || submit+=("$cpus")
[[ $# -ge 2 ]] || fail "usage: slurm.sh [--dry-run] [SBATCH_OPTION...] -- NTSUMM_ARGUMENT..."
[[ ${NTSUMM_MAX_REQUEUES:-0} =~ ^(0|[1-9][0-9]*)$ ]] || fail "NTSUMM_MAX_REQUEUES must be a whole number"
shift
submit+=(${options[@]+"${options[@]}"} "$0" --in-job "$@")

[[ $dry_run ]] || exec "${submit[@]}"
printf '%q ' "${submit[@]}"
printf '\n# The job runs: '
printf '%q ' "${tasks[@]}" "$@"
echo
