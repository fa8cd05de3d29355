"""Processes wait for each other for as long as it takes, and fail together."""

import os

import jax
import pytest
from processes import finish, start_python

from ntsumm import parallel

# A collective's deadline is cut to 3 seconds, and each process in turn keeps the other waiting for 4.
SLOW_SET_UP = """
import pathlib, sys, time
import numpy as np
from ntsumm import UserError, parallel

parallel.join()
log = pathlib.Path(sys.argv[1])
total = parallel.spread(parallel.total)
ones = parallel.on_each_device(np.int32(1))
parallel.wait_for_all()
total(ones).block_until_ready()
with parallel.leader_first():
    time.sleep(4)
    with log.open("a") as file:
        print("leader" if parallel.is_leader() else "follower", file=file)
print("sum", parallel.unreplicate(total(ones)), "after", *log.read_text().split())

for leader_fails in (True, False):
    try:
        with parallel.leader_first():
            if parallel.is_leader() == leader_fails:
                raise UserError("my own fault")
    except UserError as error:
        print("error:", str(error).partition(";")[0])
"""


def test_a_slow_or_failing_set_up_on_either_side(tmp_path):
    flags = f"{os.environ['XLA_FLAGS']} --xla_cpu_collective_timeout_seconds=3"
    logs = {devices: tmp_path / f"log-{devices}" for devices in (1, 2)}
    pairs = {n: start_python(["-c", SLOW_SET_UP, log], n, 2, XLA_FLAGS=flags) for n, log in logs.items()}
    for devices, pair in pairs.items():
        leader, follower = (
            [line for line in printed.splitlines() if line.startswith(("sum", "error:"))]
            for printed in finish(pair)
        )
        went_on = f"sum {2 * devices} after leader follower"
        assert leader == [went_on, "error: my own fault", "error: another process failed"]
        assert follower == [went_on, "error: the first process failed", "error: my own fault"]


@pytest.mark.parametrize(
    ("variables", "devices"),
    [
        ({"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2"}, []),
        ({"SLURM_NTASKS": "16", "SLURM_STEP_NUM_NODES": "2"}, None),
        ({"SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2", "JAX_LOCAL_DEVICE_IDS": "3"}, None),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "1"}, []),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "8", "SLURM_NTASKS": "2", "SLURM_STEP_NUM_NODES": "2"}, None),
        ({}, None),
    ],
)
def test_the_only_task_on_a_host_keeps_all_its_gpus(variables, devices, monkeypatch):
    """JAX takes None as leave to choose one GPU, and an empty list as no restriction."""
    given = {}
    monkeypatch.setattr(os, "environ", {"NTSUMM_COORDINATOR": "auto", **variables})
    monkeypatch.setattr(jax.distributed, "initialize", given.update)
    monkeypatch.setattr(jax.config, "update", lambda *_: None)
    parallel.join()
    assert given and given.get("local_device_ids") == devices
