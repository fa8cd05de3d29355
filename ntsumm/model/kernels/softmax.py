"""The vocabulary's softmax at given targets, a chunk of tokens at a time, with its gradient.

Shapes: N tokens, F features, V output words.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.model.kernels.backend import accelerated
from ntsumm.model.kernels.products import factor, matmul, product
from ntsumm.model.layers import MASKED

# Tokens whose logits exist at one time: few enough for a CPU's cache, or enough to fill an accelerator.
CHUNK, ACCELERATOR_CHUNK = 256, 4096


def softmax_odds(logits_NxV: Array) -> tuple[Array, Array]:
    """exp(logit − peak), and the peak. On a CPU that is fastest apart from the sums before and after it."""
    logits_NxV = lax.optimization_barrier(logits_NxV)
    peak_Nx1 = lax.stop_gradient(logits_NxV).max(-1, keepdims=True)
    return lax.optimization_barrier(jnp.exp(logits_NxV - peak_Nx1)), peak_Nx1


def _with_ones(features_NxF: Array) -> Array:
    return jnp.pad(features_NxF, ((0, 0), (0, 1)), constant_values=1)


class Targets(NamedTuple):
    features_NxF: Array
    log_gate_N: Array
    log_copied_N: Array
    targets_N: Array
    weights_N: Array


@jax.custom_vjp
def weighted_log_prob(tokens: Targets, kernel_FxV: Array, bias_V: Array) -> Array:
    """Σ weight · log P(target)."""
    return (tokens.weights_N * _sweep(tokens, kernel_FxV, bias_V, gradients=False)[0]).sum()


@jax.custom_vjp
def target_log_probs(tokens: Targets, kernel_FxV: Array, bias_V: Array) -> Array:
    """N: each log P(target), or 0 where the weight is 0."""
    return _sweep(tokens, kernel_FxV, bias_V, gradients=False)[0]


def _sweep(tokens: Targets, kernel_FxV: Array, bias_V: Array, gradients: bool = True) -> tuple:
    """Run the vocabulary's softmax over just the tokens that need it, a chunk at a time.

    It gives the log-probabilities, and the gradient of their weighted sum. The weights are known, so a
    chunk's gradient is taken while its logits are at hand: they are neither kept nor computed twice.
    """
    features_NxF, log_gate_N, log_copied_N, targets_N, weights_N = tokens
    N, V = len(targets_N), len(bias_V)
    # The bias is a last row, which spares a pass over the logits, and another for its gradient.
    layer = factor(jnp.vstack([kernel_FxV, bias_V]))
    most = ACCELERATOR_CHUNK if accelerated() else CHUNK * (1 + (V > 10_000))
    size = math.ceil(N / math.ceil(N / most))  # Equal chunks, so that a full batch wastes none.
    needed_N = (weights_N != 0) & (targets_N < V)
    (packed,) = jnp.nonzero(needed_N, size=N + -N % size, fill_value=N)

    def chunk(i: Array, carry: tuple) -> tuple:
        log_generated_N, grads = carry
        rows = lax.dynamic_slice_in_dim(packed, i * size, size)
        features, log_gate, log_copied, targets, weights = (
            jnp.take(x, rows, 0, fill_value=0) for x in tokens
        )
        logits = matmul(_with_ones(features), layer)
        odds, peak = softmax_odds(logits)
        total = odds.sum(-1, keepdims=True)
        log_generated = log_gate + (jnp.take_along_axis(logits, targets[:, None], 1) - peak)[:, 0]
        log_generated -= jnp.log(total[:, 0])
        if gradients:
            share = (weights * jax.nn.sigmoid(log_generated - log_copied))[:, None]
            d_logits = jnp.where(jnp.arange(V) == targets[:, None], share, 0) - odds * (share / total)
            d_features = product("nv,fv->nf", d_logits, layer)[:, :-1]
            d_layer = product("nf,nv->fv", _with_ones(features), d_logits)
            grads = (grads[0].at[rows].set(d_features, mode="drop"), grads[1] + d_layer)
        return log_generated_N.at[rows].set(log_generated, mode="drop"), grads

    zeros = (jnp.zeros_like(features_NxF), jnp.zeros((len(kernel_FxV) + 1, V))) if gradients else None
    chunks = (needed_N.sum() + size - 1) // size
    log_generated_N, grads = lax.fori_loop(0, chunks, chunk, (jnp.full_like(log_gate_N, MASKED), zeros))
    log_probs_N = jnp.where(weights_N != 0, jnp.logaddexp(log_generated_N, log_copied_N), 0)
    if not gradients:
        return log_probs_N, None
    odds_N = log_generated_N - log_copied_N
    d_gate_N, d_copied_N = (weights_N * jax.nn.sigmoid(x) for x in (odds_N, -odds_N))
    d_tokens = Targets(grads[0], d_gate_N, d_copied_N, None, log_probs_N)  # type: ignore[arg-type]
    return log_probs_N, (d_tokens, grads[1][:-1], grads[1][-1])


def _sum_and_gradient(tokens: Targets, kernel_FxV: Array, bias_V: Array) -> tuple:
    log_probs_N, gradient = _sweep(tokens, kernel_FxV, bias_V)
    return (tokens.weights_N * log_probs_N).sum(), gradient


def _gradient_of_each(inputs: tuple, d_log_probs_N: Array) -> tuple:
    """A second sweep, now that the weights are known."""
    tokens, *layer = inputs
    weights_N = jnp.where(tokens.weights_N != 0, d_log_probs_N, 0)
    d_tokens, *d_layer = _sweep(tokens._replace(weights_N=weights_N), *layer)[1]
    return d_tokens._replace(weights_N=None), *d_layer


weighted_log_prob.defvjp(_sum_and_gradient, lambda gradient, d: jax.tree.map(lambda x: d * x, gradient))
target_log_probs.defvjp(lambda *inputs: (target_log_probs(*inputs), inputs), _gradient_of_each)
