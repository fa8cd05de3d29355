"""The scripts in launch/, against stand-ins for every program that they start."""

import contextlib
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

LAUNCH = Path(__file__).parent.parent / "launch"
ARGUMENTS = ["train", "my preset.json", "--data", "it's $HOME; *", "", "--run", "gs://bucket/a run"]

# Records how it was called. With HOLD, it waits for a signal and then for leave to exit.
NTSUMM = """
import json, os, pathlib, signal, sys, time

index = int(os.environ.get("NTSUMM_PROCESS_ID", 0))
signals = []
for number in (signal.SIGINT, signal.SIGTERM):
    signal.signal(number, lambda number, _: signals.append(number))
with open(f"started-{index}", "a") as starts:
    print("started", file=starts)
deadline = time.monotonic() + 30
while "HOLD" in os.environ and not os.path.exists("saved") and time.monotonic() < deadline:
    if signals:
        pathlib.Path(f"signalled-{index}").touch()
    time.sleep(0.01)
call = {"arguments": sys.argv[1:], "signals": signals, **os.environ}
pathlib.Path(f"call-{index}").write_text(json.dumps(call))
print("a result")
print("some progress", file=sys.stderr)
sys.exit(143 if signals else int(os.environ.get("STATUSES", "0 0 0 0").split()[index]))
"""
HEAR_CTRL_C = "import os, signal, sys; signal.signal(2, signal.SIG_DFL); os.execv(sys.argv[1], sys.argv[1:])"
SKIP_OPTIONS = 'while [[ $1 == --* ]]; do echo "$1" >>"${0##*/}-options"; shift; done'
STAND_INS = {
    "sbatch": f'{SKIP_OPTIONS}; SLURM_JOB_ID=10042 SLURM_JOB_NODELIST="node[7-8]" exec "$@"',
    "srun": f'{SKIP_OPTIONS}; for i in 0 1; do SLURM_NTASKS=2 SLURM_PROCID=$i "$@"; done',
    "scontrol": 'if [[ $1 == show ]]; then printf "node7\\nnode8\\n"; else echo "$*" >>requeued; fi',
    "squeue": 'echo "${STATE-RUNNING}"',
    "gcloud": 'printf "%s\\n" "${@:1:$#-1}" >gcloud-options; last=${!#}; exec bash -c "${last#--command=}"',
    "nvidia-smi": 'printf "%s\\n" ${GPUS-no driver}; [[ ${GPUS-} ]]',
}


class Machine:
    """PATH has only the stand-ins and a few basic tools, so no test can reach a real cluster or cloud."""

    def __init__(self, folder):
        self.folder, self.bin = folder, folder / "bin"
        self.bin.mkdir()
        for name in ("bash", "env", "cat", "date", "flock", "mkdir", "tail", "true"):
            (self.bin / name).symlink_to(shutil.which(name) or pytest.skip(f"{name} is not installed"))
        (self.bin / "ntsumm.py").write_text(NTSUMM)
        ntsumm = f'exec {shlex.join([sys.executable, "-S", str(self.bin / "ntsumm.py")])} "$@"'
        for name, text in (STAND_INS | {"ntsumm": ntsumm}).items():
            (self.bin / name).write_text(f"#!/usr/bin/env bash\n{text}\n")
            (self.bin / name).chmod(0o755)

    def options(self, variables):
        return {"cwd": self.folder, "env": {"PATH": str(self.bin), "HOME": str(self.folder), **variables}}

    def run(self, script, *arguments, **variables):
        options = self.options(variables)
        return subprocess.run(
            [LAUNCH / script, *arguments], capture_output=True, text=True, timeout=30, **options
        )

    @contextlib.contextmanager
    def held(self, script, *arguments):
        """The script in a process group of its own, as at a terminal. Its processes exit after the block."""
        with subprocess.Popen(
            [sys.executable, "-S", "-c", HEAR_CTRL_C, LAUNCH / script, *arguments],
            start_new_session=True,
            **self.options({"HOLD": "1"}),
        ) as process:
            try:
                yield process
            finally:
                (self.folder / "saved").touch()

    def paste(self, text):
        subprocess.run([self.bin / "bash", "-ec", text], check=True, timeout=30, **self.options({}))

    def wait_for(self, *names):
        deadline = time.monotonic() + 30
        while not all((self.folder / name).exists() for name in names):
            assert time.monotonic() < deadline, names
            time.sleep(0.01)

    def calls(self, key="arguments"):
        return [json.loads(path.read_text()).get(key) for path in sorted(self.folder.glob("call-*"))]

    def lines(self, name):
        return (self.folder / name).read_text().splitlines() if (self.folder / name).exists() else []

    def untouched(self):
        return list(self.folder.iterdir()) == [self.bin]


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_shellcheck():
    subprocess.run(["shellcheck", *LAUNCH.glob("*.sh")], check=True, timeout=60)


@pytest.mark.parametrize(
    ("script", "own", "processes"),
    [("local.sh", ["3"], 3), ("slurm.sh", ["--nodes=2", "--"], 2), ("tpu_pod.sh", ["pod", "--"], 1)],
)
def test_a_dry_run_runs_nothing_and_prints_commands_that_work(machine, script, own, processes):
    result = machine.run(script, "--dry-run", *own, *ARGUMENTS)
    assert result.returncode == 0
    assert machine.untouched()
    machine.paste(result.stdout)
    assert machine.calls() == [ARGUMENTS] * processes


@pytest.mark.parametrize(
    ("line", "variables", "message"),
    [
        ("local.sh", {}, "usage"),
        ("local.sh 2", {}, "usage"),
        ("local.sh 0 train", {}, "usage"),
        ("local.sh train fast", {}, "usage"),
        ("local.sh 2 train", {"GPUS": "0 1 2"}, "2 processes cannot share 3 GPUs"),
        ("local.sh 2 train", {"GPUS": "0"}, "2 processes cannot share 1 GPUs"),
        ("slurm.sh train fast", {}, "usage"),
        ("slurm.sh --nodes=2 --", {}, "usage"),
        ("slurm.sh -- train", {"NTSUMM_MAX_REQUEUES": "many"}, "NTSUMM_MAX_REQUEUES"),
        ("tpu_pod.sh -- train", {}, "usage"),
        ("tpu_pod.sh pod train", {}, "usage"),
        ("tpu_pod.sh pod -- train fast --data gs://bucket/corpus", {}, "--run gs://"),
        ("tpu_pod.sh pod -- train fast --run gs://bucket/run --run=runs/fast", {}, "--run gs://"),
    ],
)
def test_mistakes_start_nothing(machine, line, variables, message):
    result = machine.run(*line.split(), **variables)
    assert result.returncode == 2
    assert message in result.stderr
    assert machine.untouched()


def test_local_processes_meet_on_loopback(machine):
    assert machine.run("local.sh", "3", *ARGUMENTS, NTSUMM_PORT="21000").returncode == 0
    assert machine.calls() == [ARGUMENTS] * 3
    assert machine.calls("NTSUMM_COORDINATOR") == ["127.0.0.1:21000"] * 3
    assert machine.calls("NTSUMM_PROCESSES") == ["3"] * 3
    assert machine.calls("NTSUMM_PROCESS_ID") == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("variables", "shares"),
    [
        ({}, [None, None]),
        ({"GPUS": "0 1 2 3"}, ["0,1", "2,3"]),
        ({"GPUS": "0 1 2 3", "CUDA_VISIBLE_DEVICES": "3,1"}, ["3", "1"]),
        ({"GPUS": "0 1", "CUDA_VISIBLE_DEVICES": ""}, ["", ""]),
        ({"GPUS": "0 1", "CUDA_VISIBLE_DEVICES": "-1"}, ["-1", "-1"]),
        ({"GPUS": "0", "JAX_PLATFORMS": "cpu"}, [None, None]),
    ],
)
def test_local_processes_share_the_gpus(machine, variables, shares):
    machine.run("local.sh", "2", "train", **variables)
    assert machine.calls("CUDA_VISIBLE_DEVICES") == shares


@pytest.mark.parametrize(("statuses", "status"), [("2 0", 2), ("0 1", 1), ("143 1", 1), ("1 143", 1)])
def test_local_fails_if_any_process_does(machine, statuses, status):
    assert machine.run("local.sh", "2", "train", STATUSES=statuses).returncode == status
    assert len(machine.calls()) == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_local_passes_on_one_signal_and_waits(machine, number):
    with machine.held("local.sh", "2", "train") as script:
        machine.wait_for("started-0", "started-1")
        os.killpg(script.pid, number)
        machine.wait_for("signalled-0", "signalled-1")
        os.killpg(script.pid, number)
        time.sleep(0.2)
        assert script.poll() is None
    assert script.returncode == 143
    assert machine.calls("signals") == [[signal.SIGTERM]] * 2


def test_slurm_tasks_meet_at_the_first_node(machine):
    assert machine.run("slurm.sh", "--nodes=2", "--comment=two words", "--", *ARGUMENTS).returncode == 0
    options = machine.lines("sbatch-options")
    assert {"--ntasks-per-node=1", "--requeue", "--signal=TERM@300", "--open-mode=append"} < set(options)
    assert options[-2:] == ["--nodes=2", "--comment=two words"]  # Last, so that they override ours.
    assert {"--kill-on-bad-exit=0", "--wait=0"} < set(machine.lines("srun-options"))
    assert machine.calls() == [ARGUMENTS] * 2
    assert machine.calls("NTSUMM_COORDINATOR") == ["node7:20042"] * 2
    assert machine.calls("NTSUMM_PROCESSES") == ["2", "2"]
    assert machine.calls("NTSUMM_PROCESS_ID") == ["0", "1"]


@pytest.mark.parametrize(
    ("status", "variables", "requeues"),
    [
        (143, {}, True),
        (143, {"SLURM_RESTART_COUNT": "99"}, True),
        (143, {"SLURM_RESTART_COUNT": "100"}, False),
        (143, {"NTSUMM_MAX_REQUEUES": "0"}, False),
        (143, {"STATE": "COMPLETING"}, False),  # Cancelled.
        (0, {}, False),
        (1, {}, False),
        (137, {}, False),
    ],
)
def test_slurm_requeues_only_a_run_that_was_told_to_stop(machine, status, variables, requeues):
    result = machine.run("slurm.sh", "--", "train", STATUSES=f"{status} {status}", **variables)
    assert result.returncode == status
    assert machine.lines("requeued") == ["requeue 10042"] * requeues


@pytest.mark.parametrize(
    ("options", "variables", "cpus"),
    [
        ("--nodes=2", {}, ["--cpus-per-task=8"]),
        ("--partition=gpu", {}, ["--cpus-per-task=8"]),
        ("--gpus-per-node=8", {}, ["--cpus-per-gpu=4"]),
        ("--gres=gpu:a100:8", {}, ["--cpus-per-gpu=4"]),
        ("--gres gpu:8", {}, ["--cpus-per-gpu=4"]),
        ("-G 8", {}, ["--cpus-per-gpu=4"]),
        ("", {"SBATCH_GPUS_PER_NODE": "8"}, ["--cpus-per-gpu=4"]),
        ("--cpus-per-task=32 --gpus=8", {}, ["--cpus-per-task=32"]),
        ("--gpus=8 --cpus-per-gpu=2", {}, ["--cpus-per-gpu=2"]),
        ("--gpus=8 -c 32", {}, []),
        ("--gpus=8 --exclusive", {}, []),
        ("--gpus=8", {"SBATCH_CPUS_PER_GPU": "2"}, []),
    ],
)
def test_slurm_asks_for_cpus_in_one_way_only(machine, options, variables, cpus):
    printed = machine.run("slurm.sh", "--dry-run", *options.split(), "--", "train", **variables).stdout
    assert [word for word in printed.split() if word.startswith("--cpus")] == cpus


def test_the_slurm_job_outlasts_a_sigterm(machine):
    with machine.held("slurm.sh", "--", "train") as script:
        machine.wait_for("started-0")
        script.terminate()
    assert script.returncode == 0
    assert machine.calls("signals") == [[], []]


def test_every_pod_worker_gets_the_command(machine):
    assert machine.run("tpu_pod.sh", "pod", "--zone=z", "--", *ARGUMENTS, STATUSES="3").returncode == 3
    assert " ".join(machine.lines("gcloud-options")) == "compute tpus tpu-vm ssh pod --zone=z --worker=all"
    assert machine.calls() == [ARGUMENTS]
    assert machine.calls("NTSUMM_COORDINATOR") == ["auto"]


@pytest.mark.parametrize("ends_while_away", [False, True])
def test_a_command_that_gcloud_sends_again_joins_the_first(machine, ends_while_away):
    printed = machine.run("tpu_pod.sh", "--dry-run", "pod", "--", *ARGUMENTS).stdout
    command = [machine.bin / "bash", "-c", printed]
    options = machine.options({"HOLD": "1", "STATUSES": "3"})
    with subprocess.Popen(command, start_new_session=True, **options) as dropped:
        machine.wait_for("started-0")
        os.killpg(dropped.pid, signal.SIGKILL)
    if ends_while_away:
        (machine.folder / "saved").touch()
        machine.wait_for("call-0")
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    ) as again:
        time.sleep(0.3)
        (machine.folder / "saved").touch()
        assert again.communicate(timeout=30) == ("a result\n", "some progress\n")
    assert again.returncode == 3
    assert machine.lines("started-0") == ["started"]


def test_each_launch_on_a_pod_is_a_new_job(machine):
    for _ in range(2):
        machine.run("tpu_pod.sh", "pod", "--", *ARGUMENTS)
    assert machine.lines("started-0") == ["started"] * 2


@pytest.mark.parametrize(
    ("place", "variables"), [(".local/bin", {}), ("my venv", {"NTSUMM_COMMAND": "my venv/ntsumm"})]
)
def test_pod_workers_find_ntsumm_off_their_path(machine, place, variables):
    (machine.folder / place).mkdir(parents=True)
    (machine.bin / "ntsumm").rename(machine.folder / place / "ntsumm")
    machine.run("tpu_pod.sh", "pod", "--", "train", "--run=gs://bucket/run", **variables)
    assert machine.calls() == [["train", "--run=gs://bucket/run"]]
