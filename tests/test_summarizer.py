"""Using a trained run, from Python and from the command."""

import io
import json
import pickle

import equations
import jax
import numpy as np
import pytest
from support import copy_task, metrics, random_params, read_jsonl, write_jsonl

import ntsumm
from ntsumm import parallel
from ntsumm.config import freeze
from ntsumm.data.encode import Shape, encode_pairs
from ntsumm.inference import batching, executables, programs
from ntsumm.text.vocabulary import Vocabulary

ROWS = copy_task(40, 7)
ARTICLES = [row["article"] for row in ROWS]


@pytest.fixture(scope="module")
def model(trained):
    return ntsumm.load(trained)


def test_one_text_or_many_with_empty_ones_in_place(model):
    together = model.summarize(["", *ARTICLES, " \n"])
    assert together == ["", *map(model.summarize, ARTICLES), ""]
    assert len(set(together)) > 30 and model.summarize([]) == []
    with pytest.raises(ntsumm.UserError, match="not NoneType"):
        model.summarize(["x", None])


def test_nothing_is_compiled_after_warming_up(trained, monkeypatch):
    monkeypatch.setattr(batching, "SHORTEST_SHAPE", 8)
    model = ntsumm.load(trained, settings={"decode.batch_size": 4, "decode.beam_size": 1})
    model.warm_up()
    monkeypatch.setattr(executables, "_executable", lambda *_: pytest.fail("it compiled"))
    for count in range(1, 40, 3):
        assert len(model.summarize(["word " * count] * count, words=count)) == count


def test_an_executable_is_found_again_without_tracing_and_a_damaged_one_is_replaced(model, monkeypatch):
    summary = model.summarize(ARTICLES[0])
    executables._slot.cache_clear()
    with monkeypatch.context() as patch:
        patch.setattr(programs, "search", None)
        assert model.summarize(ARTICLES[0]) == summary
    executables._slot.cache_clear()
    monkeypatch.setattr(
        executables.pickle, "loads", lambda data: pickle.Unpickler(io.BytesIO(data[:99])).load()
    )
    assert model.summarize(ARTICLES[0]) == summary
    monkeypatch.undo()
    executables._slot.cache_clear()
    monkeypatch.setattr(programs, "search", None)
    assert model.summarize(ARTICLES[0]) == summary


def test_a_number_is_written_only_if_the_article_has_it(model):
    vocabulary = Vocabulary(tuple("42" if word == "won" else word for word in model.vocabulary.spellings))

    def summaries(copies):
        config = freeze(model.config, {"decode.copy_numbers": copies})
        renamed = ntsumm.Summarizer(config, vocabulary, parallel.replicate(model.params))
        return ["42" in renamed.summarize(text) for text in (ARTICLES[0], ARTICLES[0].replace(".", " 42."))]

    assert (summaries(False), summaries(True)) == ([True, True], [False, True])


def test_score_is_the_equations_log_probability(model):
    unknown = {}
    source, target = (
        model.vocabulary.number(text.split(), unknown) for text in ("the captain zed left", "zed won .")
    )
    articles, targets = encode_pairs(
        [source], [target], [model.vocabulary.kinds(unknown)[source]], Shape(4, 4), model.config.model
    )
    expected = equations.log_probs(model.config.model, model.params, articles, 0, targets[0]).sum()
    assert model.score("The captain Zed left", "Zed won") == pytest.approx(expected, abs=1e-3)


def test_a_stream_of_one_text_gives_one_summary(model):
    assert list(model.stream(ARTICLES[0])) == [model.summarize(ARTICLES[0])]


def test_a_new_temperature_needs_no_new_program(model, caplog):
    model.sample(ARTICLES[:4], temperature=2.0)
    with jax.log_compiles():
        model.sample(ARTICLES[:4], temperature=0.3)
    assert not any(message.startswith("Compiling") for message in caplog.messages)


def test_samples_are_seeded(model):
    first, again, other = (model.sample(ARTICLES[:1] * 4, seed=seed, temperature=6) for seed in (1, 1, 2))
    assert first == again != other and len(set(first)) > 1


def test_topics_and_steering(model, trained):
    theta, strongest = model.topics(ARTICLES[0], count=2, words=3)
    top = strongest[0]
    assert theta.shape == (3,) and abs(top.weight) == np.abs(theta).max()
    favoured = np.sign(top.weight) * model.params["topics"]["words"][top.dimension]
    assert top.words[0] == model.vocabulary.spellings[4 + favoured.argmax()] and len(top.words) == 3
    # The trained model is too sure of its answer for θ to sway it.
    unsure = ntsumm.Summarizer(
        model.config, model.vocabulary, parallel.replicate(random_params(model.config.model))
    )
    own, theta = unsure.summarize(ARTICLES[0]), unsure.topics(ARTICLES[0]).theta
    assert unsure.summarize(ARTICLES[0], theta=theta) == own
    assert any(
        unsure.summarize(ARTICLES[0], theta=far) != own for far in [*100 * np.eye(3), *-100 * np.eye(3)]
    )
    assert unsure.sample(ARTICLES, theta=[100, 0, 0]) != unsure.sample(ARTICLES, theta=theta)
    with pytest.raises(ntsumm.UserError, match=r"shape \(3,\)"):
        model.summarize(ARTICLES[0], theta=[1, 2])
    assert metrics(trained, "validation")[-1].keys() >= {"kl", "active_dimensions", "shuffled_nll_rise"}


def test_the_command_writes_one_line_for_each_input_and_reports_truncation(trained, model, tmp_path, command):
    rows = [
        {"id": f"n{i}", "text": text}
        for i, text in enumerate([*ARTICLES * 8, "", "the " * 30 + "captain Zed left"])
    ]
    corpus, output = write_jsonl(tmp_path / "in.jsonl", rows), tmp_path / "out.jsonl"
    status, printed, said = command("summarize", corpus, "--run", trained, "--output", output)
    assert (status, printed) == (0, "") and "1 of 322 articles were truncated to 16 tokens" in said
    assert read_jsonl(output) == [{"id": row["id"], "summary": model.summarize(row["text"])} for row in rows]

    status, _, said = command(
        "summarize",
        corpus,
        "--run",
        trained,
        "--output",
        output,
        "--overwrite",
        "--set",
        "data.source_length=40",
    )
    assert status == 0 and "truncated" not in said and "Zed" in read_jsonl(output)[-1]["summary"]


def test_python_reports_truncation_once(trained, capsys):
    model = ntsumm.load(trained)
    for article in (ARTICLES[0], "the " * 30, "the " * 40):
        model.summarize(article)
    assert capsys.readouterr().err.count("1 of 1 articles were truncated to 16 tokens") == 1


def test_the_command_reads_a_text_file_a_folder_and_standard_input(
    trained, model, tmp_path, command, monkeypatch
):
    (tmp_path / "a.txt").write_text(ARTICLES[0])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ARTICLES[0].encode())))
    summary = model.summarize(ARTICLES[0])
    assert command("summarize", tmp_path / "a.txt", "--run", trained)[1] == f"{summary}\n"
    assert command("summarize", "--run", trained)[1] == f"{summary}\n"
    assert json.loads(command("summarize", tmp_path, "--run", trained)[1]) == {"id": "a", "summary": summary}


def test_summarize_overwrites_neither_its_input_nor_other_data(trained, tmp_path, command):
    corpus, other = (write_jsonl(tmp_path / name, ROWS) for name in ("in.jsonl", "other.jsonl"))
    (tmp_path / "link.jsonl").symlink_to(corpus)
    for output in (corpus, tmp_path / "link.jsonl", other):
        assert command("summarize", corpus, "--run", trained, "--output", output)[0] == 2
    assert read_jsonl(corpus) == read_jsonl(other) == ROWS


def test_a_run_and_its_predictions_score_the_same(trained, copy_data, tmp_path, command):
    command("summarize", copy_data, "--split", "test", "--run", trained, "--output", tmp_path / "p.jsonl")
    result = ntsumm.evaluate(trained / "corpus", trained, against=tmp_path / "p.jsonl")
    assert result["rouge1"] == result["against"]["rouge1"] > result["lead"]["rouge1"]
    assert (result["split"], result["count"], result["against"]["p_values"]["rouge1"]) == ("test", 16, 1)


def test_asking_for_short_summaries_lowers_the_minimum_too(trained):
    assert len(ntsumm.load(trained, settings={"decode.max_length": 1}).summarize(ARTICLES[0]).split()) == 1
