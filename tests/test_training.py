"""Runs: resuming, keeping the best, fine-tuning, bad steps and rewards."""

import json
import os
import shutil
import signal

import jax
import jax.numpy as jnp
import pytest
from numpy.testing import assert_array_equal, assert_equal
from processes import assert_same_run, latest
from support import copy_task, metrics, tiny, write_jsonl
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import ntsumm
from ntsumm.config import SEARCHES, freeze
from ntsumm.data.corpus import Corpus
from ntsumm.data.readers import Document
from ntsumm.errors import Interrupted
from ntsumm.evaluation.rouge import HEADLINE
from ntsumm.inference.summarizer import Summarizer
from ntsumm.runs.folder import MANIFEST, Run, checkpoints_of, claimed
from ntsumm.training import loop, validation
from ntsumm.training.validation import Validator, searches_for

SHORT = tiny(
    "fast",
    {"train.steps": 12, "rl.steps": 6, "model.dropout": 0.1, "validation.every": 4, "train.log_every": 5},
)
ML_ONLY = freeze(SHORT, {"rl.steps": 0})
BOTH_SEARCHES = freeze(ML_ONLY, {"decode": dict.fromkeys(SEARCHES["plain"])})


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory, copy_data):
    run = tmp_path_factory.mktemp("unbroken")
    ntsumm.train(SHORT, copy_data, run)
    return run


def test_a_run_stopped_by_steps_and_by_a_signal_ends_as_an_unbroken_one(
    unbroken, copy_data, tmp_path, monkeypatch
):
    assert not ntsumm.train(SHORT, copy_data, tmp_path, steps=7).finished
    with monkeypatch.context() as patch, pytest.raises(Interrupted):
        patch.setattr(
            loop.Trainer,
            "_begin_stage",
            lambda *rest, begin=loop.Trainer._begin_stage: (
                begin(*rest),
                os.kill(os.getpid(), signal.SIGTERM),
            ),
        )
        ntsumm.train(SHORT, copy_data, tmp_path)
    assert latest(tmp_path)[0].step == 15
    assert ntsumm.train(SHORT, run=tmp_path).finished
    assert_same_run(tmp_path, unbroken)


def test_a_damaged_newest_checkpoint_gives_way_to_the_one_before(unbroken, tmp_path, capsys):
    run = shutil.copytree(unbroken, tmp_path / "run")
    largest = max(
        (path for path in (run / "checkpoints" / "18" / "params").rglob("d/*")),
        key=lambda path: path.stat().st_size,
    )
    largest.write_bytes(bytes(largest.stat().st_size))
    ntsumm.train(SHORT, run=run)
    assert "damaged" in capsys.readouterr().err
    assert_same_run(run, unbroken)


def test_metrics_reach_jsonl_and_tensorboard(unbroken):
    train = metrics(unbroken, "train")
    assert [(record["step"], record["stage"]) for record in train] == [
        (5, "ml"),
        (10, "ml"),
        (12, "ml"),
        (15, "rl"),
        (18, "rl"),
    ]
    assert train[-1].keys() >= {"sampled_reward", "entropy", "length", "examples_per_second"}
    board = EventAccumulator(str(unbroken / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("train/loss")] == pytest.approx(
        [record["loss"] for record in train]
    )
    assert "validation/sample_0/text_summary" in board.Tags()["tensors"]


def test_the_best_and_pre_rl_models_are_kept_and_patience_waits_for_the_last_stage(
    copy_data, tmp_path, monkeypatch
):
    scores = iter([1, 5, 2, 2, 2, 2, 6, 3, 3])  # At steps 2, 4, …; RL starts after 12.
    monkeypatch.setattr(loop, "selection_score", lambda *_: next(scores))
    outcome = ntsumm.train(
        SHORT, copy_data, tmp_path, settings={"validation.every": 2, "validation.patience": 2, "rl.steps": 50}
    )
    assert (outcome.step, outcome.best_step, outcome.finished) == (18, 14, True)
    checkpoints = checkpoints_of(tmp_path)
    assert checkpoints.steps() == [18, 16, 14, 4]
    for name, step, sharpness in (("best", 14, 2), ("latest", 18, 2), ("before-rl", 4, 1)):
        params = ntsumm.load(tmp_path, name).params
        assert_array_equal(params["embedding"], checkpoints.read(step, "params")[1]["params"]["embedding"])
        assert params["decoder"]["sharpness"] == sharpness


def test_a_run_that_ran_out_of_patience_can_be_given_an_rl_stage(copy_data, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "selection_score", lambda *_: 1)
    settings = {"validation.patience": 1}
    assert ntsumm.train(ML_ONLY, copy_data, tmp_path, settings=settings).step == 8
    assert ntsumm.train(SHORT, copy_data, tmp_path, settings=settings).step == 16


@pytest.mark.parametrize(
    "name", ["train.learning_rate", "model.decoder_size", "train.seed", "train.steps", "rl.samples"]
)
def test_resuming_with_other_settings_is_refused_by_name(unbroken, name):
    with pytest.raises(ntsumm.UserError, match=f"trained with {name}="):
        ntsumm.train(SHORT, run=unbroken, settings={name: 13})


def test_a_finished_run_accepts_harmless_changes_and_refuses_other_data(unbroken, tmp_path, capsys):
    run = shutil.copytree(unbroken, tmp_path / "run")
    assert ntsumm.train(SHORT, run=run, settings={"train.log_every": 1}).finished
    assert "has finished" in capsys.readouterr().err
    with pytest.raises(ntsumm.UserError, match="did not start from"):
        ntsumm.train(SHORT, run=run, init_from=unbroken)
    with pytest.raises(ntsumm.UserError, match="other data"):
        ntsumm.train(SHORT, write_jsonl(tmp_path / "other.jsonl", copy_task(30, 9)), run)
    assert_same_run(run, unbroken)


def test_a_folder_in_use_or_with_other_contents_is_left_alone(copy_data, tmp_path):
    with claimed(tmp_path / "run"), pytest.raises(ntsumm.UserError, match="another process"):
        ntsumm.train(SHORT, copy_data, tmp_path / "run")
    with pytest.raises(ntsumm.UserError, match="already holds something else"):
        ntsumm.train(SHORT, copy_data, tmp_path)


def test_init_from_extends_the_vocabulary_and_keeps_what_matches(unbroken, tmp_path, capsys):
    rows = [{"article": f"the ship sank w{i}", "summary": "ship sank."} for i in range(40)]
    settings = {"model.coverage": True, "train.learning_rate": 0}
    outcome = ntsumm.train(
        ML_ONLY,
        write_jsonl(tmp_path / "new.jsonl", rows),
        tmp_path / "run",
        init_from=unbroken,
        settings=settings,
        minutes=1e-9,
    )
    said = capsys.readouterr().err
    assert ": 1 words to read" in said
    assert "new: decoder.attention.coverage; unused: none\n" in said
    child, parent = Run.open(tmp_path / "run"), Run.open(unbroken)
    assert outcome.step == 2 and set(child.vocabulary.words) == {*parent.vocabulary.words, "sank"}
    ours, theirs = child.model().weights, parent.model().weights
    assert child.vocabulary.ids["sank"] < child.config.model.output_vocab_size
    for word, before in parent.vocabulary.ids.items():
        now = child.vocabulary.ids[word]
        assert_array_equal(ours["embedding"][now], theirs["embedding"][before])
        if now < child.config.model.output_vocab_size and before < parent.config.model.output_vocab_size:
            for name in ("decoder.vocabulary.x", "decoder.vocabulary.bias"):
                assert_array_equal(ours[name][..., now], theirs[name][..., before])
    assert_array_equal(
        child.model().weights["decoder.lstm.recurrent"], parent.model().weights["decoder.lstm.recurrent"]
    )


def test_fine_tuning_on_a_small_corpus_keeps_to_its_passes_also_when_resumed(unbroken, tmp_path):
    data = write_jsonl(tmp_path / "new.jsonl", copy_task(33, 5))
    config = freeze(ML_ONLY, {"train.steps": 1000, "train.epochs": 2})
    ntsumm.train(config, data, tmp_path / "run", init_from=unbroken, steps=1)
    assert ntsumm.train(config, run=tmp_path / "run").step == 4


def test_bad_steps_are_skipped_and_a_streak_stops_the_run(copy_data, tmp_path):
    def reward(samples):
        return jnp.full(samples.lengths_BxK.shape, jnp.nan)

    with pytest.raises(FloatingPointError, match=r"5 steps in a row had a non-finite .*sampled_reward"):
        ntsumm.train(SHORT, copy_data, tmp_path, reward=reward, settings={"train.max_bad_steps": 5})
    progress, arrays = latest(tmp_path)
    assert (progress.step, progress.skipped_steps) == (16, 4)
    assert_array_equal(
        arrays["params"]["embedding"], checkpoints_of(tmp_path).read(12, "params")[1]["params"]["embedding"]
    )


def test_rl_follows_a_users_reward(copy_data, tmp_path):
    def two_tokens(samples):
        return -jnp.abs(samples.lengths_BxK - 2.0)

    settings = {
        "train.steps": 0,
        "train.word_vectors": False,  # It learns from random weights.
        "rl.steps": 120,
        "rl.batch_size": 16,
        "rl.learning_rate": 0.01,
        "rl.ml_weight": 0,
        "rl.splice_penalty": 0,  # It would be taken off the logged reward.
        "rl.estimator": "self_critical",
        "validation.every": 500,
    }
    ntsumm.train(SHORT, copy_data, tmp_path, reward=two_tokens, settings=settings)
    first, *_, last = metrics(tmp_path, "train")
    assert first["sampled_reward"] < -3 and last["sampled_reward"] > -0.5 and last["greedy_reward"] > -0.3
    with pytest.raises(ntsumm.UserError, match="with a reward of your own"):
        ntsumm.train(SHORT, copy_data, tmp_path, settings=settings)


def test_each_shape_is_compiled_once(tmp_path, caplog):
    rows = [
        {"article": f"n{i} " + "a " * (4, 60)[i % 2], "summary": "b " * (2, 30)[i % 2]} for i in range(100)
    ]
    settings = {"data.shapes": 3, "data.source_length": 64, "data.target_length": 32, "decode.beam_size": 1}
    config = tiny(
        "pointer_coverage", settings, {"train.steps": 40, "loss.coverage_from": 0.5, "validation.every": 10}
    )
    with jax.log_compiles():
        ntsumm.train(config, write_jsonl(tmp_path / "data.jsonl", rows), tmp_path / "run")
    # Two shapes of gradient, the update, one search, one scoring, and the optimizer's first state.
    assert sum(message.startswith("Compiling") for message in caplog.messages) == 6


@pytest.fixture
def scripted(monkeypatch):
    """Has each search's validation give the next of its scores."""

    def script(plain, guided=None):
        scores = {False: iter(plain), True: iter(guided or plain)}
        search = Summarizer.search

        def marked(self, *arguments):
            search(self, *arguments)
            return [str(next(scores[self.config.decode.is_guided]))]

        monkeypatch.setattr(Summarizer, "search", marked)
        monkeypatch.setattr(
            Validator,
            "_rouge",
            lambda _, texts: dict.fromkeys(HEADLINE, float(texts[0]) if len(texts) == 1 else 0),
        )

    return script


def test_each_checkpoint_decodes_with_the_search_that_won_its_validation(copy_data, tmp_path, scripted):
    scripted(plain=[1, 7, 3], guided=[2, 4, 5])
    run = ntsumm.train(BOTH_SEARCHES, copy_data, tmp_path / "run").run
    assert [(row["search"], row["rouge1"]) for row in metrics(run, "validation")] == [
        ("steered", 2),
        ("plain", 7),
        ("steered", 5),
    ]
    best, latest = (ntsumm.load(run, name).config.decode for name in ("best", "latest"))
    assert (best.selector_bonus, best.length_penalty, latest.selector_bonus) == (0, 1, 6)
    ntsumm.export(run, tmp_path / "model", "latest")
    assert ntsumm.load(tmp_path / "model").config.decode == latest


def test_the_users_decoding_settings_win_and_may_change_on_resuming(copy_data, tmp_path, scripted):
    scripted(plain=[], guided=[9, 9, 1, 1, 2, 2, 2, 2])
    ntsumm.train(
        BOTH_SEARCHES,
        copy_data,
        tmp_path,
        steps=4,
        settings={"decode.length_penalty": 2, "decode.splice_penalty": 5},
    )
    decode = ntsumm.load(tmp_path).config.decode
    assert (decode.length_penalty, decode.splice_penalty) == (2, 5)
    # Step 4 scored 9, but only 1 under the new setting, so step 8 beats it.
    assert ntsumm.train(BOTH_SEARCHES, run=tmp_path, settings={"decode.splice_penalty": 3}).best_step == 8
    decode = ntsumm.load(tmp_path).config.decode
    assert (decode.length_penalty, decode.splice_penalty) == (2, 3)


def test_fine_tuning_that_only_harms_leaves_the_parent_as_the_best(unbroken, copy_data, tmp_path, scripted):
    scripted([9, 1, 2, 3])
    assert ntsumm.train(ML_ONLY, copy_data, tmp_path, init_from=unbroken).best_step == 0
    assert_equal(ntsumm.load(tmp_path).params, ntsumm.load(unbroken).params)
    assert ntsumm.load(tmp_path, "latest").params["decoder"]["sharpness"] == 1


@pytest.mark.parametrize(("at_stop", "best_step"), [(6, 6), (4, 4)])
def test_a_stop_is_validated(at_stop, best_step, copy_data, tmp_path, scripted):
    scripted([5, at_stop])
    config = freeze(ML_ONLY, {"train.checkpoint_every": 2})
    assert ntsumm.train(config, copy_data, tmp_path, steps=6).best_step == best_step
    expected = checkpoints_of(tmp_path).read(best_step, "params")[1]["params"]["embedding"]
    assert_array_equal(ntsumm.load(tmp_path).params["embedding"], expected)


def test_a_model_that_has_diverged_is_never_the_best(copy_data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Validator, "_losses", lambda *_: {"loss": float("nan")})
    assert ntsumm.train(ML_ONLY, copy_data, tmp_path, steps=4).best_step is None
    assert "(best)" not in capsys.readouterr().err


def test_a_run_on_a_prepared_corpus_resumes_without_data(copy_data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ntsumm.prepare(copy_data, "~/corpus")
    ntsumm.train(ML_ONLY, "~/corpus", "~/run", steps=4)
    assert ntsumm.train(ML_ONLY, run="~/run", steps=8).corpus == tmp_path / "corpus"


def test_a_damaged_best_checkpoint_points_to_the_latest(copy_data, tmp_path, scripted):
    scripted([9, 1])
    ntsumm.train(ML_ONLY, copy_data, tmp_path, steps=8)
    shutil.rmtree(tmp_path / "checkpoints" / "4" / "params")
    with pytest.raises(ntsumm.UserError, match=r"damaged.*--checkpoint latest"):
        ntsumm.load(tmp_path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("vocabulary.json", lambda words: [1, 2]),
        ("vocabulary.json", lambda words: words[:-1]),
        ("vocabulary.json", lambda words: None),
        (MANIFEST, lambda manifest: {"format": 1}),
        (MANIFEST, lambda manifest: manifest | {"config": []}),
        (MANIFEST, lambda manifest: manifest | {"config": {"model": 3}}),
        (MANIFEST, lambda manifest: manifest | {"config": {}}),
        (MANIFEST, lambda manifest: manifest | {"init_from": 7}),
    ],
)
def test_a_runs_json_of_the_wrong_shape_is_called_damaged(name, change, unbroken, tmp_path):
    path = shutil.copytree(unbroken, tmp_path / "run") / name
    path.write_text(json.dumps(change(json.loads(path.read_text()))))
    with pytest.raises(ntsumm.UserError, match=f"{name} is damaged"):
        ntsumm.load(path.parent)


@pytest.mark.parametrize(("summary", "search"), [("a b c d e f", "plain"), ("a b c a b c", "formulaic")])
def test_references_that_repeat_themselves_get_a_search_that_may(summary, search, tmp_path):
    rows = [{"article": f"w{i}", "summary": summary} for i in range(30)]
    ntsumm.prepare(write_jsonl(tmp_path / "pairs.jsonl", rows), tmp_path / "corpus")
    assert Validator(BOTH_SEARCHES, Corpus(tmp_path / "corpus"), None, None).searches[0] == search


@pytest.mark.parametrize(
    ("summary", "is_tried"), [("The ship left port.", True), ("It has sailed away.", False)]
)
def test_guided_search_is_tried_only_where_references_copy(summary, is_tried):
    assert ("guided" in searches_for([Document("1", "The ship left port today.", (summary,))])) == is_tried


@pytest.mark.parametrize(("steered", "winner"), [(41.4, "guided"), (41.6, "steered")])
def test_a_search_that_keeps_sentences_whole_wins_a_near_tie(
    steered, winner, copy_data, tmp_path, monkeypatch
):
    def scored(_, model):
        return ["x"], dict.fromkeys(HEADLINE, 40.0 if model.config.decode.splice_penalty else steered)

    monkeypatch.setattr(validation, "searches_for", lambda _: ["steered", "guided"])
    monkeypatch.setattr(Validator, "_search", scored)
    ntsumm.train(BOTH_SEARCHES, copy_data, tmp_path, steps=4)
    assert metrics(tmp_path, "validation")[0]["search"] == winner


@pytest.mark.parametrize(
    ("settings", "extracts"),
    [({}, 0), ({"model.skimmer": 8}, 2), ({"model.skimmer": 8, "decode.extract": False}, 0)],
)
def test_extracts_are_tried_only_where_they_can_be_made(settings, extracts, unbroken):
    searches = Validator(freeze(BOTH_SEARCHES, settings), Corpus(unbroken / "corpus"), None, None).searches
    assert sum("extract" in search for search in searches) == extracts
