"""The script for both papers' tables, without its training."""

import re
import runpy
import sys
from pathlib import Path

import pytest
from support import read_jsonl, write_jsonl

import ntsumm
from ntsumm.training.presets import load_config

SCRIPT = runpy.run_path(str(Path(__file__).parent.parent / "launch" / "tables.py"))


@pytest.mark.parametrize("size", ["SMALL", "FULL"])
def test_all_rows_have_the_same_steps_batch_and_seed(size):
    presets = [row for row in SCRIPT["ROWS"] if row not in SCRIPT["RL_ROWS"]]
    stages = [load_config(preset, SCRIPT[size]).train for preset in presets]
    assert len({(stage.steps, stage.batch_size, stage.seed) for stage in stages}) == 1


def test_finished_rows_are_scored_and_compared(copy_data, tmp_path, monkeypatch):
    ntsumm.prepare(copy_data, tmp_path / "corpus")
    for row in SCRIPT["ROWS"]:
        times = 3 if row == "netsumm_50" else 1
        pairs = read_jsonl(copy_data / "test.jsonl")
        summaries = [{"id": pair["id"], "summary": " ".join([pair["summary"]] * times)} for pair in pairs]
        write_jsonl(tmp_path / f"{row}.jsonl", summaries)
    monkeypatch.setattr(sys, "argv", ["tables.py", "--data", str(copy_data), "--out", str(tmp_path)])
    SCRIPT["main"]()
    lines = re.sub(r" ± [\d.]+", "", (tmp_path / "tables.md").read_text("utf-8")).splitlines()
    assert "| `netsumm_0` | 100.00 | 100.00 | 100.00 | 2.00 | 0.00 |" in lines
    # Two words three times over: a third of the words and a fifth of the bigrams are wanted.
    assert "| `netsumm_50` | `netsumm_0` | -50.00 | -66.67 | -50.00 | +4.00 | +2.00 |" in lines
