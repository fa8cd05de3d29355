import dataclasses
import itertools
import json
import random

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from rouge_score.rouge_scorer import RougeScorer
from support import SHARED, needs_real_data, read_jsonl, write_jsonl

import ntsumm
from ntsumm import functional
from ntsumm.config import freeze
from ntsumm.data.readers import Document
from ntsumm.evaluation.baselines import centrality
from ntsumm.evaluation.overlap import trained_on
from ntsumm.evaluation.rouge import METRICS, rouge
from ntsumm.evaluation.scores import style
from ntsumm.evaluation.statistics import intervals, p_values
from ntsumm.runs.folder import Run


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


@pytest.mark.parametrize(("count", "reach"), [(1, 97.5), (2, 84.19), (10, 30.85), (100, 3.62)])
def test_scores_that_are_all_alike_get_clopper_and_pearsons_interval(count, reach):
    found = intervals(np.tile([0.0, 100.0], (count, 1)), seed=0)
    assert_allclose(found, [[0, reach], [100 - reach, 100]], atol=0.01)


@pytest.mark.parametrize("count", [2, 5])
def test_intervals_of_a_few_articles_cover_the_true_mean(count):
    bounds = intervals(np.random.default_rng(0).normal(40, 12, (count, 400)), seed=0)
    assert ((bounds[:, 0] < 40) & (bounds[:, 1] > 40)).mean() >= 0.95


def test_long_summaries_score_as_in_rouge_score():
    rng = random.Random(1)
    text = lambda: "\n".join(" ".join(rng.choices("abcdefghij-", k=rng.randint(1, 30))) for _ in range(9))  # noqa: E731
    scorer = RougeScorer(METRICS)
    for summary, reference in ((text(), text()[: rng.randint(40, 200)] + "\na") for _ in range(30)):
        assert rouge(summary, [reference]) == [s.fmeasure for s in scorer.score(reference, summary).values()]


def test_several_references_are_combined_as_the_output_says(tmp_path, command):
    (tmp_path / "a.csv").write_text("dialogue,one,two,three\nCats nap.,Cats nap.,Cats purr.,Owls hoot.\n")
    arguments = (
        "evaluate",
        "--data",
        tmp_path / "a.csv",
        "--baseline",
        "lead1",
        "--summary-column",
        "one,two",
    )
    for options, score, note in [
        ((), 100, "up to 2 references. Each score is against the best"),
        (("--references", "mean"), 75, "the mean"),
        (("--references", "mean", "--summary-column", "three"), 50, "up to 3"),
    ]:
        result = json.loads(command(*arguments, *options, "--json")[1])
        assert (
            result["rouge1"] == result["lead"]["rouge1"] == score and note in command(*arguments, *options)[1]
        )
    assert (result["references"], result["most_references"]) == ("mean", 3)


def test_articles_that_a_run_was_trained_on_are_left_out(trained, copy_data, tmp_path):
    old, new = read_jsonl(copy_data / "train.jsonl")[:5], read_jsonl(copy_data / "test.jsonl")
    old[0]["article"] = old[0]["article"].upper().replace(" ", "  ")
    mixed = write_jsonl(tmp_path / "mixed.jsonl", old + new)
    result = ntsumm.evaluate(mixed, trained)
    assert (result["count"], result["trained_on"]) == (16, 5)
    assert result["rouge1"] == ntsumm.evaluate(copy_data, trained)["rouge1"]
    with pytest.raises(ntsumm.UserError, match="trained on all 5"):
        ntsumm.evaluate(write_jsonl(tmp_path / "old.jsonl", old), trained)

    articles = [row["article"] for row in old + new]
    for name, source, places in (("same", copy_data, set(range(5))), ("other", mixed, set())):
        ntsumm.prepare(source, tmp_path / name)
        run = dataclasses.replace(
            Run.open(trained), folder=tmp_path / f"{name}-run", corpus=str(tmp_path / name)
        )
        run.write()
        assert trained_on(run.folder, articles) == places
    dataclasses.replace(run, init_from=str(trained)).write()
    assert trained_on(run.folder, articles) == set(range(5))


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
    assert "100.00 [15.81, 100.00]" in table and "+75.00" in table and "lead1" in table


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


def test_centrality_is_pagerank_over_the_whole_matrix_of_cosines():
    rng = np.random.default_rng(0)
    sentences = [list(rng.choice(list("abcdefghij"), rng.integers(1, 9))) for _ in range(12)]
    counts = np.array([[sentence.count(word) for word in "abcdefghij"] for sentence in sentences])
    vectors = counts * np.log(1 + 12 / (counts > 0).sum(0))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T
    expected = np.linalg.solve(np.eye(12) - 0.85 * cosines / cosines.sum(0), np.full(12, 0.15 / 12))
    assert_allclose(centrality(sentences), expected, rtol=1e-4)


def test_lead_and_lexrank_have_the_references_length_or_the_one_asked_for(tmp_path, command):
    article = "Rain fell today. Cats nap often. Cats chase mice. Mice nap rarely. Owls hunt mice."
    pair = write_jsonl(tmp_path / "pair.jsonl", [{"article": article, "summary": "Rain fell today"}])
    result = ntsumm.evaluate(pair, baseline="lexrank", against="lead")
    assert (result["words"], result["rouge1"]) == (3, 0)
    assert result["against"]["rouge1"] == result["lead_at_length"]["rouge1"] == 100
    for name in ("lead", "lexrank"):
        result = json.loads(
            command("evaluate", "--data", pair, "--baseline", name, "--words", 10, "--json")[1]
        )
        assert result["words"] == result["lead_at_length"]["words"] == 9


def test_summaries_with_a_number_that_the_article_lacks_are_counted(tmp_path):
    pairs = write_jsonl(
        tmp_path / "pairs.jsonl", [{"article": "It rose 12.5% to $1,300.", "summary": "Up."}] * 4
    )
    (tmp_path / "p.txt").write_text("Q4 rose 12.5%.\nIt rose 12%.\nTo $1,300.\nTo 300.\n")
    assert ntsumm.evaluate(pairs, predictions=tmp_path / "p.txt")["invented_numbers"] == 50


def test_several_runs_make_one_table_with_the_spread_between_seeds(trained, copy_data, tmp_path, command):
    model, runs = ntsumm.load(trained), [tmp_path / name for name in ("a", "b", "other")]
    blank = jax.tree.map(np.zeros_like, model.params)
    variants = [({}, model.params), ({"train.seed": 1}, blank), ({"train.seed": 2, "train.clip": 9}, blank)]
    for run, (settings, params) in zip(runs, variants, strict=True):
        functional.save(ntsumm.load(trained), params, run)
        dataclasses.replace(Run.open(run), config=freeze(model.config, settings)).write()
    result = ntsumm.evaluate(copy_data, runs)
    first, second, _ = (report["rouge1"] for report in result["runs"])
    (group,) = result["seeds"]
    assert first == ntsumm.evaluate(copy_data, trained)["rouge1"] > second
    assert group["runs"] == [str(run) for run in runs[:2]]
    assert group["mean"]["rouge1"] == pytest.approx((first + second) / 2)
    assert group["deviation"]["rouge1"] == pytest.approx((first - second) / 2**0.5)
    status, printed, _ = command("evaluate", "--data", copy_data, "--run", *runs)
    assert status == 0 and f"2 seeds of {runs[0]}" in printed and str(runs[2]) in printed
