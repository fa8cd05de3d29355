"""Choose among many ids in two stages, blocks first, which is several times faster than all at once.

Each function takes probabilities whose last axis is a multiple of BLOCK long; a negative one is never drawn.
"""

import jax.numpy as jnp
from jax import Array, lax

from ntsumm.decoding.constraints import BLOCK


def _blocks(probabilities: Array) -> Array:
    return probabilities.reshape(*probabilities.shape[:-1], -1, BLOCK)


def top_k(probabilities: Array, k: int) -> tuple[Array, Array]:
    """…xk: the largest and their ids, exactly: they lie in the k blocks with the largest maxima."""
    blocks = _blocks(probabilities)
    if blocks.shape[-2] <= k:
        values, ids = lax.top_k(probabilities, min(k, probabilities.shape[-1]))
        return values, ids
    _, best_blocks = lax.top_k(blocks.max(-1), k)
    shortlist = jnp.take_along_axis(blocks, best_blocks[..., None], -2).reshape(*best_blocks.shape[:-1], -1)
    values, places = lax.top_k(shortlist, k)
    return values, jnp.take_along_axis(best_blocks, places // BLOCK, -1) * BLOCK + places % BLOCK


def tempered(probabilities: Array, temperature: Array | None) -> Array:
    """In proportion to p^(1/T). The largest becomes 1, so that a low temperature cannot leave only zeros."""
    if temperature is None:
        return probabilities
    shares = probabilities / probabilities.max(-1, keepdims=True)
    return jnp.where(probabilities > 0, shares ** (1 / temperature), probabilities)


def draw(probabilities: Array, uniforms: Array) -> Array:
    """An id for each row, in proportion to its probability, by inverse CDF. `uniforms` is …x2."""
    blocks = _blocks(jnp.where(probabilities < 0, 0, probabilities))
    block = _invert(blocks.sum(-1), uniforms[..., 0])
    within = jnp.take_along_axis(_blocks(probabilities), block[..., None, None], -2)[..., 0, :]
    return block * BLOCK + _invert(within, uniforms[..., 1])


def _invert(weights: Array, uniform: Array) -> Array:
    """The first positive weight whose running sum passes the draw; after rounding, the last positive one."""
    running = jnp.cumsum(weights.clip(0), -1)
    n = weights.shape[-1]
    passed = running > uniform[..., None] * running[..., -1:]
    rank = jnp.where(passed, 2 * n - jnp.arange(n), 1 + jnp.arange(n))
    return jnp.where(weights > 0, rank, jnp.sign(weights)).argmax(-1)
