"""Planning a run for a number of minutes. The clock is made up: how long real runs take is for benchmarks."""

import json
import random
from types import SimpleNamespace

import pytest
from processes import assert_same_run
from support import SKIMMING, copy_task, tiny, write_jsonl

import ntsumm
from ntsumm.config import flatten, freeze
from ntsumm.data.corpus import Corpus
from ntsumm.data.readers import Document
from ntsumm.data.sampling import SPREAD, evenly_spaced
from ntsumm.runs.folder import MANIFEST, Run
from ntsumm.training import budget, plan, planner
from ntsumm.training.budget import Machine, Pace
from ntsumm.training.presets import load_config, names

SHORT = tiny("fast", SKIMMING, {"train.steps": 12, "rl.steps": 6, "model.dropout": 0.1})


@pytest.fixture(scope="module")
def corpus(copy_data, tmp_path_factory):
    ntsumm.prepare(copy_data, folder := tmp_path_factory.mktemp("budget") / "corpus")
    return Corpus(folder)


def pace_of(config, likelihood, rl, first_sight=0.0, validation=5.0):
    steps = {phase[1:]: rl if phase.is_rl else likelihood for phase in plan.phases(config)}
    return Pace(steps, first_sight, validation)


def walked(config, pace, pairs, steps=None):
    """The seconds of a run, step by step as the loop goes."""
    seconds, seen, total = budget.SECONDS_TO_FINISH, 0, plan.total_steps(config)
    for step in range(steps or total):
        phase = plan.phase_at(config, step)
        new = min(plan.stage(config, phase.is_rl).batch_size, pairs - seen)
        validates = (step + 1) % config.validation.every == 0 or step + 1 in (config.train.steps, total)
        seconds, seen = (
            seconds + pace.steps[phase[1:]] + new * pace.first_sight + validates * pace.validation,
            seen + new,
        )
    return seconds


@pytest.mark.parametrize("preset", names())
def test_a_plan_fills_its_minutes(preset, corpus):
    rng, config = random.Random(preset), tiny(preset)
    for _ in range(3):
        minutes, spent = rng.uniform(3, 10), rng.uniform(5, 60)
        pace = pace_of(
            config, rng.uniform(0.2, 0.5), rng.uniform(0.5, 1), rng.uniform(0, 0.02), rng.uniform(1, 8)
        )
        planned = budget.planned(config, corpus, pace, minutes, spent, False)
        assert 0.95 * 60 * minutes < spent + walked(planned, pace, len(corpus.train)) <= 60 * minutes + 1e-6
        assert bool(planned.rl.steps) != bool(planned.train.steps) == bool(config.train.steps)


@pytest.mark.parametrize(
    ("minutes", "own_reward", "has_rl"), [(4, False, False), (4, True, True), (8, False, True)]
)
def test_rl_waits_for_likelihood_unless_the_reward_is_the_users(minutes, own_reward, has_rl, corpus):
    pace = pace_of(SHORT, 0.1, 0.4, validation=1)
    planned = budget.planned(SHORT, corpus, pace, minutes, 0, False, budget.fixed([], own_reward))
    assert bool(planned.rl.steps) == has_rl and 0.4 * planned.rl.steps <= 0.1 * planned.train.steps / 2 + 1
    assert walked(planned, pace, 400) > 0.98 * 60 * minutes


@pytest.mark.parametrize("preset", names())
@pytest.mark.parametrize("slowness", [0.5, 1.3, 10])
def test_a_review_fits_the_real_pace_and_leaves_the_past_as_it_was(preset, slowness, corpus, monkeypatch):
    config = tiny(preset)
    pace, real = (pace_of(config, x * 0.3, x * 0.6, x * 0.004) for x in (1, slowness))
    monkeypatch.setattr(planner, "rehearse", lambda *_: pace)
    monkeypatch.setattr(planner, "validation_seconds", lambda *_: 5.0)
    own = planner.Planner(SimpleNamespace(config=config, budget=5, init_from=None, own_reward=False), 0, ())
    own.spent = lambda: 20
    first = own.first(None, SimpleNamespace(corpus=corpus), None, None)
    if not (steps := budget.review_step(first)):
        assert preset in ("netsumm_warmup", "netsumm_cpu")
        return
    own.spent = lambda: 20 + walked(first, real, 400, steps) - budget.SECONDS_TO_FINISH
    second = own.reviewed(first, 20, None, None)
    for step in range(steps):
        assert plan.weights_at(second, step) == pytest.approx(plan.weights_at(first, step))
        assert plan.phase_at(second, step) == plan.phase_at(first, step)
    assert second.validation.every > steps
    if slowness < 10:
        assert 20 + walked(second, real, 400) == pytest.approx(300, rel=0.03)
    else:
        assert plan.total_steps(second) < 0.75 * plan.total_steps(first)


def test_a_short_run_with_muon_gets_a_higher_rate():
    def rate(preset, steps):
        return budget.hastened(load_config(preset, {"train.steps": steps})).train.learning_rate

    assert [rate("fast", steps) for steps in (50, 500, 2000, 8000)] == [0.01, 0.008, 0.004, 0.004]
    assert rate("pointer_generator", 50) == 0.15


def test_a_small_corpus_ends_at_its_passes_and_says_so(corpus):
    config = freeze(SHORT, {"train.epochs": 10, "rl.epochs": 5})
    planned = budget.planned(config, corpus, pace := pace_of(config, 0.1, 0.1), 60, 10, False)
    assert (planned.train.steps, planned.rl.steps) == (10 * 400 // 16, 5 * 400 // 8)
    assert "overfit" in budget.describe(planned, 400, 60, 10, budget.seconds_of(planned, pace, 400, False))


def test_a_budget_that_is_too_short_is_refused_with_one_that_will_do(corpus):
    pace = pace_of(SHORT, 0.5, 1)
    with pytest.raises(ntsumm.UserError, match="too short") as refusal:
        budget.planned(SHORT, corpus, pace, 0.5, 20, False)
    assert (
        budget.planned(SHORT, corpus, pace, float(str(refusal.value).split()[-1]), 20, False).train.steps
        >= 50
    )


def test_an_accelerator_gets_larger_batches_and_on_a_large_corpus_a_wider_model(corpus, monkeypatch):
    config = load_config("fast", {"train.epochs": 0})
    assert budget.sized(config, corpus, 5, Machine(2, False), False).train.batch_size == 32
    assert budget.sized(config, corpus, 5, Machine(16, False), False).train.batch_size == 8 * 16
    one = budget.sized(config, corpus, 5, Machine(1, True), False)
    assert (one.train.batch_size, one.train.learning_rate) == (128, 2 * config.train.learning_rate)
    assert one.model.decoder_size == config.model.decoder_size
    monkeypatch.setattr(budget, "ENOUGH_PAIRS", 400)
    eight = budget.sized(config, corpus, 5, Machine(8, True), False)
    assert (eight.train.batch_size, eight.model.decoder_size) == (1024, 2 * config.model.decoder_size)
    assert {name for name, value in flatten(eight).items() if value != flatten(config)[name]} <= set(
        budget.PLANNED
    )
    assert (
        budget.sized(config, corpus, 5, Machine(8, True), True).model.decoder_size
        == config.model.decoder_size
    )
    assert (
        budget.sized(config, corpus, 5, Machine(8, True), False, ["train.batch_size"]).train.batch_size == 32
    )


@pytest.mark.parametrize(("count", "characters"), [(7, 1000), (100, 250), (1000, 100), (5, 1)])
def test_a_sample_is_spread_over_the_split(count, characters):
    documents = [Document(str(i), "ten chars.", ("x",)) for i in range(count)]
    found = list(evenly_spaced(lambda: iter(documents), characters))
    kept = [place for place, document in enumerate(found) if document]
    assert len(found) == min(count, max(2, SPREAD * characters // 10))
    assert len(kept) == min(count, max(2, characters // 10))
    assert max(b - a for a, b in zip(kept, [*kept[1:], len(found)], strict=True)) <= -(
        -len(found) // len(kept)
    )


def test_a_run_prepares_only_the_text_that_it_may(tmp_path):
    rows = [row | {"article": row["article"] + " " * 9950 + "."} for row in copy_task(400, 0)]
    data = write_jsonl(tmp_path / "pairs.jsonl", rows)
    outcome = ntsumm.train(SHORT, data, tmp_path / "run", steps=1, settings={"data.most_text": 1})
    manifest = Corpus(outcome.corpus).manifest
    assert sum(manifest["pairs"].values()) == pytest.approx(100, abs=1)
    assert sum(manifest["pairs"].values()) + sum(manifest["dropped"].values()) == 400


def test_a_planned_run_resumes_exactly_and_can_be_repeated_from_its_settings(
    copy_data, tmp_path, monkeypatch, command
):
    def slow(*arguments, rehearse=planner.rehearse):
        pace = rehearse(*arguments[:-1], 0.01)
        assert len(pace.steps) == 2 and min(pace.steps.values()) > 0 and pace.validation > 0
        return Pace(dict.fromkeys(pace.steps, 500.0), 0.0, 600.0)

    # The review finds that steps take a fifth longer.
    monkeypatch.setattr(planner, "rehearse", slow)
    monkeypatch.setattr(
        budget, "corrected", lambda pace, *_: Pace(dict.fromkeys(pace.steps, 600.0), 0.0, 600.0)
    )
    monkeypatch.setattr(budget, "STEPS_BEFORE_RL", 0)
    run, again = tmp_path / "run", tmp_path / "again"
    assert not ntsumm.train(SHORT, copy_data, run, budget=905, steps=20).finished
    config = Run.open(run).config
    assert 80 < plan.total_steps(config) < 90 and config.train.steps == pytest.approx(
        2 * config.rl.steps, abs=2
    )
    with pytest.raises(ntsumm.UserError, match="begun with a budget of 905 minutes"):
        ntsumm.train(SHORT, run=run, budget=10)
    assert not ntsumm.train(SHORT, run=run, steps=30).finished
    assert ntsumm.train(SHORT, copy_data, run, budget=905).step == plan.total_steps(config)
    status, printed, said = command("train", run / MANIFEST, "--data", copy_data, "--run", again)
    assert status == 0 and "On the validation split" in printed and "the best model is that of step" in said
    assert json.loads((again / MANIFEST).read_text())["budget"] is None
    assert_same_run(run, again)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--budget", "0"], "above 0"),
        (["--budget", "nan"], "above 0"),
        (["--budget", "3", "--set", "train.steps=5"], "sets train.steps"),
    ],
)
def test_a_budget_that_makes_no_sense_is_refused(options, message, copy_data, tmp_path, command):
    status, _, said = command("train", "fast", "--data", copy_data, "--run", tmp_path / "run", *options)
    assert status == 2 and message in said and not (tmp_path / "run").exists()


def test_a_plan_keeps_the_validations_that_were_asked_for(corpus):
    config, pace = freeze(SHORT, {"validation.every": 7}), pace_of(SHORT, 0.1, 0.2, validation=1)
    planned = budget.planned(config, corpus, pace, 2, 0, False, ["validation.every"])
    assert planned.validation.every == 7 and 114 < walked(planned, pace, 400) <= 120
