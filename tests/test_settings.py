"""Every setting changes something: what the devices are given, or the program that they run."""

import functools
import re

import jax
import numpy as np
import pytest
from jax.interpreters.partial_eval import dce_jaxpr
from support import EVERYTHING, FURTHER_PARTS, search_inputs, tiny, write_jsonl

import ntsumm
from ntsumm.cli import process
from ntsumm.config import fields, flatten, freeze
from ntsumm.data.corpus import Corpus
from ntsumm.inference import programs
from ntsumm.inference.batching import length_limits
from ntsumm.model.kernels.backend import matmul_precision
from ntsumm.model.network import param_shapes
from ntsumm.text.structure import read_tokens
from ntsumm.training import plan
from ntsumm.training.feed import Feed
from ntsumm.training.fit import fit_to_data
from ntsumm.training.objective import loss_and_sums
from ntsumm.training.optimizer import optimizer
from ntsumm.training.presets import load_config
from ntsumm.training.validation import selection_score, validation_documents

# These show only in a run, and the tests of runs set them. test_agreement.py tries the model's switches.
OF_RUNS = {
    *(
        "data.default",
        "data.most_text",
        "decode.batch_size",
        "rl.sharpness",
        "validation.every",
        "validation.patience",
    ),
    *(
        "data.parts",
        "data.longest",
        "data.copy_numbers",
        "model.skimmer",
        "train.skimmer_articles",
        "train.word_vectors",
        "decode.extract",
        "decode.usual_length",
    ),
    *(f"train.{name}" for name in ("cpu_devices", "max_bad_steps", "log_every", "checkpoint_every")),
}
SETTINGS = {
    name: field
    for name, field in fields()
    if name not in OF_RUNS and not (name.startswith("model.") and field.type is bool)
}
STAGES = {
    **{"train.steps": 10, "rl.steps": 10, "train.warmup": 0.3, "loss.kl_warmup": 0.5},
    **{"data.source_length": 64, "data.target_length": 32, "data.shapes": 3, "validation.examples": 4},
    **{"decode.min_length": 2, "decode.max_length": 8, "model.precision": "float32"},
}
# Tracing takes most of the time, so only the settings of the model and its losses get all of the model.
PLAIN = tiny("pointer_generator", STAGES, {"rl.estimator": "leave_one_out", "train.optimizer": "adamw"})
WHOLE = tiny("fast", FURTHER_PARTS, EVERYTHING, STAGES)
# Where a step up from the base changes nothing: (what else must be set, the other value).
SPECIAL = {
    "data.source_length": ({}, 16),
    "data.target_length": ({}, 8),
    "data.min_pairs": ({}, 200),
    "data.shapes": ({}, 1),
    "model.precision": ({}, "bfloat16"),
    "train.accumulator": ({"train.optimizer": "adagrad"}, 0.5),
    "train.curriculum": ({}, [[0.5, 0.5]]),
    "train.epochs": ({"train.steps": 1000}, 1),
    "rl.epochs": ({"rl.steps": 1000}, 1),
    "train.micro_batches": ({}, 3),
    "rl.selector": ({"model.selector": True}, 1.0),
    "decode.selector_bonus": ({"model.selector": True, "model.match_features": True}, 1.0),
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    for split, lengths in (("train", [2, 2, 30] * 60), ("validation", [2, 30, 30] * 60)):
        rows = [
            {"article": f"{split}{i} " + f"w{i % 40} " * 2 * n, "summary": "b " * n}
            for i, n in enumerate(lengths)
        ]
        write_jsonl(folder / "text" / f"{split}.jsonl", rows)
    ntsumm.prepare(folder / "text", folder / "corpus")
    return Corpus(folder / "corpus")


@functools.cache
def feed(config, corpus):
    vocabulary = corpus.vocabulary(config)
    return Feed(fit_to_data(config, corpus, vocabulary), corpus, vocabulary)


def first_inputs(config, corpus, is_rl=False):
    return jax.tree.map(lambda x: x[0], feed(config, corpus)(config.train.steps * is_rl))


def program(function, *arguments):
    """Without the operations whose results are not used."""
    traced = jax.make_jaxpr(function)(*arguments)
    used = dce_jaxpr(traced.jaxpr, [True] * len(traced.out_avals))[0]
    return used, traced.consts


def inputs(config, corpus):
    fed = feed(config, corpus)
    batches = [[np.asarray(x).tobytes() for x in jax.tree.leaves(fed(step))] for step in range(20)]
    measures = {"loss": 1, "rouge1": 2, "rouge2": 3, "rougeLsum": 4}
    judged = selection_score(config, measures), len(validation_documents(config, corpus))
    return batches, judged, plan.total_steps(fed.config)


def update(config, corpus):
    rule, params = optimizer(config.train), np.ones((2, 2), np.float32)
    return program(lambda x: rule.update(x, rule.init(x), x), params)


def weights(config, corpus):
    return shapes(config.model)


shapes = functools.cache(param_shapes)


def loss(config, corpus, is_rl=False):
    objective, (batch, step_inputs) = (
        feed(config, corpus).objective(is_rl),
        first_inputs(config, corpus, is_rl),
    )
    with matmul_precision(config.model.precision):
        params = shapes(objective.config.model)
        return program(lambda p, batch: loss_and_sums(p, objective, batch, step_inputs)[0], params, batch)


def search(config, corpus):
    fitted, articles = feed(config, corpus).config, first_inputs(config, corpus)[0].articles
    inputs = search_inputs(fitted.model, shapes(fitted.model), articles)
    limits = length_limits(fitted.decode, read_tokens("a b", 1))
    return limits, program(functools.partial(programs.search, fitted.model, fitted.decode), *inputs)


# For each section, a config in which all its settings are in use, and what they may change, cheapest first.
EFFECTS = {
    "data": (PLAIN, [inputs]),
    "model": (WHOLE, [weights, loss]),
    "loss": (WHOLE, [inputs, loss]),
    "train": (PLAIN, [inputs, update]),
    "rl": (PLAIN, [inputs, functools.partial(loss, is_rl=True)]),
    "validation": (PLAIN, [inputs]),
    "decode": (PLAIN, [search]),
}


@functools.cache
def observed(effect, config, corpus):
    return re.sub("0x[0-9a-f]+", "", str(effect(config, corpus)))


def another(value, field):
    if choices := field.metadata["choices"]:
        return next(choice for choice in choices if choice != value)
    if field.type is bool:
        return not value
    return (value / 2 or 0.5) if isinstance(value, float) else value + 1


def changes(section, base, other, corpus):
    return any(observed(f, base, corpus) != observed(f, other, corpus) for f in EFFECTS[section][1])


@pytest.mark.parametrize("name", SETTINGS)
def test_every_setting_changes_something(name, corpus):
    section = name.partition(".")[0]
    needs, value = SPECIAL.get(name, ({}, None))
    base = freeze(EFFECTS[section][0], needs)
    value = another(flatten(base)[name], SETTINGS[name]) if value is None else value
    assert changes(section, base, freeze(base, {name: value}), corpus)


@pytest.mark.parametrize("section", EFFECTS)
def test_a_setting_that_is_not_in_use_is_seen_to_change_nothing(section, corpus):
    base = EFFECTS[section][0]
    assert not changes(section, base, freeze(base, {"train.log_every": 7}), corpus)


def test_the_command_takes_its_data_and_devices_from_the_settings(tmp_path, monkeypatch, command):
    asked = []
    monkeypatch.setattr(process, "set_up", asked.append)
    settings = (f"data.default={tmp_path / 'mine.csv'}", "train.cpu_devices=3")
    said = command("train", "fast", "--run", tmp_path / "run", "--set", *settings)[2]
    assert "mine.csv: no such file" in said and asked == [3]


def test_steps_that_the_user_gives_are_not_shortened(corpus):
    def steps(settings):
        config = load_config("fast", settings)
        fitted = fit_to_data(config, corpus, corpus.vocabulary(config))
        return fitted.train.steps, fitted.rl.steps

    assert steps({}) == (200, 200)
    assert steps({"train.steps": 900}) == (900, 200)
    assert steps({"rl": {"steps": 700}}) == (200, 700)


@pytest.mark.parametrize(("passes", "dropout"), [(1, 0), (4, 0.1), (100, 0.3)])
def test_dropout_grows_with_the_passes_over_a_corpus(passes, dropout, corpus):
    config = load_config("fast", {"train.steps": 6 * passes, "train.batch_size": 30})
    assert fit_to_data(config, corpus, corpus.vocabulary(config)).model.dropout == dropout
