"""Additive attention's scores, with a gradient that keeps nothing as large as a step's tanh.

Shapes: B articles, K hypotheses, T steps, S keys, A attention width.
"""

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.model.kernels.backend import accelerated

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
    """BxKxS. This product and the next read each number once, so rounding it first would only cost time."""
    if accelerated():
        return (x_BxKxSxA * weights_A).sum(-1)
    # A CPU takes several times as long over one row as over two.
    rows_BxKx2xA = lax.optimization_barrier(
        jnp.broadcast_to(weights_A, (*x_BxKxSxA.shape[:2], 2, len(weights_A)))
    )
    return jnp.einsum("bkna,bksa->bkns", rows_BxKx2xA, x_BxKxSxA)[:, :, 0]


def _over_keys(x_BxKxSxA: Array, *weights_BxKxS: Array) -> list[Array]:
    """BxKxA for each of the weights."""
    if accelerated():  # One row at a time fuses with the tanh, which is then never stored.
        return lax.optimization_barrier([(w[..., None] * x_BxKxSxA).sum(2) for w in weights_BxKxS])
    rows_BxKx2xS = lax.optimization_barrier(jnp.stack((weights_BxKxS * 2)[:2], 2))
    return list(jnp.unstack(rows_BxKx2xS @ x_BxKxSxA, axis=2))[: len(weights_BxKxS)]


@jax.custom_vjp
def _step(keys_BxSxA: Array, query_BxKxA: Array, v_A: Array, coverage: Coverage) -> Array:
    return _over_width(_hidden(keys_BxSxA, query_BxKxA, coverage), v_A)


def _gradient(inputs: tuple, d_scores_BxKxS: Array) -> tuple:
    """Autodiff would keep the tanh of every step. Here it is computed again."""
    keys_BxSxA, query_BxKxA, v_A, coverage = inputs
    hidden_BxKxSxA = _hidden(keys_BxSxA, query_BxKxA, coverage)
    slope_BxKxSxA = 1 - hidden_BxKxSxA**2
    (d_v_BxKxA,) = _over_keys(hidden_BxKxSxA, d_scores_BxKxS)
    d_keys_BxSxA = (d_scores_BxKxS[..., None] * slope_BxKxSxA * v_A).sum(1)
    factors = [d_scores_BxKxS] if coverage is None else [d_scores_BxKxS, d_scores_BxKxS * coverage[0]]
    summed = _over_keys(slope_BxKxSxA, *factors)
    if coverage is not None:
        d_coverage_BxKxS = d_scores_BxKxS * _over_width(slope_BxKxSxA, v_A * coverage[1])
        coverage = (d_coverage_BxKxS, (summed[1] * v_A).sum((0, 1)))
    return d_keys_BxSxA, summed[0] * v_A, d_v_BxKxA.sum((0, 1)), coverage


_step.defvjp(lambda *inputs: (_step(*inputs), inputs), _gradient)
