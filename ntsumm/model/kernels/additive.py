"""Additive attention's scores, with a gradient that keeps nothing as large as a step's tanh.

Shapes: B articles, K hypotheses, T steps, S keys, A attention width.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.model.kernels.backend import accelerated
from ntsumm.model.kernels.products import batch_matmul, factor

Coverage = tuple[Array, Array] | None  # coverage_BxKxS, and its weights_A.


def additive_scores(keys_BxSxA: Array, queries_BxKxTxA: Array, v_A: Array, coverage: Coverage) -> Array:
    """e = vᵀ tanh(key + query + w coverage), BxKxTxS, one step at a time to stay within the cache."""
    if queries_BxKxTxA.shape[2] == 1:
        return _step(keys_BxSxA, queries_BxKxTxA[:, :, 0], v_A, coverage)[:, :, None]
    queries_TxBxKxA = jnp.moveaxis(queries_BxKxTxA, 2, 0)
    scores = lax.map(lambda query: _step(keys_BxSxA, query, v_A, coverage), queries_TxBxKxA)
    return jnp.moveaxis(scores, 0, 2)


def _hidden(keys_BxSxA: Array, query_BxKxA: Array, coverage: Coverage) -> Array:
    hidden_BxKxSxA = keys_BxSxA[:, None] + query_BxKxA[:, :, None]
    if coverage is not None:
        coverage_BxKxS, weights_A = coverage
        hidden_BxKxSxA += coverage_BxKxS[..., None] * weights_A
    return jnp.tanh(hidden_BxKxSxA)


def _over_width(x_BxKxSxA: Array, weights_A: Array) -> Array:
    """BxKxS."""
    B, K, S, A = x_BxKxSxA.shape
    rows = jnp.broadcast_to(weights_A, (B * K, 1, A))
    return batch_matmul(rows, x_BxKxSxA.reshape(B * K, S, A), transposed=True).reshape(B, K, S)


def _over_keys(x_BxKxSxA: Array, *weights_BxKxS: Array) -> list[Array]:
    """BxKxA for each of the weights."""
    B, K, S, A = x_BxKxSxA.shape
    if accelerated():  # One row at a time fuses with the tanh, which is then never stored.
        return lax.optimization_barrier([(w[..., None] * x_BxKxSxA).sum(2) for w in weights_BxKxS])
    summed = batch_matmul(jnp.stack(weights_BxKxS, 2).reshape(B * K, -1, S), x_BxKxSxA.reshape(B * K, S, A))
    return list(jnp.unstack(summed.reshape(B, K, -1, A), axis=2))


@jax.custom_vjp
def _step(keys_BxSxA: Array, query_BxKxA: Array, v_A: Array, coverage: Coverage) -> Array:
    return _over_width(_hidden(keys_BxSxA, query_BxKxA, coverage), v_A)


def _gradient(inputs: tuple, d_scores_BxKxS: Array) -> tuple:
    """Autodiff would keep the tanh of every step. Here it is computed again."""
    keys_BxSxA, query_BxKxA, v_A, coverage = inputs
    hidden_BxKxSxA = factor(_hidden(keys_BxSxA, query_BxKxA, coverage))
    slope_BxKxSxA = factor(1 - hidden_BxKxSxA.astype(jnp.float32) ** 2)
    (d_v_BxKxA,) = _over_keys(hidden_BxKxSxA, d_scores_BxKxS)
    d_keys_BxSxA = (d_scores_BxKxS[..., None] * slope_BxKxSxA * v_A).sum(1)
    factors = [d_scores_BxKxS] if coverage is None else [d_scores_BxKxS, d_scores_BxKxS * coverage[0]]
    summed = _over_keys(slope_BxKxSxA, *factors)
    if coverage is not None:
        d_coverage_BxKxS = d_scores_BxKxS * _over_width(slope_BxKxSxA, v_A * coverage[1])
        coverage = (d_coverage_BxKxS, (summed[1] * v_A).sum((0, 1)))
    return d_keys_BxSxA, summed[0] * v_A, d_v_BxKxA.sum((0, 1)), coverage


_step.defvjp(lambda *inputs: (_step(*inputs), inputs), _gradient)
