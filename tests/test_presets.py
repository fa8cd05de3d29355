"""Every preset learns to copy unknown words, and loads again as the same model."""

import pytest
from support import metrics, read_jsonl, tiny

import ntsumm
from ntsumm.training import plan, presets


@pytest.mark.parametrize("preset", presets.names())
def test_a_preset_learns_a_copy_task(preset, copy_data, tmp_path):
    has_rl = presets.load_config(preset).rl.steps > 0
    # All lengths of a curriculum hold these short pairs whole, so each needs no compilation of its own.
    settings = {
        "data.source_length": 32,
        "data.target_length": 16,
        "decode.min_length": None,
        "train.log_every": 100,
        "validation.every": 1000,
    }
    config = tiny(preset, settings, {"train.steps": 600, "rl.steps": 5 * has_rl, "loss.coverage_from": 0.5})
    outcome = ntsumm.train(config, copy_data, tmp_path)
    assert outcome.finished

    model, rows = ntsumm.load(tmp_path, "latest"), read_jsonl(copy_data / "test.jsonl")
    assert not any(row["summary"].split()[0].lower() in model.vocabulary.ids for row in rows)
    summaries = model.summarize([row["article"] for row in rows])
    assert sum(summary == row["summary"] for summary, row in zip(summaries, rows, strict=True)) >= 15

    before_saving = metrics(tmp_path, "validation")[-1]
    rows = read_jsonl(copy_data / "validation.jsonl")
    assert model.summarize([row["article"] for row in rows])[:3] == before_saving["samples"]


def test_the_paper_presets_have_the_papers_settings():
    for name in set(presets.names()) - {"fast", "best", "demo", "chang_cpu", "netsumm_cpu"}:
        config = presets.load_config(name)
        model, train = config.model, config.train
        assert (model.vocab_size, model.output_vocab_size, model.embedding_size, model.decoder_size) == (
            50_000,
            50_000,
            128,
            256,
        )
        assert (train.optimizer, train.learning_rate, train.accumulator, train.clip) == (
            "adagrad",
            0.15,
            0.1,
            2,
        )
        assert model.dropout == (0.2 if name.startswith("netsumm") else 0)
        assert not (model.match_features or model.selector or model.positions or config.loss.skip_unknown)
        assert not (model.repetition or model.rereading_size or config.rl.token_credit)
    assert [phase.lengths for phase in plan.phases(presets.load_config("netsumm_0"))] == [
        (200, 50),
        (300, 75),
        (400, 100),
    ]


@pytest.mark.parametrize(("small", "full"), [("chang_cpu", "chang_rl"), ("netsumm_cpu", "netsumm_50")])
def test_a_papers_model_for_a_cpu_has_its_parts_and_no_other(small, full):
    ours, theirs = (vars(presets.load_config(name).model) for name in (small, full))
    changed = {name for name in ours if ours[name] != theirs[name]} - {"dropout", "topic_words"}
    assert changed and all(name.endswith("_size") and 0 < ours[name] < theirs[name] for name in changed)
    assert not presets.load_config(small).decode.is_guided


def test_schedules():
    stages = {"train.steps": 100, "rl.steps": 40, "train.warmup": 0.1, "train.decay": 0.5}
    rates = {"train.learning_rate": 1, "rl.learning_rate": 0.1}
    config = presets.load_config(
        "netsumm_warmup", stages | rates | {"loss.coverage": 2, "loss.coverage_from": 0.6}
    )
    expected = {
        0: (0.1, 0, 0),
        15: (1, 0, 0.5),
        59: (0.82, 0, 1),
        60: (0.8, 2, 1),
        100: (0.025, 2, 1),
        130: (0.05, 2, 1),
    }
    for step, weights in expected.items():
        assert plan.weights_at(config, step) == pytest.approx(weights)
    assert plan.settled_step(config) == 100
    assert plan.settled_step(presets.load_config("pointer_coverage")) == 230_000
