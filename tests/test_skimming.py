"""Whole documents: what the skimmer sees, what is read, and summaries in parts."""

import collections
import itertools
import shutil

import jax
import numpy as np
import pytest
from support import SKIMMING, metrics, needle_task, tiny, write_jsonl

import ntsumm
from ntsumm.config import freeze
from ntsumm.data import ranking
from ntsumm.data.corpus import Corpus
from ntsumm.data.features import CodedCorpus, Features, coded, sentence_lengths, token_codes
from ntsumm.data.passages import parts_of
from ntsumm.data.variation import jumbled, supported
from ntsumm.inference import skimming
from ntsumm.runs.folder import Run
from ntsumm.runs.state import nested
from ntsumm.training.examples import Examples
from ntsumm.training.fit import fit_to_data
from ntsumm.training.presets import load_config
from ntsumm.training.skimmer_fit import drawn_in_order, fit_skimmer

ROWS = needle_task(16, 9, needles=2)
CONFIG = tiny(
    "fast",
    SKIMMING,
    {"data.parts": 2, "train.steps": 300, "rl.steps": 2, "validation.every": 150, "decode.extract": None},
)


def codes(text):
    return token_codes(text.split())


def random_text(rng, sentences):
    return " ".join(
        " ".join(rng.choice(list("abcdef,"), rng.integers(1, 7))) + " ." for _ in range(sentences)
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("needles")
    for seed, (split, count) in enumerate({"train": 200, "validation": 8}.items()):
        write_jsonl(folder / "data" / f"{split}.jsonl", needle_task(count, seed, needles=2))
    ntsumm.train(CONFIG, folder / "data", folder / "run", steps=150)
    shutil.copytree(folder / "run", folder / "stopped")
    return ntsumm.train(CONFIG, run=folder / "run").run


@pytest.fixture(scope="module")
def model(run):
    return ntsumm.load(run)


def test_counts_and_labels_are_those_of_plain_counting():
    rng = np.random.default_rng(0)
    for _ in range(20):
        article, summary = random_text(rng, 8) + " a .", random_text(rng, 3) + " b ."

        def ngrams(text):
            lines = [line.replace(",", "").split() for line in text.split(".")]
            pairs = [pair for line in lines for pair in itertools.pairwise(["", *line])]
            return [word for _, word in pairs], pairs

        features = Features(coded(codes(article)))
        labels = features.labels(coded(codes(summary)))
        for ours, theirs, found, label in zip(
            ngrams(article), ngrams(summary), (features.of_word, features.of_bigram), labels, strict=True
        ):
            assert found.total.tolist() == [ours.count(x) for x in ours]
            assert found.first.tolist() == [ours.index(x) for x in ours]
            assert found.earlier.tolist() == [ours[:at].count(x) for at, x in enumerate(ours)]
            assert label.tolist() == [theirs.count(x) for x in ours]


def test_a_sentence_ends_after_its_stops_and_closing_marks_or_at_a_limit():
    assert sentence_lengths(codes('a " b ! ? " c , d . e')).tolist() == [6, 4, 1]
    assert sentence_lengths(codes("a . " + "b " * 300)).tolist() == [2, 256, 44]


@pytest.mark.parametrize("seed", range(10))
def test_each_sentence_in_the_ranking_adds_most_to_those_before_it(seed):
    rng = np.random.default_rng(seed)
    features = Features(coded(codes(random_text(rng, 7).replace(",", "g"))))
    chances = rng.random((2, len(features))).astype(np.float32)
    keys, left = (features.text.codes_N, features.bigrams_N), collections.defaultdict(lambda: 1.0)
    words = [range(start, end) for start, end in itertools.pairwise(features.bounds)]

    def worth(sentence):
        gains = [chances[n, at] * left[n, keys[n][at]] * [1, 2][n] for n in (0, 1) for at in words[sentence]]
        return sum(gains) / (len(words[sentence]) + 3)

    order = ranking.ranked(features, chances, 1000).order.tolist()
    assert sorted(order) == list(range(7))
    for place, sentence in enumerate(order):
        assert worth(sentence) == pytest.approx(max(map(worth, order[place:])), rel=1e-4)
        for n, at in itertools.product((0, 1), words[sentence]):
            left[n, keys[n][at]] *= chances[n, at]


def test_a_sentence_of_a_reference_goes_to_the_passage_that_holds_it_and_has_room():
    read = [codes("cats nap daily . owls hoot ."), codes(""), codes("bees hum loudly .")]
    assert parts_of(codes("bees hum . cats nap ."), read).tolist() == [2, 2, 2, 0, 0, 0]
    assert sorted(parts_of(codes("cats nap . owls hoot ."), read)) == [0, 0, 0, 2, 2, 2]


def test_what_matters_is_found_anywhere_and_written_in_parts(model, capsys):
    summaries = model.summarize([row["article"] for row in ROWS])
    assert sum(summary == row["summary"] for summary, row in zip(summaries, ROWS, strict=True)) >= 12
    assert "truncated" not in capsys.readouterr().err
    assert model.summarize(["", "?", "Today."]) == ["", "?", "Today."]


def test_a_document_is_read_alike_alone_among_others_and_in_other_stretches(model, monkeypatch):
    def read(texts):
        found = model.read(texts)[-1]
        return found.tokens, [part.hints_SxH.tolist() for part in found.parts]

    texts = [row["article"] for row in ROWS]
    alone = read(texts[-1:])
    monkeypatch.setattr(skimming, "STRETCH", 64)
    assert read(texts) == alone


def test_training_reads_what_summarizing_would_by_the_network_that_has_not_seen_the_article(run, model):
    corpus, skimmer = Corpus(run / "corpus"), nested(Run.open(run).model().weights)["skimmer"]
    examples = Examples(model.config, corpus, skimmer)
    for pair, document in zip(corpus.validation, corpus.texts.read("validation"), strict=True):
        other = jax.tree.map(lambda x: x[[1 - examples.coded.half(pair)]], skimmer)  # noqa: B023
        (article,) = skimming.read_skimmed(other, [document.article], model.config)
        for example, part in zip(examples[[2 * pair, 2 * pair + 1]], article.parts, strict=True):
            assert [corpus.spellings[x].lower() for x in example.article] == [x.word for x in part.tokens]
            np.testing.assert_array_equal(example.hints_SxH, part.hints_SxH)


def test_each_network_is_trained_on_its_own_half_alone(run, monkeypatch):
    corpus, seen = Corpus(run / "corpus"), []
    monkeypatch.setattr(
        "ntsumm.training.skimmer_fit._fit_half",
        lambda _, order, params, random, longest: seen.append(order) or params,
    )
    fit_skimmer(freeze(CONFIG, {"train.skimmer_articles": 100}), corpus)
    assert sorted(list({CodedCorpus(corpus).half(pair) for pair in order}) for order in seen) == [[0], [1]]
    assert [len(set(order)) for order in seen] == [50, 50]


def test_the_skimmer_meets_pairs_in_proportion_to_their_weights_and_none_twice_in_a_pass():
    random, weights = np.random.default_rng(0), np.array([1.0, 2, 7])
    last = [drawn_in_order(weights, 1, random)[0] for _ in range(4000)]
    np.testing.assert_allclose(np.bincount(last) / 4000, weights / 10, atol=0.025)
    order = drawn_in_order(weights, 8, random)
    assert len(order) == 8 and order[0] != order[1] and set(order[2:5]) == set(order[5:]) == {0, 1, 2}


def test_a_run_resumes_exports_and_is_fine_tuned_with_its_skimmer(run, model, tmp_path):
    stopped = run.with_name("stopped")
    ntsumm.train(CONFIG, run=stopped, steps=200)
    ntsumm.train(CONFIG, run=stopped)
    ours, theirs = (Run.open(folder).model("latest").weights for folder in (run, stopped))
    np.testing.assert_equal(ours, theirs)
    ntsumm.export(run, tmp_path / "model")
    texts = [row["article"] for row in ROWS]
    assert ntsumm.load(tmp_path / "model").summarize(texts) == model.summarize(texts)
    settings = {"train.skimmer_articles": 2}
    ntsumm.train(CONFIG, run / "corpus", tmp_path / "tuned", init_from=run, steps=1, settings=settings)
    tuned = Run.open(tmp_path / "tuned").model().weights
    np.testing.assert_allclose(tuned["skimmer.word.hashed"], ours["skimmer.word.hashed"], atol=0.01)
    assert metrics(tmp_path / "tuned", "validation")[0]["rouge1"] > 80


@pytest.mark.parametrize("extract", [False, True])
def test_a_book_gets_a_summary_of_any_length_from_all_of_it(run, extract):
    (book,) = needle_task(1, 3, sentences=6000, needles=40)
    model, text = ntsumm.load(run, settings={"decode.extract": extract}), book["article"]
    names = [line.split()[1] for line in book["summary"].splitlines()]
    for words in (400, 3000):
        summary, sources = model.with_sources(text, words=words)
        assert abs(len(summary.split()) / words - 1) < 0.1 and all(name in summary for name in names)
        assert all(text[x["start"] : x["end"]] == x["text"] for line in sources for x in line)
    assert len(model.summarize(text, sentences=7).splitlines()) == 7


def test_extracts_are_the_best_sentences_to_the_usual_length(run):
    model = ntsumm.load(run, settings={"decode.extract": True, "decode.usual_length": 14})
    for row in ROWS:
        wanted = [f"{line.strip()}." for line in row["article"].split(".") if "captain" in line]
        assert model.summarize(row["article"]).splitlines() == wanted


def test_a_higher_length_penalty_lengthens_an_extract(run):
    def lines(length, penalty):
        settings = {"decode.extract": True, "decode.usual_length": length, "decode.length_penalty": penalty}
        return ntsumm.load(run, settings=settings).summarize(ROWS[0]["article"]).splitlines()

    assert lines(7, 2) == lines(14, 1) and len(lines(7, 1)) == 1 < len(lines(7, 2))


def test_a_trace_has_every_sentence_and_each_part_attends_to_its_own_passage(model):
    text, summary = ROWS[0]["article"], ROWS[0]["summary"]
    trace, (article,) = model.trace(text, summary), model.read(text)
    assert " ".join(text[start:end] for start, end, _ in trace.skimmed) == text
    best = sorted(trace.skimmed, key=lambda sentence: -sentence.score)[:2]
    assert all("captain" in text[start:end] for start, end, _ in best)
    in_first = trace.attention_TxS[:, : len(article.parts[0].tokens)].sum(1)
    np.testing.assert_allclose(in_first, [1] * 4 + [0] * 5, atol=1e-4)
    # The score also counts the first part's end, which is all but certain.
    assert model.score(text, summary) == pytest.approx(trace.log_probs_T.sum(), abs=0.2)
    assert trace._repr_html_().count('class="nt-sentence"') == 30


@pytest.mark.parametrize(("words", "parts"), [(20, 1), (60, 1), (300, 4), (700, 10)])
def test_lengths_follow_from_the_corpus(words, parts, tmp_path):
    rows = [{"article": f"w{i} " + "a b c . " * 400, "summary": "a b c . " * (words // 4)} for i in range(30)]
    ntsumm.prepare(write_jsonl(tmp_path / "pairs.jsonl", rows), tmp_path / "corpus")
    corpus, config = Corpus(tmp_path / "corpus"), load_config("fast")
    fitted = fit_to_data(config, corpus, corpus.vocabulary(config))
    assert fitted.data.parts == parts and fitted.decode.usual_length == words
    assert words < parts * min(fitted.data.target_length, fitted.decode.max_length) < 1.5 * words
    assert 0.45 * words < parts * fitted.decode.min_length < 0.7 * words


@pytest.mark.parametrize(
    ("summary", "kept"),
    [
        ("sales rose to 12 million . costs fell .", None),
        (
            "q4 sales rose to 12 million against a forecast of 11 million . costs fell .",
            "q4 sales rose to 12 million . costs fell .",
        ),
        ("costs fell to 9 million . sales rose .", "sales rose ."),
        ("in 2021 costs fell to 9 million . sales rose .", "sales rose ."),
        ("costs fell to 9 million .", None),
    ],
)
def test_no_statement_of_a_number_that_was_not_read_is_taught(summary, kept):
    places = supported(codes(summary), codes("in 2021 , sales were 12 million ."))
    assert " ".join(np.array(summary.split())[places]) == (kept or summary)


def test_rare_numbers_have_no_place_in_the_vocabulary(tmp_path):
    rows = [{"article": f"in 2021 we sold {i % 10} w{i % 10} x{i}", "summary": "sold"} for i in range(60)]
    ntsumm.prepare(write_jsonl(tmp_path / "pairs.jsonl", rows), tmp_path / "corpus")
    plain, copying = (
        set(Corpus(tmp_path / "corpus").vocabulary(freeze({"data.copy_numbers": flag})).words)
        for flag in (0, 1)
    )
    assert plain - copying == set("0123456789") and {"2021", "w3"} <= copying


def test_noise_keeps_sentences_whole_and_drops_about_its_share():
    passage, rng = codes(" ".join(f"a{i} b{i} ." for i in range(400))), np.random.default_rng(0)
    places = jumbled(passage, 0.25, rng).reshape(-1, 3)
    assert (places % 3 == [0, 1, 2]).all() and len(set(places[:, 0])) == len(places)
    assert 270 < len(places) < 330 and (np.diff(places[:, 0]) < 0).any()
