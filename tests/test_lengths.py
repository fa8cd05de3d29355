"""Summaries of a length that was asked for, in the document's order, with their sources."""

import io
import itertools
import json
import random
import re
from pathlib import Path

import numpy as np
import pytest
from test_documents import DOCUMENT, MAKERS

import ntsumm
from ntsumm.ids import END
from ntsumm.inference.lines import Length, Line, _best_subset
from ntsumm.inference.requests import Found
from ntsumm.inference.writing import write

ARTICLE = Path(__file__).parent.parent / "docs" / "article.txt"


@pytest.fixture(scope="module")
def model():
    return ntsumm.load()


def written(model, text, summary, length=Length(), selector=None):  # noqa: B008
    """What is made of a search that gave `summary`."""
    (article,) = model.read(text)
    read, V = [token.word for token in article.tokens], model.config.model.output_vocab_size
    ids = [V + read.index(token.word) for token in model.read(summary)[0].tokens]
    return write([Found(np.array([*ids, END]), selector)], article, model.config, model.vocabulary, length)


def random_sentences(rng, count):
    return [
        f"Word{i} " + " ".join(f"w{i}x{j}" for j in range(rng.randint(5, 28))) + "." for i in range(count)
    ]


def test_any_length_is_met_with_whole_sentences_in_order_and_true_sources(model):
    rng = random.Random(0)
    for _ in range(40):
        sentences = random_sentences(rng, 60)
        text = "A Heading\n\n" + "".join(sentence + rng.choice([" ", "\n\n"]) for sentence in sentences)
        own, selector = rng.sample(sentences[:10], 3), np.random.default_rng(0).random(400)
        for length in (Length(rng.randint(1, 40)), Length(words=rng.randint(25, 600))):
            summary = written(model, text, " ".join(own), length, selector)
            lines = summary.text.splitlines()
            assert lines == [sentence for sentence in sentences if sentence in lines]
            assert [text[start:end] for line in summary.lines for start, end in line.sources] == lines
            if length.sentences:
                assert len(lines) == length.sentences and set(own[: length.sentences]) <= set(lines)
            else:
                assert abs(len(summary.text.split()) / length.words - 1) <= 0.2


def test_the_lines_chosen_for_a_number_of_words_are_the_best_of_their_total():
    rng = random.Random(1)
    for _ in range(50):
        lines = [(Line("w " * rng.randint(3, 20), [], [(i, i)]), rng.random()) for i in range(7)]

        def size_and_worth(some):
            return sum(len(x.text.split()) for x, _ in some), sum(len(x.text.split()) * v for x, v in some)

        chosen = _best_subset(lines, 30)
        size, worth = size_and_worth([pair for pair in lines if pair[0] in chosen])
        subsets = [size_and_worth(some) for n in range(1, 8) for some in itertools.combinations(lines, n)]
        assert worth == pytest.approx(max(other for total, other in subsets if total == size))
        assert 24 <= size <= 36 or not any(24 <= total <= 36 for total, _ in subsets)


def test_an_opening_that_leans_on_an_earlier_sentence_gets_that_sentence(model):
    first, leaning = "The board has ordered a ferry for the island route.", "They expect it in May."
    rest = random_sentences(random.Random(0), 12)
    text = " ".join([first, leaning, *rest])
    assert written(model, text, rest[0]).text == rest[0]
    assert written(model, " ".join([first, *rest[:4]]), rest[0]).text == f"{first}\n{rest[0]}"
    assert written(model, text, leaning).text == f"{first}\n{leaning}"
    assert written(model, text, leaning, Length(1)).text == first


def test_a_heading_is_not_quoted(model):
    sentences = random_sentences(random.Random(0), 12)
    text = "Island gets ferry\n\n" + " ".join(sentences)
    assert written(model, text, f"Island gets ferry. {sentences[1]}").text == sentences[1]


@pytest.mark.parametrize(
    "asked", [{"words": 0}, {"sentences": 1.5}, {"words": 10**6}, {"words": 9, "sentences": 1}]
)
def test_a_length_that_makes_no_sense_is_refused(model, asked):
    with pytest.raises(ntsumm.UserError, match=r"whole number|not both"):
        model.summarize("Text.", **asked)


def test_the_command_and_python_give_lengths_and_sources(model, command):
    text = ntsumm.read(ARTICLE)
    assert len(command("summarize", ARTICLE, "--sentences", 5)[1].splitlines()) == 5
    row = json.loads(command("summarize", ARTICLE, "--words", 80, "--sources")[1])
    assert (row["summary"], row["sources"]) == model.with_sources(text, words=80)
    assert row["summary"] == model.summarize(text, words=80) and 64 <= len(row["summary"].split()) <= 96
    for line, (source,) in zip(row["summary"].splitlines(), row["sources"], strict=True):
        assert text[source["start"] : source["end"]] == source["text"]
        assert re.findall(r"\w+", line.lower()) == re.findall(r"\w+", source["text"].lower())


def test_a_mixed_folder_gives_one_summary_for_one_text_and_names_what_it_cannot_read(tmp_path, command):
    for extension, save in zip(["txt", "md", "html", "pdf", "docx", "eml"], MAKERS.values(), strict=True):
        data = save(DOCUMENT)
        (tmp_path / f"plan.{extension.upper()}").write_bytes(data.encode() if isinstance(data, str) else data)
    (tmp_path / "cut.pdf").write_bytes(b"%PDF-1.7 and no more")
    (tmp_path / "sums.xlsx").write_bytes(b"PK")
    status, printed, said = command("summarize", tmp_path)
    rows = list(map(json.loads, printed.splitlines()))
    assert len({row["id"] for row in rows}) == 6 and len({row["summary"] for row in rows}) == 1
    assert "Ann Reed" not in printed and "Library to stay" not in printed
    assert status == 2 and "cut.pdf" in said and "sums.xlsx" in said and "2 of the files" in said


@pytest.mark.parametrize("form", ["html", "pdf", "docx", "eml"])
def test_a_piped_document_is_never_summarized_as_markup(form, command, monkeypatch):
    data = MAKERS[form](DOCUMENT)
    monkeypatch.setattr(
        "sys.stdin", io.TextIOWrapper(io.BytesIO(data.encode() if isinstance(data, str) else data))
    )
    status, _, said = command("summarize")
    assert status == 2 and f"--format {form}" in said


@pytest.mark.parametrize(
    ("sentence", "cut", "expected"),
    [
        ("The family of Tom Reed has filed a suit.", "Tom Reed has filed a suit.", None),
        ("The room will open, if the board agrees.", "The room will open.", None),
        ("The room, which was dark, has a new lamp.", "The room, which was dark.", None),
        ("Ann Reed did not win the vote.", "Ann Reed did win the vote.", None),
        ("Why was the room dark?", "Why was the room dark.", None),
        ("Ostwick (Reuters) The room opened.", "Ostwick (Reuters) The room opened.", "The room opened."),
        ("The room opened at ten, the board said.", "The room opened.", "The room opened at ten."),
    ],
)
def test_a_cut_that_search_was_driven_to_is_undone(model, sentence, cut, expected):
    text = f"{sentence} " + " ".join(random_sentences(random.Random(0), 4))
    assert written(model, text, cut).text == (expected or sentence)
