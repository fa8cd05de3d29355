"""What search sees of a model, and which tokens it may not choose.

Shapes: B articles, K hypotheses, L most steps, S source tokens, V output words, W copy ids.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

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
    banned_BxV: Array | None = None  # Output words that an article's summary may not hold.
    glue: Any = None  # The id of "#". Blocking a run at or just after it would break a name like #Person1#.


def forbid(probabilities_BxKxW: Array, written_BxKxL: Array, position: Array, rules: Rules) -> Array:
    """Mark with −1 what may not come next, so that it ranks even below an underflowed probability."""
    (B, K, L), W = written_BxKxL.shape, probabilities_BxKxW.shape[-1]
    too_short = position < jnp.reshape(rules.min_length, (-1, 1, 1))
    banned = jnp.broadcast_to(
        jnp.array([PAD, UNK, START, PAD]) + too_short * jnp.array([0, 0, 0, END]), (B, K, 4)
    )
    ruled_out_BxW = jnp.zeros((B, W), bool)
    if rules.banned_BxV is not None:
        ruled_out_BxW = jnp.pad(rules.banned_BxV, ((0, 0), (0, W - rules.banned_BxV.shape[1])))
    if rules.max_length is not None:
        ruled_out_BxW |= (position >= jnp.reshape(rules.max_length, (-1, 1))) & (jnp.arange(W) != END)
    # As a ceiling, since a CPU does not vectorize a choice by flags that the hypotheses share.
    ceiling_BxW = lax.optimization_barrier(jnp.where(ruled_out_BxW, -1.0, jnp.inf))
    probabilities_BxKxW = jnp.minimum(probabilities_BxKxW, ceiling_BxW[:, None])
    if 0 < (n := rules.block_ngrams) <= L:
        repeats = jnp.ones((B, K, L - n + 1), bool)
        for i in range(n - 1):
            repeats &= written_BxKxL[..., i : L - n + 1 + i] == written_BxKxL[..., position - n + 1 + i, None]
        if rules.glue is not None:
            repeats &= (written_BxKxL[..., n - 1 :] != rules.glue) & (
                written_BxKxL[..., position - 1, None] != rules.glue
            )
        # Slots from `position` on still hold PAD, which is banned anyway.
        banned = jnp.concatenate([banned, jnp.where(repeats, written_BxKxL[..., n - 1 :], PAD)], -1)
    return jnp.put_along_axis(probabilities_BxKxW, banned, -1.0, -1, inplace=False)
