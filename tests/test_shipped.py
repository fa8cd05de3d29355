"""The model that comes with the package serves wherever no run is named."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import copy_task, write_jsonl

import ntsumm
from ntsumm.config import Config
from ntsumm.data.readers import Columns
from ntsumm.ids import END
from ntsumm.inference.requests import Found
from ntsumm.inference.writing import write
from ntsumm.runs.folder import Run
from ntsumm.training.resume import find_data, open_run

ARTICLE = Path(__file__).parent.parent / "docs" / "article.txt"


@pytest.fixture(scope="module")
def summary():
    return ntsumm.load().summarize(ARTICLE.read_text("utf-8"))


def test_the_shipped_model_writes_a_short_summary_from_the_article(summary):
    words, article = summary.lower().split(), ARTICLE.read_text("utf-8").lower()
    assert 20 < len(words) < 120
    assert np.mean([word.strip(".,") in article for word in words]) > 0.8


@pytest.mark.parametrize(
    "text",
    [
        "The suspect was not charged.",
        "Thanks, all.",
        "yes",
        "Is it true? No.",
        "Our supplier may be able to deliver the spare pumps on Friday.",
        "Nobody was hurt. The road is open again.",
        "The council did not approve the plan, which would have closed the old pool. It meets again in May.",
    ],
)
def test_a_short_text_gets_no_longer_summary_and_nothing_made_up(text):
    summary = ntsumm.load().summarize(text)
    lines = summary.lower().splitlines()
    assert 0 < len(summary) <= len(text) and len(set(lines)) == len(lines)
    assert all(line.rstrip(".") in text.lower() for line in lines)
    assert " not " in summary or " not " not in text


def test_whatever_search_gives_the_summary_is_no_longer_than_its_article():
    model, rng = ntsumm.load(), np.random.default_rng(0)
    words = ["the", "extraordinarily", "a", ".", ",", "-", "?", '"', "Zorb"]
    for _ in range(300):
        text = " ".join(rng.choice(words, rng.integers(1, 12))).replace(" - ", "-")
        (article,) = model.read(text)
        ids = np.array([*rng.integers(4, 300, rng.integers(1, 14)), END])
        summary = write([Found(ids)], article, model.config, model.vocabulary).text
        assert 0 < len(summary) <= len(text)


def test_an_end_in_mid_sentence_loses_that_sentence():
    model = ntsumm.load()
    ids = np.array([*model.vocabulary.number(["he", "left", ".", "she", "was"], {}), END])
    (article,) = model.read("He left. She was there. " + "It rained. " * 20)
    assert write([Found(ids)], article, model.config, model.vocabulary).text == "He left."


def test_commands_without_a_run_use_the_shipped_model(summary, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("summarize", ARTICLE)[:2] == (0, f"{summary}\n")
    pair = write_jsonl(tmp_path / "pair.jsonl", [{"article": ARTICLE.read_text("utf-8"), "summary": summary}])
    result = json.loads(command("evaluate", "--data", pair, "--json")[1])
    assert (result["system"], result["rouge2"]) == ("shipped", 100)
    assert ntsumm.evaluate(pair, baseline="lead1", against="shipped")["against"]["rouge2"] == 100


def test_a_folder_of_that_name_comes_before_the_shipped_model(trained, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ours = Run.open("shipped").vocabulary
    with pytest.raises(ntsumm.UserError, match="does not exist"):
        Run.open("./shipped")
    ntsumm.export(trained, "shipped")
    assert ntsumm.load("shipped").vocabulary == Run.open(trained).vocabulary != ours
    assert ntsumm.load().vocabulary == ours


def test_training_can_start_from_the_shipped_model(tmp_path, monkeypatch):
    """Only the opening, since a step of this model is slow to compile."""
    monkeypatch.chdir(tmp_path)
    model, folder = ntsumm.load(), tmp_path / "run"
    data = find_data(write_jsonl(tmp_path / "pairs.jsonl", copy_task(40, 1)), Columns(), folder)
    # A run that has no checkpoint yet begins anew, from the origin that it recorded.
    for init_from in ("shipped", None):
        opened = open_run(folder, Config(model=model.config.model), data, Columns(), init_from, False)
        assert Run.open(folder).init_from == "shipped"
        ids = [opened.run.vocabulary.ids[word] for word in model.vocabulary.words]
        np.testing.assert_array_equal(opened.state.params["embedding"][ids], model.params["embedding"])


def test_a_note_keeps_its_first_sentence_whole():
    first = "The family of a gardener, who was hurt when the old wall fell, will sue the college next month"
    rest = "It is not true, the college replied, that the wall was unsafe. "
    rest += "The garden has been shut since then. An inquiry is due in the spring."
    assert ntsumm.load().summarize(f"{first}, their lawyer said. {rest}").startswith(first)
