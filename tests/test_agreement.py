"""Whole-sequence scores = step-by-step scores = beam search's score = the equations, for every preset."""

import dataclasses
import functools

import equations
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import EVERYTHING, FURTHER_PARTS, random_pairs, random_params, tiny

from ntsumm.config import Model
from ntsumm.decoding.beam import beam_search
from ntsumm.decoding.constraints import Rules
from ntsumm.decoding.rollout import rollout
from ntsumm.decoding.stepping import step_function
from ntsumm.ids import PAD, START, UNK
from ntsumm.model.kernels import softmax
from ntsumm.model.network import bind, initial_params, param_shapes
from ntsumm.training import presets

MODELS = {name: tiny(name).model for name in presets.names()} | {
    "everything": tiny("fast", FURTHER_PARTS, EVERYTHING, {"model.skimmer": 8}).model,
    "one_stop": tiny("best", {"model.stop_id": 7}).model,
    "dot_coverage": tiny("fast", {"model.coverage": True, "model.output": "none", "model.topics": 2}).model,
}
every_model = pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
RULES = Rules(min_length=3, block_ngrams=3)


@functools.partial(jax.jit, static_argnums=0)
def whole(model, params, articles, targets):
    network = bind(model, params)
    output = network.teacher_force(network.encode(articles), targets[:, None])
    return output.log_probs(targets[:, None], targets[:, None] != PAD)[:, 0], output.probabilities()[:, 0]


@functools.partial(jax.jit, static_argnums=0)
def decoded(model, params, articles, targets):
    network = bind(model, params)
    memory, L = network.encode(articles), targets.shape[1]
    step, active = step_function(network, memory), memory.active_B
    inputs = jnp.pad(targets[:, :-1], ((0, 0), (1, 0)), constant_values=START).T[..., None]
    _, stepwise = jax.lax.scan(lambda state, x: step(state, x)[:2], network.start(memory, 1, L), inputs)
    beam = beam_search(step, network.start(memory, 3, L), active, 3, L, RULES, 1.0, 0.5)
    narrow = beam_search(step, network.start(memory, 1, L), active, 1, L, RULES)
    keys = jax.random.split(jax.random.key(0), len(active))
    rolled = rollout(
        step, network.start(memory, 2, L), active, L, greedy=True, samples=1, keys_B=keys, rules=RULES
    )
    return stepwise[:, :, 0].swapaxes(0, 1), beam, narrow, rolled


@every_model
def test_all_ways_of_scoring_agree(model):
    params, (articles, targets) = random_params(model), random_pairs(model)
    assert (targets == UNK).any() and (targets >= model.output_vocab_size).any()
    scores, distributions = whole(model, params, articles, targets)
    stepwise, beam, narrow, rolled = jax.tree.map(np.asarray, decoded(model, params, articles, targets))

    assert_allclose(distributions.sum(-1), 1, atol=1e-5)
    assert_allclose(stepwise[..., : distributions.shape[-1]], distributions, atol=1e-5)
    assert_array_equal(narrow.tokens_BxL, rolled.tokens_BxKxL[:, 0])
    for row, target in enumerate(targets):
        expected = functools.partial(equations.log_probs, model, params, articles, row)
        assert_allclose(scores[row, target != PAD], expected(target), atol=1e-4)
        assert_allclose(
            np.log(stepwise[row, np.arange(8), target][target != PAD]), expected(target), atol=1e-4
        )
        assert_allclose(beam.log_prob_B[row], expected(beam.tokens_BxL[row]).sum(), atol=1e-3)
        assert_allclose(
            rolled.log_probs_BxK[row], [expected(y).sum() for y in rolled.tokens_BxKxL[row]], atol=1e-3
        )


@every_model
def test_padding_neighbours_and_later_tokens_change_nothing(model):
    params, (articles, targets) = random_params(model), random_pairs(model)
    scores, distributions = whole(model, params, articles, targets)
    alone = whole(model, params, jax.tree.map(lambda ids: ids[1:2, :4], articles), targets[1:2])[0]
    assert_allclose(alone[0], scores[1], atol=1e-5)

    changed = targets.copy()
    changed[:, 4] = 8
    after = whole(model, params, articles, changed)[1]
    assert_array_equal(after[:, :5], distributions[:, :5])
    assert np.abs(after[0, 5] - distributions[0, 5]).max() > 1e-4


@pytest.mark.parametrize(
    "name", ["pointer_coverage", "chang_improved", "fast", "everything", "everything gpu"]
)
def test_gradients_equal_finite_differences_of_the_equations(name, monkeypatch):
    monkeypatch.setattr(softmax, "CHUNK", 5)  # Several chunks, the last one part full.
    name, _, backend = name.partition(" ")
    if backend:  # The forms that an accelerator is given, run here.
        monkeypatch.setattr(jax, "default_backend", lambda: backend)
    model = MODELS[name]
    params, (articles, targets) = random_params(model), random_pairs(model)
    rng = np.random.default_rng(1)
    weights = rng.normal(size=targets.shape) * (targets != PAD)

    def total(params):
        network = bind(model, params)
        output = network.teacher_force(network.encode(articles), targets[:, None])
        summed, each = output.score(targets[:, None], weights[:, None])
        return 1.5 * summed + 0.5 * (weights[:, None] * each).sum()  # Both views have a gradient.

    def expected(leaves):
        rows = (
            equations.log_probs(model, tree.unflatten(leaves), articles, i, y) for i, y in enumerate(targets)
        )
        return 2 * sum(row @ weights[i, : len(row)] for i, row in enumerate(rows))

    leaves, tree = jax.tree.flatten(params)
    for i, (path, gradient) in enumerate(jax.tree.leaves_with_path(jax.jit(jax.grad(total))(params))):
        if path[-1].key != "sharpness":
            direction = rng.normal(size=gradient.shape)
            up, down = (
                expected([*leaves[:i], leaves[i] + h * direction, *leaves[i + 1 :]]) for h in (1e-6, -1e-6)
            )
            assert_allclose(
                (gradient * direction).sum(), (up - down) / 2e-6, rtol=5e-3, atol=1e-3, err_msg=str(path)
            )


SWITCHES = [field.name for field in dataclasses.fields(Model) if field.type is bool]


@pytest.mark.parametrize("switch", SWITCHES)
def test_every_switch_changes_the_scores(switch):
    on = MODELS["everything"]
    off = dataclasses.replace(on, **{switch: False})
    assert getattr(on, switch)
    # A layer reads only the weights that it has, so the rest are the same on both sides.
    params, pairs = random_params(on), random_pairs(on)
    assert np.abs(whole(on, params, *pairs)[0] - whole(off, params, *pairs)[0]).max() > 1e-3


def test_dropout_and_theta_follow_each_articles_own_key():
    model = MODELS["everything"]
    params, (articles, targets) = random_params(model), random_pairs(model)

    @jax.jit
    def noisy(articles, targets, keys):
        network = bind(model, params)
        return network.teacher_force(network.encode(articles, keys), targets[:, None], keys).probabilities()

    keys = jax.random.split(jax.random.key(0), 3)
    forward = noisy(articles, targets, keys)
    assert_allclose(
        noisy(*jax.tree.map(lambda x: x[::-1], (articles, targets, keys)))[::-1], forward, atol=1e-6
    )
    assert np.abs(noisy(articles, targets, keys[::-1])[0] - forward[0]).max() > 1e-2


def test_first_weights_follow_the_seed_and_have_their_spread():
    model = dataclasses.replace(MODELS["everything"], decoder_size=64, encoder_size=64, embedding_size=64)
    first, again, other = (initial_params(model, seed) for seed in (1, 1, 2))
    np.testing.assert_equal(first, again)
    assert not np.array_equal(first["embedding"], other["embedding"])
    assert jax.tree.map(lambda x: (x.shape, x.dtype), first) == jax.tree.map(
        lambda x: (x.shape, x.dtype), param_shapes(model)
    )
    assert_allclose(
        [first["embedding"].std(), first["decoder"]["lstm"]["recurrent"].std()], [0.2, 1 / 8], rtol=0.1
    )
