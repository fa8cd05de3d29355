"""The notebooks, and the snippets of the pages about Python, run as written."""

import json
import re
import shlex
import shutil
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from traitlets.config import Config

ROOT = Path(__file__).parent.parent
NOTEBOOKS = sorted(path.name for path in ROOT.glob("notebooks/*.ipynb"))
QUICK = {
    "model.precision": "float32",
    "train.steps": 4,
    "train.skimmer_articles": 20,
    "train.batch_size": 4,
    "train.log_every": 1,
    "rl.batch_size": 4,
    "validation.examples": 4,
    "data.source_length": 16,
    "data.target_length": 8,
    "decode.max_length": 16,
    "decode.beam_size": 1,
    **{f"model.{part}_size": 8 for part in ("embedding", "encoder", "decoder", "attention", "output")},
}


def with_article(folder):
    (folder / "docs").mkdir()
    shutil.copy(ROOT / "docs" / "article.txt", folder / "docs")
    return folder


@pytest.fixture(scope="session")
def workplace(tmp_path_factory):
    """One for all notebooks, so that the demo corpus is prepared once."""
    folder = with_article(tmp_path_factory.mktemp("examples")) / "notebooks"
    folder.mkdir()
    return folder


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_and_shows_a_page_and_a_figure(name, workplace, monkeypatch):
    notebook = nbformat.read(ROOT / "notebooks" / name, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells), "notebooks are kept without outputs"
    assert f"({name})" in (ROOT / "notebooks" / "README.md").read_text("utf-8")
    monkeypatch.setenv("NTSUMM_QUICK", json.dumps(QUICK))
    monkeypatch.setenv("IPYTHONDIR", str(workplace / ".ipython"))
    monkeypatch.chdir(workplace)
    # Sockets that are files, so that no port is opened. Their paths must be short.
    config = Config({"KernelManager": {"transport": "ipc", "ip": "kernel"}})
    NotebookClient(notebook, timeout=300, config=config).execute()
    shown = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("nt-word" in data.get("text/html", "") for data in shown)
    assert any("image/png" in data for data in shown)


@pytest.mark.parametrize("page", ["api.md", "inspecting.md", "research.md"])
def test_the_snippets_that_do_not_train_run(page, trained, tmp_path, command, monkeypatch):
    monkeypatch.chdir(with_article(tmp_path))
    (tmp_path / "runs").mkdir()
    for run in ("demo", "topics"):  # What the other snippets would have trained.
        (tmp_path / "runs" / run).symlink_to(trained)
    blocks = re.findall(r"```(python|sh)\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)
    quick = [(language, code) for language, code in blocks if not re.search(r"ntsumm[. ]train", code)]
    assert len(quick) >= 3
    names = {}
    for language, code in quick:
        if language == "python":
            exec(code, names)
            continue
        for program, *arguments in (shlex.split(line, comments=True) for line in code.splitlines()):
            assert program == "ntsumm" and command(*arguments)[0] == 0
