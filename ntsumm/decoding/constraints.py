"""What search sees of a model, and which tokens it may not choose.

Shapes: B articles, K hypotheses, L most steps, S source tokens, W copy ids.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from ntsumm.ids import END, PAD, START, UNK

# Choosing among W ids goes in two stages: a block of this many, then an id within it.
BLOCK = 64

# (state, tokens_BxK) -> (state, probabilities_BxKxW, attention_BxKxS). W is a multiple of BLOCK.
Step = Callable[[Any, Array], tuple[Any, Array, Array]]


class Rules(NamedTuple):
    """Lengths count tokens before END. Each is one number, or one for each article."""

    min_length: Any
    block_ngrams: int
    max_length: Any = None


def forbid(probabilities_BxKxW: Array, written_BxKxL: Array, position: Array, rules: Rules) -> Array:
    """Mark with −1 what may not come next, so that it ranks even below an underflowed probability."""
    B, K, L = written_BxKxL.shape
    too_short = position < jnp.reshape(rules.min_length, (-1, 1, 1))
    banned = jnp.broadcast_to(
        jnp.array([PAD, UNK, START, PAD]) + too_short * jnp.array([0, 0, 0, END]), (B, K, 4)
    )
    if rules.max_length is not None:
        must_end = position >= jnp.reshape(rules.max_length, (-1, 1, 1))
        goes_on_W = jnp.arange(probabilities_BxKxW.shape[-1]) != END
        probabilities_BxKxW = jnp.where(must_end & goes_on_W, -1.0, probabilities_BxKxW)
    if 0 < (n := rules.block_ngrams) <= L:
        repeats = jnp.ones((B, K, L - n + 1), bool)
        for i in range(n - 1):
            repeats &= written_BxKxL[..., i : L - n + 1 + i] == written_BxKxL[..., position - n + 1 + i, None]
        # Slots from `position` on still hold PAD, which is banned anyway.
        banned = jnp.concatenate([banned, jnp.where(repeats, written_BxKxL[..., n - 1 :], PAD)], -1)
    return jnp.put_along_axis(probabilities_BxKxW, banned, -1.0, -1, inplace=False)
