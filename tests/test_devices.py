"""The global batch defines a run, not how it is split."""

import shutil

import pytest
from numpy.testing import assert_allclose
from processes import finish, start
from support import EVERYTHING, SKIMMING, metrics, tiny

import ntsumm
from ntsumm.config import freeze
from ntsumm.runs.folder import Run

# Neither batch divides by four. Adagrad, because Adam magnifies rounding where a gradient is nearly zero.
CONFIG = tiny(
    "fast",
    EVERYTHING,
    SKIMMING,
    {"train.steps": 3, "rl.steps": 3, "train.batch_size": 10, "rl.batch_size": 5, "train.log_every": 1},
    {"train.optimizer": "adagrad", "train.learning_rate": 0.1, "validation.examples": 13},
)


def assert_close(run, other):
    for split in ("train", "validation"):
        for ours, theirs in zip(metrics(run, split), metrics(other, split), strict=True):
            assert ours.get("samples") == theirs.get("samples")
            for name in ours.keys() - {"split", "stage", "samples", "search", "examples_per_second"}:
                assert_allclose(ours[name], theirs[name], rtol=1e-3, atol=1e-5, err_msg=name)
    theirs = Run.open(other).model("latest").weights
    for name, ours in Run.open(run).model("latest").weights.items():
        assert_allclose(ours, theirs[name], atol=1e-5, err_msg=name)


@pytest.mark.parametrize(("processes", "devices", "micro_batches"), [(1, 4, 2), (2, 2, 1)])
def test_any_topology_agrees_with_one_device_and_resumes_it(
    processes, devices, micro_batches, copy_data, tmp_path
):
    one, many = tmp_path / "one", tmp_path / "many"
    ntsumm.train(CONFIG, copy_data, one, steps=1)
    shutil.copytree(one, many)
    config = freeze(CONFIG, {"train.micro_batches": micro_batches})
    running = start(config, copy_data, many, "--steps", 5, devices=devices, processes=processes)
    ntsumm.train(CONFIG, copy_data, one)
    first, *others = finish(running)
    assert "4 × cpu, from step 1" in first and not any("validation" in printed for printed in others)
    ntsumm.train(CONFIG, copy_data, many)
    assert metrics(many, "train")[-1].keys() >= {"kl", "coverage", "sampled_reward", "nll", "bag_of_words"}
    assert_close(one, many)
