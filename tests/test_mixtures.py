"""Several corpora given as one."""

import csv

import pytest
from support import copy_task, tiny, write_jsonl

import ntsumm
from ntsumm.data.corpus import Corpus


def write_csv(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(
            [("text", "abstract"), *((row["article"], row["summary"]) for row in rows)]
        )
    return path


def files_of(folder):
    return [(folder / name).read_bytes() for name in ("tokens.bin", "train.npy", "words.json")]


def test_corpora_of_other_forms_and_columns_give_what_their_rows_give_together(tmp_path, command):
    first, second, held = copy_task(30, 0), copy_task(20, 1), copy_task(5, 2)
    for name, train in (("split", first), ("together", first + second)):
        (tmp_path / name).mkdir()
        write_jsonl(tmp_path / name / "train.jsonl", train)
        write_jsonl(tmp_path / name / "validation.jsonl", held)
    # The first corpus holds out an article that the second would train on.
    plain = write_csv(tmp_path / "plain.csv", second + held[:1])
    assert command("prepare", "--data", tmp_path / "split", plain, "--out", tmp_path / "mixed")[0] == 0
    ntsumm.prepare(tmp_path / "together", tmp_path / "expected")
    assert files_of(tmp_path / "mixed") == files_of(tmp_path / "expected")
    assert Corpus(tmp_path / "mixed").manifest["dropped"] == {"train with a held-out article": 1}
    with pytest.raises(ntsumm.UserError, match="expected is already a prepared corpus; mix its own files"):
        ntsumm.prepare([plain, tmp_path / "expected"], tmp_path / "other")


def test_a_run_samples_each_corpus_and_resumes_only_on_the_same_ones(tmp_path):
    large = [row | {"article": row["article"] + " " * 99_950 + "."} for row in copy_task(120, 0)]
    data = [write_jsonl(tmp_path / "large.jsonl", large), write_csv(tmp_path / "small.csv", copy_task(40, 1))]
    config = tiny("pointer_generator", {"data.most_text": 1})
    corpus = Corpus(ntsumm.train(config, data, tmp_path / "run", steps=1).corpus)
    assert sum(corpus.manifest["pairs"].values()) == pytest.approx(5 + 40, abs=1)
    assert ntsumm.train(config, data, tmp_path / "run", steps=1).step == 1
    with pytest.raises(ntsumm.UserError, match="other data"):
        ntsumm.train(config, data[:1], tmp_path / "run", steps=2)
