"""Lead search to the words that the selector expects in a summary, and away from cuts.

A token's log-probability gains `selector_bonus` × the selector's probability: half of that if the summary
has the word already, and none if it has the bigram. It loses `splice_penalty` × what it adds to the cuts.
A token that stands at several positions is judged at its best one.

With no such penalty to keep it to the article's sentences, search would buy a bonus with a word that breaks
the grammar. There a token loses a share of its squared surprisal instead (Meister et al., 2020).

Shapes: B articles, K hypotheses, S source tokens, V output words, W copy ids.
"""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.decoding import cuts
from ntsumm.decoding.constraints import BLOCK, Step
from ntsumm.ids import END, Articles, Kind
from ntsumm.model import matching
from ntsumm.model.copy import look_up

SURPRISE = 0.3


class Guide(NamedTuple):
    selector_bonus: float
    splice_penalty: float
    kinds_V: Array  # Of the output words.
    articles: Articles
    selector_BxS: Array | None  # Probabilities.
    may_start_BxS: Array
    may_end_BxS: Array


class Guided(NamedTuple):
    state: Any  # The given step's own.
    place: cuts.Place | None
    written: matching.Written


def guided(guide: Guide, step: Step, state: Any, K: int) -> tuple[Step, Guided]:
    """A step and a first state like the given ones, whose probabilities are weighted and do not sum to 1."""
    ids_BxS, kinds_BxS = guide.articles.copy_ids_BxS, guide.articles.kinds_BxS
    B, S = ids_BxS.shape
    prices = jax.vmap(cuts.prices)(ids_BxS, kinds_BxS, guide.may_start_BxS, guide.may_end_BxS)
    chances_BxS = (kinds_BxS == Kind.WORD) * (0.0 if guide.selector_BxS is None else guide.selector_BxS)
    W = BLOCK * math.ceil((len(guide.kinds_V) + S) / BLOCK)
    kinds_BxW = look_up(guide.kinds_V, kinds_BxS, jnp.broadcast_to(jnp.arange(W), (B, W)))

    def guided_step(before: Guided, tokens_BxK: Array) -> tuple[Guided, Array, Array]:
        state, probabilities_BxKxW, attention_BxKxS = step(before.state, tokens_BxK)
        written, _ = matching.match_features(ids_BxS, before.written, tokens_BxK[..., None])
        worth_BxKxS = chances_BxS[:, None] * ~written.bigram_BxKxS * (1 - written.word_BxKxS / 2)
        bonus_BxKxS, place = guide.selector_bonus * worth_BxKxS, before.place
        if place is None:
            spread = jax.vmap(lambda ids_S, bonus_KxS: jnp.zeros((K, W)).at[:, ids_S].max(bonus_KxS))
            gains_BxKxW = spread(ids_BxS, bonus_BxKxS) - SURPRISE * jnp.log(probabilities_BxKxW) ** 2
        else:
            kinds_BxK = jnp.take_along_axis(kinds_BxW, tokens_BxK, 1, mode="clip")
            advance = jax.vmap(jax.vmap(cuts.advance, (None, 0, 0, 0)))
            place, _ = advance(prices, place, tokens_BxK, kinds_BxK)
            gains = jax.vmap(jax.vmap(functools.partial(_gains, guide.splice_penalty), (None, None, 0, 0)))
            gains_BxKxW = gains(prices, kinds_BxW, place, bonus_BxKxS)
        return Guided(state, place, written), probabilities_BxKxW * jnp.exp(gains_BxKxW), attention_BxKxS

    first = jax.tree.map(lambda x: jnp.repeat(x[:, None], K, 1), jax.vmap(cuts.beginning)(prices))
    return guided_step, Guided(
        state, first if guide.splice_penalty else None, matching.nothing_written(B, K, S)
    )


def _gains(penalty: float, prices: cuts.Prices, kinds_W: Array, place: cuts.Place, bonus_S: Array) -> Array:
    """W: what is added to each next token's log-probability."""
    gains_S = bonus_S - penalty * place.going_on_S
    gains_W = jnp.full(len(kinds_W), -penalty, jnp.float32).at[prices.ids_S].max(gains_S)
    gains_W = jnp.where(
        kinds_W == Kind.STOP, jnp.maximum(-penalty * place.stopping(prices), gains_W), gains_W
    )
    return gains_W.at[END].set(-penalty * place.ending())
