"""The script for both papers' tables."""

import importlib.util
import statistics
import sys
from pathlib import Path

import pytest
from support import tiny

import ntsumm
from ntsumm.config import flatten
from ntsumm.runs.folder import Run
from ntsumm.training.presets import load_config

SPEC = importlib.util.spec_from_file_location("tables", Path(__file__).parent.parent / "launch" / "tables.py")
SPEC.loader.exec_module(tables := importlib.util.module_from_spec(SPEC))


@pytest.mark.parametrize("settings", [tables.SMALL, tables.FULL], ids=["small", "full"])
def test_all_rows_have_the_same_steps_batch_and_seed(settings):
    rows = [row for row in tables.ROWS if row not in tables.RL_ROWS]
    configs = [load_config(row, tables.settings_of(row, settings)) for row in rows]
    assert len({(x.train.steps, x.train.batch_size, x.train.seed, x.rl.steps) for x in configs}) == 1


def test_a_row_is_trained_from_its_parent_and_scored_over_its_seeds(
    copy_data, tmp_path, command, monkeypatch
):
    def in_this_process(*arguments, keep=False):
        calls.append(arguments[0])
        status, output, messages = command(*arguments)
        assert status == 0, messages
        return output

    calls, sizes = [], flatten(tiny("chang_rl"))
    settings = [f"{name}={value}" for name, value in sizes.items() if name.endswith("_size")]
    settings += ["train.steps=40", "rl.steps=3", "rl.learning_rate=0.03", "train.curriculum=[]"]
    options = ["--data", copy_data, "--out", tmp_path, "--small", "--rows", "rl_greedy", "--seeds", 2]
    monkeypatch.setattr(tables, "command", in_this_process)
    monkeypatch.setattr(sys, "argv", ["tables.py", *map(str, options), "--set", *settings])
    tables.main()
    runs = [tmp_path / f"rl_greedy-{seed}" for seed in range(2)]
    assert {Run.open(run).init_from for run in runs} == {str(tmp_path / "chang_improved-0")}
    scores = [ntsumm.evaluate(copy_data, run, checkpoint="latest")["rouge1"] for run in runs]
    assert scores[0] != scores[1]
    *_, line = (tmp_path / "tables.md").read_text("utf-8").splitlines()
    assert line.startswith(
        f"| `rl_greedy` | 2 | {statistics.mean(scores):.2f} ± {statistics.stdev(scores):.2f} |"
    )
    calls.clear()
    tables.main()
    assert not calls
