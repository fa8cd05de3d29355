"""The loss's terms against their formulas, and the RL estimators against enumeration."""

import functools
import itertools
import re

import equations
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from numpy.testing import assert_allclose
from support import EVERYTHING, KINDS, random_pairs, random_params, tiny

from ntsumm.data.encode import padded
from ntsumm.ids import END, PAD, UNK, Articles
from ntsumm.model.network import bind, param_shapes
from ntsumm.model.topics import Posterior, topic_word_ids
from ntsumm.training import losses
from ntsumm.training.estimators import ESTIMATORS
from ntsumm.training.objective import Batch, Objective, StepInputs, loss_and_sums
from ntsumm.training.optimizer import fresh_state, optimizer
from ntsumm.training.plan import Weights
from ntsumm.training.rewards.reward import OutputWords, RewardInputs
from ntsumm.training.rewards.running_rouge import Words
from ntsumm.training.step import update_program

STEP_INPUTS = StepInputs(0, Weights(learning_rate=0.1, coverage=0.7, kl=0.3), tokens_per_pair=1.0)


def loss_function(config, articles, targets, is_rl=False, reward=None):
    B, S = articles.input_ids_BxS.shape
    reward_inputs = RewardInputs(
        np.full((B, S, 1), 5), Words(np.tile([5, 6, 7], (B, 1)), np.zeros((B, 3), int))
    )
    V = config.model.output_vocab_size
    objective = Objective(config, is_rl, OutputWords(np.arange(V)[:, None], KINDS[:V]), reward)
    batch = Batch(articles, targets, np.arange(B), reward_inputs)
    return lambda params: loss_and_sums(params, objective, batch, STEP_INPUTS)


@pytest.mark.parametrize("skip_unknown", [False, True])
def test_the_loss_is_the_sum_of_the_papers_terms(skip_unknown):
    settings = {"model.dropout": 0, "loss.free_bits": 0.2, "loss.bag_of_words": 0.4, "train.batch_size": 3}
    config = tiny(
        "fast", EVERYTHING, settings, {"loss.skip_unknown": skip_unknown, "loss.topic_sparsity": 0.05}
    )
    model, params = config.model, random_params(config.model)
    articles, targets = random_pairs(model)
    # θ is drawn in training, so it is cut off from the decoder here, and its draw is tested below.
    for reader in (params["decoder"]["projection"], params["decoder"]["attention"]["query"]):
        reader["theta"] *= 0
    params["topics"]["words"] = np.full_like(params["topics"]["words"], -0.25)  # All words alike.
    expected = 3 * 0.05 * 0.25 * params["topics"]["words"].size
    for row, target in enumerate(targets):
        input_ids, source, kinds = (ids[row][articles.input_ids_BxS[row] != PAD] for ids in articles[:3])
        target = target[target != PAD]
        nll = -equations.log_probs(model, params, articles, row, target)
        attention = np.array(
            [a for _, a in equations.steps(model, params, input_ids, source, kinds, None, target)]
        )
        coverage = sum(np.minimum(a, attention[:t].sum(0)).sum() for t, a in enumerate(attention))
        states = equations.encode(model, params, input_ids, source, kinds, None)[0]
        mean, log_variance = equations.posterior(params, states)
        kl = np.maximum((mean**2 + np.exp(log_variance) - log_variance - 1) / 2, 0.2).sum()
        ids, background = topic_word_ids(model), equations.softmax(params["topics"]["background"])
        bag = -sum(np.log(background[ids.index(word)]) for word in input_ids if word in ids)
        pairs = [pair in list(itertools.pairwise(target)) for pair in itertools.pairwise(source)]
        labels = np.array([False, *pairs]) | np.array([*pairs, False])
        selected = equations.sigmoid(equations.affine(params["encoder"]["selector"], x=states)[:, 0])
        selector = -np.log(np.where(labels, selected, 1 - selected)).mean()
        expected += (
            nll[(target != UNK) | (not skip_unknown)].sum()
            + 0.7 * coverage
            + 0.3 * kl
            + 0.4 * bag
            + 3 * selector
        )
    assert_allclose(jax.jit(loss_function(config, articles, targets))(params)[0], expected / 3, rtol=1e-4)


def test_the_likelihood_term_of_rl_is_taken_without_the_sharpness():
    config = tiny("fast", {"decode.max_length": 4, "loss.skip_unknown": False})
    params, (articles, targets) = random_params(config.model), random_pairs(config.model)
    sums = jax.jit(loss_function(config, articles, targets, is_rl=True))(params)[1]
    params["decoder"]["sharpness"] = np.float32(1)
    rows = [
        equations.log_probs(config.model, params, articles, i, y[y != PAD]) for i, y in enumerate(targets)
    ]
    assert_allclose(sums["nll"], -np.concatenate(rows).sum(), rtol=1e-4)


def test_kl_matches_a_monte_carlo_estimate():
    mean, log_variance, N = np.array([0.5, -1.0, 0]), np.array([-1.0, 0.7, 0]), 200_000
    posterior = Posterior(np.tile(mean, (N, 1)), np.tile(log_variance, (N, 1)))
    theta = np.asarray(posterior.sample(jax.random.split(jax.random.key(0), N)))
    log_ratio = -((theta - mean) ** 2 / np.exp(log_variance) + log_variance) / 2 + theta**2 / 2
    assert_allclose(losses.kl_divergence(posterior)[0], log_ratio.mean(0), atol=0.01)


def toy_reward(tokens):
    return 1.0 * (tokens[..., 0] == 5) + 0.5 * (tokens[..., 1] == 4) + 0.3 * (tokens[..., 1] == END) + 1


@functools.cache
def enumerated():
    """One article, six ids and two steps: each summary's probability, reward and gradient of log P."""
    sizes = {"model.vocab_size": 5, "model.output_vocab_size": 5, "model.selector": False}
    sizes["decode.selector_bonus"] = 0
    config = tiny("fast", sizes, {"decode.max_length": 2, "rl.splice_penalty": 0, "rl.ml_weight": 0})
    params, article = (
        random_params(config.model, seed=3, scale=0.15),
        Articles(np.array([[1, 4]]), np.array([[5, 4]]), np.array([[1, 1]])),
    )
    summaries = [[END], *([a, b] for a in range(6) if a != END for b in range(6))]
    tokens = padded([np.array(summary) for summary in summaries], 2)

    @jax.jit
    @jax.value_and_grad
    def log_prob(params, tokens, real):
        network = bind(config.model, params)
        return network.teacher_force(network.encode(article), tokens).score(tokens, real)[0]

    found = [
        log_prob(params, y[None, None], np.arange(2)[None, None] < len(s))
        for y, s in zip(tokens, summaries, strict=True)
    ]
    p, gradients = np.exp([value for value, _ in found]), np.array([ravel_pytree(g)[0] for _, g in found])
    assert_allclose(p.sum(), 1, atol=1e-5)
    first = np.bincount(tokens[:, 0], p).argmax()
    greedy = np.where(tokens[:, 0] == first, p, 0).argmax()
    r = toy_reward(tokens)
    true = -(p * r) @ gradients
    wanted = {
        "self_critical": true,
        "leave_one_out": true,
        "greedy": -(r[greedy] - p @ r) * gradients[greedy],
    }
    return config, params, article, p, r, gradients, greedy, wanted


@pytest.mark.parametrize("estimator", ["self_critical", "leave_one_out", "greedy"])
def test_an_estimators_exact_mean_gradient(estimator):
    *_, p, r, gradients, greedy, wanted = enumerated()
    if estimator == "leave_one_out":
        draws = np.array(list(itertools.product(range(len(p)), repeat=3)))
        chances = p[draws].prod(1)
    else:
        draws, chances = np.array([(greedy, y) for y in range(len(p))]), p
    advantages = ESTIMATORS[estimator].advantages(r[draws, None])
    learnt = draws[:, ESTIMATORS[estimator].first_learnt :][:, : advantages.shape[1], None]
    by_log_prob = jax.grad(
        lambda log_p: chances @ losses.policy_gradient_loss(log_p[learnt], advantages, 1.0)
    )
    assert_allclose(by_log_prob(jnp.log(p)) @ gradients, wanted[estimator], atol=1e-5)


@pytest.mark.parametrize("estimator", ["self_critical", "leave_one_out", "greedy"])
def test_the_real_steps_mean_gradient(estimator):
    config, params, article, p, r, _, greedy, wanted = enumerated()
    B = 30_000
    config = tiny(
        config,
        {"model.vocab_size": 5, "model.output_vocab_size": 5, "rl.estimator": estimator, "rl.batch_size": B},
    )
    articles = jax.tree.map(lambda ids: np.repeat(ids, B, 0), article)
    loss = loss_function(
        config, articles, np.full((B, 2), END), True, lambda samples: toy_reward(samples.tokens_BxKxL)
    )
    gradient, sums = jax.jit(jax.grad(loss, has_aux=True))(params)
    error = ravel_pytree(gradient)[0] - wanted[estimator]
    assert np.linalg.norm(error) < 0.05 * np.linalg.norm(wanted[estimator])
    assert_allclose(sums["sampled_reward"] / B, p @ r, atol=0.01)
    if estimator != "leave_one_out":
        assert_allclose(sums["greedy_reward"] / B, r[greedy], rtol=1e-3)


@pytest.mark.parametrize("attention", ["additive", "dot"])
def test_extreme_inputs_give_finite_losses_and_gradients(attention):
    config = tiny(
        "fast",
        EVERYTHING,
        {"model.attention": attention, "decode.max_length": 100, "loss.skip_unknown": False},
    )
    articles, _ = random_pairs(config.model, lengths=((9, 1), (1, 1), (0, 0)))
    targets = np.stack([np.resize([*ids[ids != PAD], 6, UNK], 100) for ids in articles.copy_ids_BxS])
    targets[2] = PAD
    gradient = jax.jit(jax.grad(loss_function(config, articles, targets, is_rl=True), has_aux=True))
    for sign, gate in itertools.product((1, -1), (1e4, -1e4, 0)):
        params = random_params(config.model)
        decoder = params["decoder"]
        if attention == "additive":
            decoder["attention"]["v"] *= sign * 1e4
        else:
            decoder["attention"]["key"]["x"] *= sign * 1e4
        decoder["self_attention"]["v"] *= 1e4
        decoder["vocabulary"]["bias"] *= 1e4
        decoder["gate"]["bias"] += gate
        params["topics"]["log_variance"]["x"] *= 1e4
        assert all(jnp.isfinite(x).all() for x in jax.tree.leaves(gradient(params))), (sign, gate)


def test_terms_that_are_off_are_not_traced_and_rl_needs_no_host():
    def program(config, is_rl=False):
        loss = loss_function(config, *random_pairs(config.model), is_rl)
        params = random_params(config.model)
        return jax.eval_shape(loss, params)[1].keys(), str(jax.make_jaxpr(loss)(params))

    names, plain = program(tiny("pointer_generator"))
    assert not names & {"coverage", "kl", "selector", "sampled_reward"} and "random_bits" not in plain
    names, rl = program(tiny("fast", {"decode.max_length": 8, "rl.ml_weight": 0}), is_rl=True)
    assert "nll" not in names and "random_bits" in rl and "callback" not in rl


def test_muon_evens_out_hidden_matrices_and_leaves_the_rest_to_adam():
    rng = np.random.default_rng(0)
    shapes = {"recurrent": (20, 80), "embedding": (30, 20), "gate": (20, 1), "bias": (80,)}
    grads = {name: rng.normal(0, 1, shape).astype(np.float32) for name, shape in shapes.items()}
    grads["recurrent"] *= np.geomspace(1, 0.05, 20, dtype=np.float32)[:, None]
    rule, zeros = optimizer(tiny("fast").train, 0.5), jax.tree.map(np.zeros_like, grads)
    updates = jax.jit(lambda: rule.update(grads, rule.init(zeros), zeros)[0])()
    left, _, right = np.linalg.svd(grads["recurrent"], full_matrices=False)
    # The nearest orthogonal matrix at an RMS of 0.2, as far as five Newton-Schulz steps get.
    along = -np.diag(left.T @ updates["recurrent"] @ right.T) / (0.5 * 0.2 * np.sqrt(80))
    assert_allclose(along, 1, atol=0.35)
    for name in ("embedding", "gate", "bias"):
        assert_allclose(updates[name], -0.5 * np.sign(grads[name]), atol=0.01)


def test_the_precision_reaches_muons_products():
    config = tiny("fast", {"model.precision": "float32"})
    state = jax.eval_shape(lambda params: fresh_state(config.train, params), param_shapes(config.model))
    inputs = jax.tree.map(
        lambda x: jax.ShapeDtypeStruct((1, *np.shape(x)), jnp.result_type(x)),
        (state, state.params, 1.0, 1.0),
    )
    products = re.findall(r"stablehlo.dot_general.*", update_program(config).lower(*inputs).as_text())
    assert products and all("HIGHEST" in product for product in products)
