"""Checkpoints on their own: step 0, a disk that refuses, and a reader beside a trainer."""

import re
import subprocess
import sys

import numpy as np
import pytest

from ntsumm.runs import checkpoints
from ntsumm.runs.checkpoints import Checkpoints
from ntsumm.runs.state import Progress


def save(saved, step, best_step=None, weights=None):
    params = {"w": np.full(2, step, np.float32) if weights is None else weights}
    saved.save(Progress(step, best_step), params=params, optimizer={"count": np.array(step)})
    saved.wait()


def test_step_0_is_saved_read_and_kept_while_it_is_the_best(tmp_path):
    saved = Checkpoints(tmp_path)
    save(saved, 0, best_step=0)
    np.testing.assert_equal(
        next(saved.readable("params", "optimizer")),
        (Progress(0, 0), {"params": {"w": np.zeros(2)}, "optimizer": {"count": 0}}),
    )
    for step in (1, 2, 3):
        save(saved, step, best_step=0)
    assert saved.steps() == [3, 2, 0]


def test_a_write_that_the_system_refuses_names_the_path_and_harms_nothing(tmp_path):
    resource = pytest.importorskip("resource")
    saved, weights = Checkpoints(tmp_path), np.random.default_rng(0).random(2**20)
    save(saved, 1)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, usual[1]))
    try:
        with pytest.raises(OSError, match=re.escape(f"cannot save {tmp_path / '2'}; earlier checkpoints")):
            save(saved, 2, weights=weights)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert saved.steps() == [1]
    save(saved, 2, weights=weights)
    np.testing.assert_equal(saved.read(2, "params")[1]["params"]["w"], weights)


def test_a_reader_whose_checkpoint_is_pruned_takes_the_newest(tmp_path, monkeypatch, capsys):
    trainer, reader = Checkpoints(tmp_path), Checkpoints(tmp_path)
    save(trainer, 1)

    def slow_read(step, *parts):
        if step == 1:
            save(trainer, 2)
            save(trainer, 3)
        return Checkpoints.read(reader, step, *parts)

    monkeypatch.setattr(reader, "read", slow_read)
    assert next(reader.readable("params"))[0].step == 3
    assert "damaged" not in capsys.readouterr().err


def test_pruning_spares_the_best_checkpoint_while_the_newest_cannot_be_read(tmp_path, monkeypatch):
    saved = Checkpoints(tmp_path)
    for step in (1, 2):
        save(saved, step, best_step=1)
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "_load", None)
        save(saved, 3, best_step=1)
    save(saved, 4, best_step=1)
    assert saved.steps() == [4, 3, 1]


def test_opening_an_export_imports_neither_orbax_nor_gcsfs():
    code = """
import sys
from ntsumm.runs.folder import Run
Run.open(None).model()
assert not {"orbax.checkpoint", "gcsfs"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)
