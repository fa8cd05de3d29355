"""The public parts of training, against the text interface and rouge-score."""

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from rouge_score.rouge_scorer import RougeScorer
from support import copy_task

import ntsumm
from ntsumm import functional as F

ARTICLES, SUMMARIES = ([row[key] for row in copy_task(3, 7)] for key in ("article", "summary"))


@pytest.fixture(scope="module")
def model(trained):
    return ntsumm.load(trained)


def test_log_probs_and_the_likelihood_loss_are_the_models_score(model):
    @jax.jit
    def scores(params, batch):
        network, targets = F.bind(model.config.model, params), batch.targets_BxT[:, None]
        memory = network.encode(batch.articles)
        loss = F.likelihood_loss(network.teacher_force(memory, targets), targets, targets != 0)
        return F.log_probs(network, memory, targets).sum((1, 2)), loss

    each, loss = scores(model.params, F.batch(model, ARTICLES, SUMMARIES))
    assert_allclose(each, model.score(ARTICLES, SUMMARIES), atol=1e-3)
    assert_allclose(loss, -each.sum(), atol=1e-3)


def test_search_and_rollouts_give_text_whose_reward_is_its_rouge(model):
    references = [f"The captain {summary}" for summary in SUMMARIES]

    @jax.jit
    def written(params, batch):
        network = F.bind(model.config.model, params)
        memory = network.encode(batch.articles)
        greedy = F.rollouts(network, memory, 8, greedy=True).tokens_BxKxL
        best = F.beam_search(network, memory, 8, min_length=model.config.decode.min_length)
        return best.tokens_BxL, greedy, F.rouge_reward(batch, greedy)

    best, greedy, reward = written(model.params, F.batch(model, ARTICLES, references))
    assert F.to_text(model, ARTICLES, best) == model.summarize(ARTICLES)
    scorer = RougeScorer(["rouge1", "rouge2", "rougeLsum"], use_stemmer=True)
    scores = map(scorer.score, references, F.to_text(model, ARTICLES, greedy[:, 0]))
    expected = [np.mean([score.fmeasure for score in each.values()]) for each in scores]
    assert_allclose(reward[:, 0], expected, atol=1e-5)
    assert min(expected) > 0 and max(expected) < 1


def test_changed_weights_are_saved_as_a_model_and_wrong_ones_refused(model, tmp_path):
    params = jax.tree.map(lambda x: x + 1, model.params)
    F.save(model, params, tmp_path / "model")
    assert_equal(ntsumm.load(tmp_path / "model").params, params)
    for wrong, message in (
        (params["embedding"][1:], "do not fit"),
        (params["embedding"] * np.nan, "not finite"),
    ):
        with pytest.raises(ntsumm.UserError, match=message):
            F.save(model, params | {"embedding": wrong}, tmp_path / "wrong")
    with pytest.raises(ntsumm.UserError, match="already holds"):
        F.save(model, params, tmp_path / "model")
    assert not (tmp_path / "wrong").exists()


@pytest.mark.parametrize(("articles", "summaries"), [("ab", "cd"), (["a"], []), ([], [])])
def test_a_batch_needs_pairs(model, articles, summaries):
    with pytest.raises(ntsumm.UserError, match="a list of articles"):
        F.batch(model, articles, summaries)
