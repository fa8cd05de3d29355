"""Tiny models and corpora that the tests share."""

import json
import random
from pathlib import Path

import jax
import numpy as np
import pytest

from ntsumm.config import freeze, with_search
from ntsumm.data.encode import Shape, encode_pairs
from ntsumm.ids import HINTS, Kind
from ntsumm.inference.requests import Replicated, Request
from ntsumm.model.network import param_shapes
from ntsumm.training.presets import load_config

SHARED = Path(__file__).parent.parent.parent / "shared" / "data"
needs_real_data = pytest.mark.skipif(not SHARED.is_dir(), reason="the real corpora are not here")

# Of each word number in `random_pairs`. One rare word is a stop too.
KINDS = np.array(
    [Kind.MARK] * 4 + [Kind.WORD, Kind.PAUSE, Kind.MARK, Kind.STOP] + [Kind.WORD] * 18 + [Kind.STOP]
)

EVERYTHING = {
    "model.attention": "additive",
    "model.feed_context": True,
    "model.coverage": True,
    "model.temporal": True,
    "model.self_attention": True,
    "model.topics": 3,
    "model.topic_words": 8,
    "model.dropout": 0.1,
    "loss.coverage": 0.5,
    "rl.ml_weight": 0.1,
}
FURTHER_PARTS = {
    "model.temporal": True,
    "model.positions": 6,
    "model.repetition": True,
    "model.rereading_size": 7,
    "model.sentence_features": True,
}
SKIMMING = {"model.skimmer": 512, "train.noise": 0.05}


def tiny(preset, *overrides):
    """A preset's structure and optimizer, at sizes that all differ, so that no axes can be mixed up."""
    config = load_config(preset)
    model = config.model
    sizes = {
        "model.vocab_size": 24,
        "model.output_vocab_size": 24 if model.output_vocab_size == model.vocab_size else 14,
        "model.embedding_size": 12,
        "model.encoder_size": 10,
        "model.decoder_size": 16,
        "model.attention_size": 18,
        "model.output_size": 15,
        "model.document_size": 6,
        "model.topics": model.topics // 25,
        "model.positions": min(model.positions, 6),
        "model.rereading_size": min(model.rereading_size, 7),
        "model.precision": "float32",
        "model.dropout": model.dropout or 0,
        "model.skimmer": 0,  # A test that wants one adds SKIMMING.
        "data.parts": 1,
        "data.source_length": 16,
        "data.target_length": 8,
        "data.shapes": 1,
        "train.batch_size": 16,
        "train.epochs": 0,
        "train.noise": 0,
        "rl.batch_size": 8,
        "rl.epochs": 0,
        "decode.batch_size": 16,
    }
    # One search, where a preset would have validation try two.
    return freeze(with_search(config, "plain"), sizes, *overrides)


def random_params(model, seed=0, scale=0.4):
    """No weight is left at zero or one, where a mistake could hide."""
    rng = np.random.default_rng(seed)
    params = jax.tree.map(lambda x: rng.normal(0, scale, x.shape).astype(np.float32), param_shapes(model))
    params["decoder"]["sharpness"] = np.float32(1.3)
    return params


def random_pairs(model, lengths=((9, 6), (4, 7), (1, 2)), shape=(9, 8), seed=0):
    """Articles with repeats and unknown words, and summaries that copy phrases from them."""
    rng = np.random.default_rng(seed)
    articles, summaries = [], []
    for source, target in lengths:
        words = np.array([5, 7, model.vocab_size - 1, model.vocab_size + 1, model.vocab_size + 2])
        article = rng.choice(words, source)
        articles.append(article)
        summaries.append(np.array([*article[:3], 6, *article[:2], model.vocab_size + 9, 5, 5])[:target])
    kinds, hints = (
        [np.resize(KINDS, 99)[x] for x in articles],
        [rng.normal(size=(len(x), HINTS)) for x in articles],
    )
    return encode_pairs(articles, summaries, kinds, Shape(*shape), model, hints=hints)


def search_inputs(model, params, articles):
    """In which every output word is a word."""
    rows = articles.copy_ids_BxS.shape[:-1]
    kinds = np.ones((*rows[:-1], model.output_vocab_size), np.int8)
    anywhere = np.ones(articles.copy_ids_BxS.shape, bool)
    request = Request(
        articles, lengths_Bx2=np.ones((*rows, 2), np.int32), may_start_BxS=anywhere, may_end_BxS=anywhere
    )
    return Replicated(params, kinds, kinds == 0), request


def copy_task(count, seed):
    """The summary is the name after "captain", which no other pair holds."""
    rng = random.Random(seed)
    fillers = ["the", "ship", "left", "port", "with", "cargo", "and", "crew"]
    rows = []
    for i in range(count):
        name, other = ("".join(rng.choices("bcdfghkmpz", k=8)).title() for _ in range(2))
        parts = [*rng.choices(fillers, k=rng.randint(2, 4)), f"captain {name}", other]
        rng.shuffle(parts)
        rows.append({"id": f"{seed}-{i}", "article": f"Today {' '.join(parts)}.", "summary": f"{name} won."})
    return rows


def needle_task(count, seed, sentences=30, needles=1):
    """The summary has the name after each "captain", in a text far longer than a tiny model reads."""
    rng = random.Random(seed)
    fillers, rows = ["the", "ship", "left", "port", "with", "cargo", "and", "crew"], []
    for i in range(count):
        names = ["".join(rng.choices("aeioubcdkmpz", k=8)).title() for _ in range(sentences)]
        chosen = [
            part * (sentences // needles) + rng.randrange(sentences // needles) for part in range(needles)
        ]
        lines = [
            f"Today {' '.join(rng.choices(fillers, k=3))} {'captain' if at in chosen else 'sailor'} {name}."
            for at, name in enumerate(names)
        ]
        summary = "\n".join(f"Captain {names[at]} won." for at in chosen)
        rows.append({"id": f"{seed}-{i}", "article": " ".join(lines), "summary": summary})
    return rows


def write_jsonl(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def read_jsonl(path):
    return [json.loads(line) for line in Path(path).read_text(encoding="utf-8").splitlines()]


def metrics(run, split):
    return [record for record in read_jsonl(run / "metrics.jsonl") if record["split"] == split]
