"""Preparing a corpus, and the batches that come of it."""

import csv
import json
import random

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal
from support import SHARED, copy_task, needs_real_data, read_jsonl, tiny, write_jsonl

import ntsumm
from ntsumm.config import freeze
from ntsumm.data import workers
from ntsumm.data.batches import BatchPlan
from ntsumm.data.corpus import MANIFEST, Corpus
from ntsumm.data.encode import Shape, encode_pairs
from ntsumm.data.readers import open_source
from ntsumm.ids import END, PAD, UNK
from ntsumm.text.tokens import normalize
from ntsumm.training.feed import Feed
from ntsumm.training.fit import fit_to_data
from ntsumm.training.presets import load_config


def prepared(folder, name="corpus", **splits):
    for split, rows in splits.items():
        write_jsonl(folder / f"{name}-text" / f"{split}.jsonl", rows)
    report = ntsumm.prepare(folder / f"{name}-text", folder / name)
    return Corpus(folder / name), report


def pair(article, summary):
    return {"article": article, "summary": summary}


def varied(count, lengths, seed=0):
    rng = random.Random(seed)
    return [
        pair(f"p{seed}x{i} " + "a " * rng.randint(5, 90), "b " * rng.choice(lengths) + ".")
        for i in range(count)
    ]


def test_the_report_counts_what_was_kept_dropped_and_shared(tmp_path):
    train = [
        pair("We saw Paris.", "Paris"),
        pair("They saw Paris. " * 200, "They saw"),
        pair(" ", "x"),
        pair("x", ""),
        pair("HELD  out", "x"),
    ]
    corpus, report = prepared(
        tmp_path, train=train, dev=[pair("Held out", "Paris fell now")], test=[pair("held out", "y")]
    )
    assert report["pairs"] == {"train": 2, "validation": 1, "test": 1}
    assert report["dropped"] == {
        "train with an empty article": 1,
        "train with an empty summary": 1,
        "train with a held-out article": 1,
    }
    assert set(report["overlap"]) == {
        f"articles in {a}" for a in ("train and test", "train and validation", "validation and test")
    }
    assert report["articles"] == {
        "median_tokens": 402,
        "most_tokens": 800,
        "limit": 400,
        "truncated": 0.5,
        "unknown": 1,
    }
    assert report["summaries"]["unknown"] == 0.5
    assert [normalize(corpus.spellings[word]) for word in corpus.summary(corpus.train[0])] == ["paris", "."]
    assert set(corpus.vocabulary(freeze()).spellings[4:]) == {".", "saw", "Paris"}


def test_a_carved_split_is_stable_and_shares_no_article(tmp_path):
    rows = copy_task(200, 0)
    rows += [row | {"article": row["article"].upper()} for row in rows]
    carved = []
    for name, ordered in (("a", rows), ("b", rows[::-1])):
        corpus, report = prepared(tmp_path, name, train=ordered)
        train, validation = (
            {corpus.article(i).tobytes() for i in split} for split in (corpus.train, corpus.validation)
        )
        assert report["validation_carved"] and len(validation) == 10 and not train & validation
        carved.append([document.id for document in corpus.texts.read("validation")])
    assert carved[0] == carved[1]


def assert_same_arrays(tmp_path, paths):
    for i, path in enumerate(paths):
        ntsumm.prepare(path, tmp_path / f"out{i}")
        for name in ("tokens.bin", "offsets.npy", "train.npy", "validation.npy", "words.json", "ranking.npy"):
            assert (tmp_path / f"out{i}" / name).read_bytes() == (tmp_path / "out0" / name).read_bytes(), path


def test_the_same_pairs_in_any_format_prepare_to_the_same_arrays(tmp_path):
    pairs = [(f'Café {i} opened; it\'s "big".', [f"Café {i} opens", "It is big"]) for i in range(12)]
    rows = [pair(article, "\n".join(lines)) for article, lines in pairs]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    with (tmp_path / "a.CSV").open("w", encoding="cp1252", newline="") as file:
        csv.writer(file, delimiter=";").writerows(
            [["My data"], [" TEXT", "Highlights"], *(row.values() for row in rows)]
        )
    (tmp_path / "a.json").write_text(
        json.dumps([{"document": a, "highlights": s} for a, s in pairs]), "utf-16"
    )
    (tmp_path / "a.src").write_text("".join(f"{article}\n" for article, _ in pairs), "utf-8")
    (tmp_path / "a.tgt").write_text(
        "".join(f"<t> {a} . </t> <t> {b} . </t>\n" for _, (a, b) in pairs), "utf-8"
    )
    (tmp_path / "stories").mkdir()
    for i, (article, lines) in enumerate(pairs):
        (tmp_path / "stories" / f"{i}.story").write_text(
            "\n\n@highlight\n\n".join([article, *lines]), "utf-8"
        )
    names = ("a.parquet", "a.CSV", "a.json", "a.src", "stories")
    assert_same_arrays(
        tmp_path, [write_jsonl(tmp_path / "a.jsonl", rows), *(tmp_path / name for name in names)]
    )


def test_workers_give_the_arrays_of_one_process(tmp_path, copy_data, monkeypatch):
    ntsumm.prepare(copy_data, tmp_path / "out0")
    monkeypatch.setattr(workers, "BLOCK_CHARS", 500)
    monkeypatch.setattr(workers.loky, "cpu_count", lambda: 2)
    assert_same_arrays(tmp_path, [copy_data, copy_data])


@needs_real_data
@pytest.mark.parametrize("name", ["story", "val_013.bin", "kaggle.csv", "val.txt.src"])
def test_real_files_prepare_as_their_jsonl_does(tmp_path, name):
    rows = [pair(d.article, d.references[0]) for d in open_source(SHARED / "formats" / name).read()]
    assert_same_arrays(tmp_path, [SHARED / "formats" / name, write_jsonl(tmp_path / "a.jsonl", rows)])


def test_prepare_loses_nothing_and_refuses_newer_formats(tmp_path, copy_data):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ntsumm.UserError, match="already holds something else"):
        ntsumm.prepare(copy_data, tmp_path)
    broken = write_jsonl(tmp_path / "broken.jsonl", copy_task(50, 0))
    broken.write_text(broken.read_text() + '{"article": ')
    with pytest.raises(ntsumm.UserError, match="line 51"):
        ntsumm.prepare(broken, tmp_path / "out")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken.jsonl", "notes.txt"]
    with pytest.raises(ntsumm.UserError, match="too few pairs"):
        ntsumm.prepare(write_jsonl(tmp_path / "one.jsonl", copy_task(1, 0)), tmp_path / "out")

    assert ntsumm.prepare(copy_data, tmp_path / "out") == ntsumm.prepare(copy_data, tmp_path / "out")
    assert len(read_jsonl(tmp_path / "out" / "text" / "test.jsonl")) == 16
    (tmp_path / "out" / MANIFEST).write_text('{"format": 99}')
    with pytest.raises(ntsumm.UserError, match="upgrade ntsumm"):
        Corpus(tmp_path / "out")


def test_a_shard_moved_to_another_split_is_other_data(tmp_path):
    for i, split in enumerate(("train", "train", "dev")):
        write_jsonl(tmp_path / "text" / split / f"{i}.jsonl", copy_task(10, i))
    ntsumm.prepare(tmp_path / "text", tmp_path / "out")
    (tmp_path / "text/train/1.jsonl").rename(tmp_path / "text/dev/1.jsonl")
    with pytest.raises(ntsumm.UserError, match="already holds something else"):
        ntsumm.prepare(tmp_path / "text", tmp_path / "out")


@pytest.mark.parametrize("out", [".", "../link", "~/empty"])
def test_an_empty_folder_is_filled_however_it_is_named(out, copy_data, tmp_path, monkeypatch):
    folder = tmp_path / "empty"
    (folder / ".0123abcd.partial").mkdir(parents=True)  # Of a process that was killed.
    (tmp_path / "link").symlink_to(folder)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("HOME", str(tmp_path))
    ntsumm.prepare(copy_data, out)
    assert len(Corpus(".").train) == 400 and not list(folder.glob(".*"))
    assert ntsumm.evaluate(out, baseline="lead1")["count"] == 16


def test_copy_ids_are_given_after_truncation():
    model = freeze({"model.vocab_size": 10, "model.output_vocab_size": 6}).model
    articles = [np.array([5, 8, 20, 8, 21]), np.array([20]), np.array([], int)]
    summaries = [np.array([20, 8, 21, 9, 4]), np.array([20, 8]), np.array([], int)]
    ids, targets = encode_pairs(articles, summaries, articles, Shape(4, 5), model)
    assert ids.input_ids_BxS.tolist() == [[5, 8, UNK, 8], [UNK, PAD, PAD, PAD], [PAD] * 4]
    assert ids.copy_ids_BxS.tolist() == [[5, 7, 8, 7], [6, PAD, PAD, PAD], [PAD] * 4]
    assert targets.tolist() == [[8, 7, UNK, UNK, 4], [6, UNK, END, PAD, PAD], [PAD] * 5]


def test_an_epoch_takes_each_pair_once_on_a_few_shapes_in_any_order_of_steps(tmp_path):
    corpus, _ = prepared(tmp_path, train=varied(400, range(1, 60)), dev=varied(5, [3], 1))
    plan, again = (BatchPlan(corpus, 8, Shape(80, 50), 3, [0], False) for _ in range(2))
    batches = [plan[step] for step in range(100)]
    for epoch in (batches[:50], batches[50:]):
        assert sorted(np.concatenate([pairs for pairs, _ in epoch])) == corpus.train.tolist()
    assert set(batches[0][0]) != set(batches[50][0])
    assert len({shape for _, shape in batches}) == 3
    for step in (77, 3, 51):
        assert_array_equal(again[step][0], batches[step][0])
    for pairs, shape in batches:
        assert shape.source >= min(80, corpus.article_lengths[pairs].max())
        assert shape.target >= min(50, corpus.summary_lengths[pairs].max() + 1)


@pytest.mark.parametrize(("matched", "long_share"), [(1, 0.75), (0.5, (0.75 + 0.2) / 2)])
def test_pairs_can_be_drawn_to_match_validations_lengths(tmp_path, matched, long_share):
    corpus, _ = prepared(tmp_path, train=varied(500, [5, 5, 5, 5, 30]), dev=varied(200, [5, 30, 30, 30], 1))
    plan = BatchPlan(corpus, 10, Shape(80, 50), 1, [0], matched)
    drawn = np.concatenate([plan[step][0] for step in range(50)])
    assert (corpus.summary_lengths[drawn] > 20).mean() == pytest.approx(long_share, abs=0.07)


def test_pairs_can_be_drawn_to_match_validations_style(tmp_path):
    def rows(count, every, seed):
        bylines = ["by our reporter", *["from the wires"] * (every - 1)]
        pairs = varied(count, [5], seed)
        return [row | {"article": f"{bylines[i % every]} {row['article']}"} for i, row in enumerate(pairs)]

    corpus, _ = prepared(tmp_path, train=rows(500, 4, 0), dev=rows(200, 1, 1))
    plan = BatchPlan(corpus, 10, Shape(80, 50), 1, [0], 1)
    openers = [corpus.spellings[corpus.article(pair)[0]] for step in range(50) for pair in plan[step][0]]
    assert openers.count("by") > 0.85 * len(openers)


def test_a_validation_split_that_differs_by_chance_leaves_every_pair_its_one_draw(tmp_path):
    rng, words = random.Random(0), [f"w{i}" for i in range(300)]
    rows = [
        pair(*(" ".join(rng.choices(words, k=rng.randint(5, most))) for most in (90, 30))) for _ in range(700)
    ]
    corpus, _ = prepared(tmp_path, train=rows[:500], dev=rows[500:])
    plan = BatchPlan(corpus, 10, Shape(80, 50), 1, [0], 1)
    assert sorted(np.concatenate([plan[step][0] for step in range(50)])) == corpus.train.tolist()


def test_the_curriculum_lengthens_batches(tmp_path):
    corpus, _ = prepared(tmp_path, train=varied(50, [60]), dev=varied(5, [3], 1))
    config = tiny("netsumm_0", {"train.steps": 100, "data.source_length": 40, "data.target_length": 20})
    feed = Feed(config, corpus, corpus.vocabulary(config))
    shapes = [
        (batch.articles.input_ids_BxS.shape[-1], batch.targets_BxT.shape[-1])
        for batch, _ in map(feed, (14, 15, 30))
    ]
    assert shapes == [(20, 10), (30, 15), (40, 20)]


@pytest.mark.parametrize(("length", "expected"), [(60, (35, 64)), (9, (6, 16))])
def test_lengths_and_steps_follow_the_data(tmp_path, length, expected):
    corpus, _ = prepared(tmp_path, train=varied(1600, [length]), dev=varied(5, [length], 1))
    config = load_config("fast", {"train.epochs": 5})
    fitted = fit_to_data(config, corpus, corpus.vocabulary(config))
    assert (fitted.decode.min_length, fitted.decode.max_length) == expected
    assert fitted.train.steps == 250
    chosen = freeze(config, {"decode.min_length": 70})
    assert fit_to_data(chosen, corpus, corpus.vocabulary(config)).decode.min_length == 70
