"""The global batch defines a run, not how it is split."""

import dataclasses
import json
import os
import subprocess
import sys

from numpy.testing import assert_allclose
from support import EVERYTHING, metrics, tiny

import ntsumm
from ntsumm.run import Run


def test_one_device_and_four_with_accumulation_agree(copy_data, tmp_path):
    # Neither batch divides by four. Adagrad, because Adam magnifies rounding where a gradient is nearly zero.
    steps = {
        "train.steps": 3,
        "rl.steps": 2,
        "train.batch_size": 10,
        "rl.batch_size": 5,
        "train.log_every": 1,
    }
    config = tiny(
        "fast",
        EVERYTHING,
        steps,
        {"train.optimizer": "adagrad", "train.learning_rate": 0.1, "decode.beam_size": 3},
    )
    (tmp_path / "config.json").write_text(json.dumps(dataclasses.asdict(config)))
    one, four = tmp_path / "one", tmp_path / "four"
    ntsumm.train(config, copy_data, one)
    arguments = [
        "train",
        tmp_path / "config.json",
        "--data",
        copy_data,
        "--run",
        four,
        "--set",
        "train.micro_batches=2",
    ]
    done = subprocess.run(
        [sys.executable, "-m", "ntsumm", *arguments],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "4"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "4 × cpu" in done.stderr, done.stderr

    for split in ("train", "validation"):
        for ours, theirs in zip(metrics(one, split), metrics(four, split), strict=True):
            assert ours.get("samples") == theirs.get("samples")
            for name in ours.keys() - {"split", "stage", "samples", "examples_per_second"}:
                assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-5, err_msg=name)
    assert metrics(four, "train")[-1].keys() >= {"kl", "coverage", "sampled_reward", "nll", "bag_of_words"}
    theirs = Run.open(four).weights("latest")
    for name, ours in Run.open(one).weights("latest").items():
        assert_allclose(ours, theirs[name], atol=1e-5, err_msg=name)
