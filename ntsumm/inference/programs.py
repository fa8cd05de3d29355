"""The compiled programs of inference, from ids to ids, each split over all devices.

Each is called with what is `Replicated` on each and a `Request`.
Shapes: B articles, T target tokens, S source tokens, L most steps, R likeliest words, Z topics,
V output words.
"""

import operator
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.config import Decode, Model
from ntsumm.decoding.beam import beam_search
from ntsumm.decoding.constraints import Rules
from ntsumm.decoding.guidance import Guide, guided
from ntsumm.decoding.rollout import rollout
from ntsumm.decoding.stepping import step_function
from ntsumm.ids import PAD, Skimmable
from ntsumm.inference.requests import RUNNERS_UP, Found, Intermediates, Replicated, Request
from ntsumm.model.network import Params, bind
from ntsumm.model.skimmer import Skimmer
from ntsumm.model.topics import Posterior


def _limits(decode: Decode, weights: Replicated, request: Request) -> tuple[int, Rules]:
    assert decode.max_length is not None, "fit_to_data sets it"
    (least_B, most_B), ids_BxS, absent_BxV = request.lengths_Bx2.T, request.articles.copy_ids_BxS, None
    if decode.copy_numbers:
        absent_BxV = jax.vmap(lambda ids: weights.numbers_V.at[ids].set(False, mode="drop"))(ids_BxS)
    return decode.max_length, Rules(least_B, decode.block_ngrams or 0, most_B, absent_BxV, weights.glue)


def search(model: Model, decode: Decode, weights: Replicated, request: Request) -> Found:
    """By beam search."""
    network, (L, rules), K = bind(model, weights.params), _limits(decode, weights, request), decode.beam_size
    memory = network.encode(request.articles, theta_BxZ=request.theta_BxZ)
    step, active_B = step_function(network, memory), memory.active_B
    state: Any = network.start(memory, K, L)
    logits_BxS = memory.source.selector_logits_BxS
    selector_BxS = None if logits_BxS is None else jax.nn.sigmoid(logits_BxS)
    if decode.is_guided:
        terms = (decode.selector_bonus or 0, decode.splice_penalty or 0)
        cuts = (request.may_start_BxS, request.may_end_BxS)
        step, state = guided(
            Guide(*terms, weights.kinds_V, request.articles, selector_BxS, *cuts), step, state, K
        )
    if K == 1:
        tokens_BxL = rollout(step, state, active_B, L, greedy=True, rules=rules).tokens_BxKxL[:, 0]
    else:
        penalties = (decode.length_penalty or 0, decode.coverage_penalty)
        tokens_BxL = beam_search(step, state, active_B, K, L, rules, *penalties).tokens_BxL
    return Found(tokens_BxL, selector_BxS)


def sample(model: Model, decode: Decode, weights: Replicated, request: Request) -> Found:
    """Drawn from the model within the rules of decoding."""
    network, (L, rules) = bind(model, weights.params), _limits(decode, weights, request)
    memory = network.encode(request.articles, theta_BxZ=request.theta_BxZ)
    keys_B = jax.vmap(lambda seeds: jax.random.fold_in(jax.random.key(seeds[0]), seeds[1]))(request.seeds_Bx2)
    step, state = step_function(network, memory), network.start(memory, 1, L)
    temperature = request.temperature_B[:, None, None]
    drawn = rollout(
        step, state, memory.active_B, L, samples=1, keys_B=keys_B, rules=rules, temperature=temperature
    )
    return Found(drawn.tokens_BxKxL[:, 0])


def score(model: Model, weights: Replicated, request: Request) -> tuple[Array, Array]:
    """BxT each: the targets' log-probabilities, with 0 at padding, and the targets."""
    network = bind(model, weights.params)
    memory, targets = (
        network.encode(request.articles, theta_BxZ=request.theta_BxZ),
        request.targets_BxT[:, None],
    )
    return network.teacher_force(memory, targets).log_probs(targets, targets != PAD)[
        :, 0
    ], request.targets_BxT


def trace(model: Model, weights: Replicated, request: Request) -> Intermediates:
    """All that happens on the way to `score`."""
    network, targets_Bx1xT = bind(model, weights.params), request.targets_BxT[:, None]
    memory = network.encode(request.articles, theta_BxZ=request.theta_BxZ)
    output, selector_logits_BxS = (
        network.teacher_force(memory, targets_Bx1xT),
        memory.source.selector_logits_BxS,
    )
    log_probs_BxT = output.log_probs(targets_Bx1xT, targets_Bx1xT != PAD)[:, 0]
    # One more, since the target may be among them.
    probabilities_BxTxR, likeliest_BxTxR = lax.top_k(output.probabilities()[:, 0], RUNNERS_UP + 1)
    return Intermediates(
        request.targets_BxT,
        log_probs_BxT,
        jax.nn.sigmoid(output.gate_logit_BxKxT[:, 0]),
        jnp.exp(output.log_copied(targets_Bx1xT)[:, 0] - log_probs_BxT).clip(max=1),
        jnp.exp(output.log_attention_BxKxTxS[:, 0]),
        jnp.exp(output.log_plain_attention_BxKxTxS[:, 0]) if model.temporal else None,
        None if output.self_attention_BxKxTxL is None else output.self_attention_BxKxTxL[:, 0],
        likeliest_BxTxR,
        probabilities_BxTxR,
        None if selector_logits_BxS is None else jax.nn.sigmoid(selector_logits_BxS),
        memory.theta_BxZ if model.topics else None,
    )


def posterior(model: Model, weights: Replicated, request: Request) -> Posterior | None:
    return bind(model, weights.params).encode(request.articles).posterior


def skim(params: Params, words: Skimmable) -> Array:
    """2xN logits: the mean over the skimmer's networks, whose weights lie along a first axis."""
    count, rows, _ = params["embedding"].shape
    members = [jax.tree.map(operator.itemgetter(i), params) for i in range(count)]
    return sum(
        jnp.asarray(Skimmer(rows).apply({"params": member}, words)) for member in members
    ) / jnp.float32(count)
