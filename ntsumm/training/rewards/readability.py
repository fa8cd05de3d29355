"""What the reward charges for: a summary's cuts, where the reference does not make them too, and its repeats.

Shapes: L tokens of a summary, T of the reference, P of a phrase.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ntsumm.decoding import cuts
from ntsumm.ids import PAD, START, Kind

PHRASE = 4
REPEATED_PHRASE = 1 / 3


class Text(NamedTuple):
    """Copy ids, and the `Kind` of each."""

    ids: Array
    kinds: Array


def _phrases(text: Text, across_stops: bool) -> Array:
    """PxL or PxT: the tokens that end at each position. All stops are alike, and a text begins with one."""
    ids = jnp.where(text.kinds == Kind.STOP, START, text.ids)
    phrases = [ids]
    for steps in range(1, PHRASE):
        earlier = jnp.pad(ids, (steps, 0), constant_values=START)[: len(ids)]
        phrases.append(
            earlier if across_stops or steps == 1 else jnp.where(phrases[-1] == START, START, earlier)
        )
    return jnp.stack(phrases)


def cut_costs(summary: Text, article: Text, reference: Text) -> Array:
    """L: what each token adds, in the units of `ntsumm.decoding.cuts`."""
    prices = cuts.prices(*article)
    _, cuts_L = lax.scan(
        lambda place, token: cuts.advance(prices, place, *token), cuts.beginning(prices), summary
    )
    ours_PxL, theirs_PxT = (_phrases(text, across_stops=False) for text in (summary, reference))
    excused_L = (ours_PxL[:, :, None] == theirs_PxT[:, None]).all(0).any(1)
    runs_PxL = _phrases(summary, across_stops=True)
    repeated_L = jnp.tril((runs_PxL[:, :, None] == runs_PxL[:, None]).all(0), -1).any(1)
    return (jnp.where(excused_L, 0, cuts_L) + REPEATED_PHRASE * repeated_L) * (summary.ids != PAD)
