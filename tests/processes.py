"""Real `ntsumm train` processes, for the tests that kill them or join several."""

import dataclasses
import json
import os
import socket
import subprocess
import sys

import numpy as np
from support import read_jsonl

from ntsumm.runs.folder import checkpoints_of


def start(config, data, run, *arguments, devices=1, processes=1):
    path = run.with_suffix(".json")
    path.write_text(json.dumps(dataclasses.asdict(config)))
    train = ["-m", "ntsumm", "train", path, "--data", data, "--run", run, *arguments]
    return start_python(train, devices, processes)


def start_python(arguments, devices=1, processes=1, **variables):
    """Several meet on loopback. Given an address, ntsumm switches off JAX's search for a cluster."""
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)} | variables
    if processes > 1:
        with socket.create_server(("127.0.0.1", 0)) as free:
            address = f"127.0.0.1:{free.getsockname()[1]}"
        environment |= {"NTSUMM_COORDINATOR": address, "NTSUMM_PROCESSES": str(processes)}
    command = [sys.executable, *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return [
        subprocess.Popen(command, env=environment | {"NTSUMM_PROCESS_ID": str(i)}, **pipes)
        for i in range(processes)
    ]


def finish(processes, status=0, seconds=240):
    """What each process printed."""
    try:
        printed = [process.communicate(timeout=seconds)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), "\n".join(printed)
    return printed


def latest(run):
    return next(checkpoints_of(run).readable("params", "optimizer"))


def assert_same_run(run, other):
    """To the bit, apart from timings."""
    np.testing.assert_equal(latest(run), latest(other))
    ours, theirs = (
        [record | {"examples_per_second": 0} for record in read_jsonl(r / "metrics.jsonl")]
        for r in (run, other)
    )
    assert ours == theirs
