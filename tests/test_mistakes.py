"""A user's mistake gives one line that names the cause, and status 2."""

import shlex
import subprocess
import sys

import pytest

from ntsumm.config import freeze

MISTAKES = {
    "train fast --data missing.jsonl": "missing.jsonl: no such file",
    "train fsat --data good.jsonl": "unknown preset 'fsat'",
    "train fast --data good.jsonl --set train.batch_sise=4": "did you mean train.batch_size?",
    "train fast --data good.jsonl --set train.batch_size=1.5": "train.batch_size must be a whole number",
    "train fast --data good.jsonl --set model.dropout=nan": "model.dropout must be a number from 0 to 0.95",
    "train fast --data good.jsonl --set rl.estimator=best": "one of self_critical, greedy, leave_one_out",
    "train fast --data good.jsonl --set oops": "key=value",
    "train fast --data good.jsonl --steps 0": "steps must be above 0",
    "train fast --data good.jsonl --summary-column gist": "no column 'gist' among 'article', 'summary'",
    "train fast --data broken.jsonl": "broken.jsonl, line 2",
    "train fast --data good.jsonl --init-from .": "not a run folder",
    "train fast": "--data",
    "train broken.py": "cannot read the config broken.py: NameError",
    "summarize good.jsonl --run .": "not a run folder",
    "summarize good.jsonl --checkpoint latest": "holds one model",
    "inspect good.jsonl": "--output",
    "inspect good.jsonl --output good.jsonl": "is also an input",
    "inspect good.jsonl --output page.html --id 9": "no article with the id '9'",
    "inspect good.jsonl --output page.html --summary missing.txt": "missing.txt: no such file",
    "inspect good.jsonl --output broken.py --summary broken.py --overwrite": "is also an input",
    "inspect good.jsonl --output broken.py": "--overwrite",
    "inspect good.jsonl --output page.html --split test": "no test split",
    "summarize good.jsonl --split test": "no test split",
    "summarize good.jsonl --output out.xlsx": "must end in .jsonl",
    "summarize good.jsonl --format xml": "unknown format 'xml'",
    "summarize good.jsonl --encoding klingon": "unknown encoding 'klingon'",
    "evaluate --data good.jsonl --baseline lead3 --split test": "no test split",
    "evaluate --data good.jsonl --baseline lead3 --references worst": "best or mean",
    "inspect good.jsonl --output page.html --run nowhere": "nowhere is not a run folder",
    "evaluate --data good.jsonl --run nowhere": "nowhere is not a run folder",
    "evaluate --data good.jsonl --run . --baseline lead3": "give one system",
    "evaluate --data good.jsonl --baseline last3": "unknown baseline 'last3'",
    "prepare --data good.jsonl": "--out",
    "": "give a command",
}


@pytest.mark.parametrize("arguments", MISTAKES)
def test_a_mistake_gives_one_line(arguments, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "good.jsonl").write_text('{"article": "a", "summary": "b"}\n')
    (tmp_path / "broken.jsonl").write_text('{"article": "a", "summary": "b"}\n{"article": oops}\n')
    (tmp_path / "broken.py").write_text("oops")
    status, printed, said = command(*shlex.split(arguments))
    assert (status, printed, said.count("\n")) == (2, "", 1)
    assert MISTAKES[arguments] in said


def test_settings_are_read_from_text():
    config = freeze(
        {
            "train.steps": "1e3",
            "model.coverage": "True",
            "model.dropout": ".5",
            "train.curriculum": "((0.2,0.5),(0.4,1))",
        }
    )
    assert (config.train.steps, config.model.coverage, config.model.dropout) == (1000, True, 0.5)
    assert config.train.curriculum == ((0.2, 0.5), (0.4, 1))


def test_help_imports_no_jax():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ntsumm", "--help"], capture_output=True, text=True
    )
    assert done.returncode == 0 and "summarize" in done.stdout
    assert "ntsumm.cli" in done.stderr and "jax" not in done.stderr
