"""Words start out near those that have their place in a sentence."""

import random

import numpy as np
import pytest
from support import tiny, write_jsonl

import ntsumm
from ntsumm.runs.folder import Run

CLASSES = (
    ["red", "old", "big", "thin", "wet"],
    ["cat", "dog", "hen", "fox", "owl"],
    ["ran", "ate", "hid", "sang", "slept"],
)


def sentences(rng, count):
    return " ".join("The {} {} {} today.".format(*map(rng.choice, CLASSES)) for _ in range(count))


@pytest.mark.parametrize("wanted", [True, False])
def test_a_fresh_model_tells_nouns_from_verbs_only_with_word_vectors(wanted, tmp_path):
    rng = random.Random(0)
    rows = [{"article": sentences(rng, 3), "summary": sentences(rng, 1)} for _ in range(100)]
    write_jsonl(tmp_path / "pairs.jsonl", rows)
    settings = {"train.word_vectors": wanted, "train.learning_rate": 0, "model.output_vocab_size": 24}
    ntsumm.train(tiny("fast", settings), tmp_path / "pairs.jsonl", tmp_path / "run", steps=1)
    run = Run.open(tmp_path / "run")
    ids, weights = [run.vocabulary.ids[word] for words in CLASSES for word in words], run.model().weights
    classes = np.arange(len(ids)) // 5
    for table in (weights["embedding"][ids], weights["decoder.vocabulary.x"].T[ids]):
        distances = np.linalg.norm(table[:, None] - table, axis=-1) + np.diag([np.inf] * len(ids))
        assert (classes[distances.argmin(1)] == classes).all() == wanted
