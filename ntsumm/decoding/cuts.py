"""The cheapest way to cut a summary out of its article, a token at a time (Viterbi).

A jump within a sentence costs 1, and whole sentences can follow in any order for nothing. Search and the
reward both charge for cuts, since ROUGE likes them and readers do not. Each function is for one summary.

Shapes: S source tokens.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from ntsumm.ids import END, START, Kind

# A sentence that only starts late or ends early costs less, and least if it does so at a pause: that
# seldom breaks its grammar, and is how a summary gets short.
LATE_START, LATE_START_AT_PAUSE = 0.6, 0.1
EARLY_END, EARLY_END_AT_PAUSE = 0.4, 0.1


class Prices(NamedTuple):
    """An article's copy ids, and the cost of starting a sentence at each, and of a stop in its place."""

    ids_S: Array
    start_S: Array
    end_S: Array


class Place(NamedTuple):
    """Where a summary may stand in its article."""

    going_on_S: Array  # What it costs to take each position next.
    between_sentences: Array

    def stopping(self, prices: Prices) -> Array:
        """What a stop costs next."""
        return jnp.minimum((self.going_on_S + prices.end_S).min(), 1)

    def ending(self) -> Array:
        """What END costs next."""
        return 1.0 - self.between_sentences


def prices(ids_S: Array, kinds_S: Array, may_start_S: Any = True, may_end_S: Any = True) -> Prices:
    """Where a sentence may not start or end, that costs as much as a jump."""

    def latest(kind: Kind) -> Array:
        """S: the last earlier position of that kind, or −1."""
        places_S = jnp.where(kinds_S == kind, jnp.arange(len(ids_S)), -1)
        return lax.cummax(jnp.pad(places_S[:-1], (1, 0), constant_values=-1))

    # Other marks, such as quotes, may stand between a stop or pause and the next word.
    word_S = latest(Kind.WORD)
    start_S = jnp.select(
        [latest(Kind.STOP) >= word_S, latest(Kind.PAUSE) > word_S], [0, LATE_START_AT_PAUSE], LATE_START
    )
    end_S = jnp.select([kinds_S == Kind.STOP, kinds_S == Kind.PAUSE], [0, EARLY_END_AT_PAUSE], EARLY_END)
    return Prices(ids_S, jnp.where(may_start_S, start_S, 1), jnp.where(may_end_S, end_S, 1))


def beginning(prices: Prices) -> Place:
    return Place(prices.start_S, jnp.array(True))


def advance(prices: Prices, place: Place, token: Array, kind: Array) -> tuple[Place, Array]:
    """The place after a token, and what the token adds to the cost."""
    taking_S = jnp.where(prices.ids_S == token, place.going_on_S, jnp.inf)
    taking, stopping = jnp.minimum(taking_S.min(), 1), place.stopping(prices)
    # It is cheaper to take a dot than to stop at it where it ends no sentence, as in example.org.
    stops = (kind == Kind.STOP) & (stopping <= taking) | (token == START)
    following_S = jnp.pad(jnp.where(stops, 1, taking_S - taking)[:-1], (1, 0), constant_values=1)
    between = stops | place.between_sentences & (kind != Kind.WORD)
    after = Place(jnp.minimum(following_S, jnp.where(between, prices.start_S, 1)), between)
    return after, jnp.select([token == END, stops], [place.ending(), stopping], taking)
