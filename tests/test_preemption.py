"""A run that is killed at any moment ends with the same bytes as one that never stopped.

NTSUMM_KILLS=20 gives the long form.
"""

import os
import random
import signal
import time

from processes import assert_same_run, finish, latest, start
from support import tiny

import ntsumm

KILLS = int(os.environ.get("NTSUMM_KILLS", 2))
STEPS = 40 * KILLS + 40
CONFIG = tiny(
    "netsumm_warmup",
    {
        "train.steps": STEPS // 2,
        "rl.steps": STEPS // 2,
        "train.curriculum": ((0.5, 0.5),),
        "data.source_length": 8,
    },
    {"train.log_every": 3, "train.checkpoint_every": 7, "validation.every": 25, "validation.patience": 0},
)


def wait_for(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None and time.monotonic() < deadline, "the moment never came"
        time.sleep(0.002)


def reached(run, step):
    return lambda: any(path.name.isdigit() and int(path.name) >= step for path in run.glob("checkpoints/*"))


def test_killed_runs_end_as_an_unbroken_one(copy_data, tmp_path):
    unbroken, killed, rng = tmp_path / "unbroken", tmp_path / "killed", random.Random(0)
    ntsumm.train(CONFIG, copy_data, unbroken)
    within_a_save = 0
    for kill in range(KILLS):
        (process,) = start(CONFIG, copy_data, killed)
        wait_for(reached(killed, 40 * kill + rng.randint(15, 25)), process)
        saving = lambda: any(killed.glob("checkpoints/*.orbax-checkpoint-tmp"))  # noqa: E731
        if kill % 2:
            time.sleep(rng.uniform(0, 0.1))
        else:
            wait_for(saving, process)
        process.kill()
        finish([process], -signal.SIGKILL)
        within_a_save += saving()
    assert within_a_save

    step = latest(killed)[0].step
    (process,) = start(CONFIG, copy_data, killed)
    wait_for(reached(killed, step + 1), process)
    process.terminate()
    (printed,) = finish([process], 128 + signal.SIGTERM)
    assert f"saved at step {latest(killed)[0].step:,} of {STEPS:,}; continue with the same command" in printed
    ntsumm.train(CONFIG, copy_data, killed)
    assert_same_run(killed, unbroken)


def test_when_one_of_two_processes_dies_the_other_exits_and_a_restart_goes_on(copy_data, tmp_path):
    config = tiny(
        "pointer_generator", {"train.steps": 10**6, "train.checkpoint_every": 20, "validation.every": 10**6}
    )
    run = tmp_path / "run"
    first, second = start(config, copy_data, run, processes=2)
    wait_for(reached(run, 20), first)
    second.kill()
    finish([second], -signal.SIGKILL)
    try:
        first.communicate(timeout=60)
    finally:
        first.kill()
    assert first.returncode != 0

    step = latest(run)[0].step
    both = start(config, copy_data, run, processes=2)
    wait_for(reached(run, step + 20), both[0])
    both[1].terminate()  # One is enough: they agree on a step to stop at.
    assert f"from step {step}" in finish(both, 128 + signal.SIGTERM)[0]
