import itertools
import json
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose
from rouge_score.rouge_scorer import RougeScorer
from support import SHARED, needs_real_data, write_jsonl

import ntsumm
from ntsumm.data.readers import Document
from ntsumm.evaluation.rouge import METRICS, rouge
from ntsumm.evaluation.scores import style
from ntsumm.evaluation.statistics import intervals, p_values


def test_scores_are_identical_to_rouge_scores_on_ascii():
    rng = random.Random(0)
    words = ["the", "The", "runs", "running", "cat's", "U.S.", "a_b", "3.5", "-", "generously", "dying", "x"]
    line = lambda: " ".join(rng.choices(words[: rng.randint(1, 12)], k=rng.randint(1, 12)))  # noqa: E731
    text = lambda: "\n".join(line() for _ in range(rng.randint(1, 4))) if rng.random() > 0.03 else ""  # noqa: E731
    scorer = RougeScorer(METRICS, use_stemmer=True)
    for _ in range(400):
        summary, references = text(), [text() for _ in range(rng.randint(1, 3))]
        assert rouge(summary, references) == [
            score.fmeasure for score in scorer.score_multi(references, summary).values()
        ]


@pytest.mark.parametrize(
    "text",
    [
        "Кошка спит дома.",
        "বিড়াল ঘরে ঘুমাচ্ছে।",
        "猫在家里睡觉。",
        "बिल्ली सो रही है।",
        "نام القط هنا",
        "Été à Noël",
    ],
)
def test_identical_texts_score_100_in_any_script(text):
    assert rouge(text, [text]) == [1, 1, 1, 1]
    assert rouge(text, ["Собака 狗 কুকুর ete"]) == [0, 0, 0, 0]


def test_sentences_on_one_line_are_split_for_rouge_lsum():
    assert rouge("Dogs bark. Cats nap.", ["Cats nap.\nDogs bark."])[2:] == [0.5, 1]


def test_style():
    document = Document("0", "Red fox ran home", ("x",))
    assert style(["red fox ran red fox ran off"], [document]) == pytest.approx(
        {
            "words": 7,
            "repeated_trigrams": 20,
            "novel_1grams": 100 / 7,
            "novel_2grams": 100 / 3,
            "novel_3grams": 60,
        }
    )


def test_intervals_are_seeded_and_agree_with_the_normal_approximation():
    scores = np.random.default_rng(0).normal(40, 10, (900, 2))
    found = intervals(scores, seed=1)
    assert_allclose(found, scores.mean(0)[:, None] + np.outer(scores.std(0) / 30, [-1.96, 1.96]), atol=0.07)
    assert (found == intervals(scores, seed=1)).all() and (found != intervals(scores, seed=2)).all()


def test_the_paired_test_agrees_with_enumeration():
    differences = np.random.default_rng(0).normal([0, 0.6, 3, 0], [1, 1, 1, 0], (10, 4))
    swaps = np.array(list(itertools.product((1, -1), repeat=10))) @ differences
    assert_allclose(
        p_values(differences, 0), (abs(swaps) >= abs(differences.sum(0)) - 1e-9).mean(0), atol=0.03
    )


@pytest.fixture
def data(tmp_path):
    rows = [
        {
            "id": "a",
            "article": "Cats nap. Dogs bark. Fish swim. Owls hoot.",
            "target": ["Owls hoot.", "Cats nap."],
        },
        {"id": "b", "article": "", "target": ["Bees hum."]},
        {"id": "c", "article": "No reference.", "target": []},
    ]
    return write_jsonl(tmp_path / "data.jsonl", rows)


def test_predictions_are_matched_by_id_and_compared_with_a_baseline(tmp_path, data, command):
    rows = [
        {"id": "c", "summary": ""},
        {"id": "b", "summary": "Bees hum."},
        {"id": "a", "summary": "Cats nap."},
    ]
    arguments = (
        "evaluate",
        "--data",
        data,
        "--predictions",
        write_jsonl(tmp_path / "p.jsonl", rows),
        "--against",
        "lead3",
    )
    result = json.loads(command(*arguments, "--json")[1])
    assert [result[key] for key in (*METRICS, "count", "without_reference")] == [100, 100, 100, 100, 2, 1]
    assert (result["lead"]["system"], result["lead"]["rouge1"]) == ("lead1", 50)
    assert (result["against"]["rouge1"], result["against"]["difference"]["rouge1"]) == (25, 75)
    table = command(*arguments)[1]
    assert "100.00 [100.00, 100.00]" in table and "+75.00" in table and "lead1" in table


def test_blank_lines_after_the_predictions_are_passed_over(tmp_path, data):
    (tmp_path / "p.txt").write_text("Cats nap.\nBees hum.\n\n\n \n")
    assert ntsumm.evaluate(data, predictions=tmp_path / "p.txt")["rouge1"] == 100


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"id": "a", "summary": "x"}], "no summary for 2 articles, the first with id 'b'"),
        ([{"summary": "x"}], "1 summaries for 3"),
    ],
)
def test_predictions_that_do_not_cover_the_data_are_refused(tmp_path, data, rows, message):
    with pytest.raises(ntsumm.UserError, match=message):
        ntsumm.evaluate(data, predictions=write_jsonl(tmp_path / "p.jsonl", rows))


@needs_real_data
def test_see_et_als_released_summaries_get_their_known_scores():
    result = ntsumm.evaluate(SHARED / "cnndm", predictions=SHARED / "see2017" / "pointer-gen-cov.jsonl.gz")
    assert result["count"] == 11_490 and result["lead"]["system"] == "lead3"
    assert_allclose([result[metric] for metric in METRICS], [39.26, 17.23, 26.78, 36.17], atol=0.01)
    assert_allclose([result["lead"][metric] for metric in METRICS], [40.08, 17.51, 25.04, 36.37], atol=0.3)
