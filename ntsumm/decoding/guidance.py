"""Lead search to the words that the selector expects in a summary, and away from cuts.

A token's log-probability gains `selector_bonus` × the selector's probability: half of that if the summary
has the word already, and none if it has the bigram. It loses `splice_penalty` × what it adds to the cuts.
A token that stands at several positions is judged at its best one.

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
    place: cuts.Place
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
        kinds_BxK = jnp.take_along_axis(kinds_BxW, tokens_BxK, 1, mode="clip")
        place, _ = jax.vmap(jax.vmap(cuts.advance, (None, 0, 0, 0)))(
            prices, before.place, tokens_BxK, kinds_BxK
        )
        written, _ = matching.match_features(ids_BxS, before.written, tokens_BxK[..., None])
        worth_BxKxS = chances_BxS[:, None] * ~written.bigram_BxKxS * (1 - written.word_BxKxS / 2)
        gains = jax.vmap(jax.vmap(functools.partial(_gains, guide), (None, None, 0, 0)))
        weights_BxKxW = jnp.exp(gains(prices, kinds_BxW, place, worth_BxKxS))
        return Guided(state, place, written), probabilities_BxKxW * weights_BxKxW, attention_BxKxS

    first = jax.tree.map(lambda x: jnp.repeat(x[:, None], K, 1), jax.vmap(cuts.beginning)(prices))
    return guided_step, Guided(state, first, matching.nothing_written(B, K, S))


def _gains(guide: Guide, prices: cuts.Prices, kinds_W: Array, place: cuts.Place, worth_S: Array) -> Array:
    """W: what is added to each next token's log-probability."""
    penalty = guide.splice_penalty
    gains_S = guide.selector_bonus * worth_S - penalty * place.going_on_S
    gains_W = jnp.full(len(kinds_W), -penalty, jnp.float32).at[prices.ids_S].max(gains_S)
    gains_W = jnp.where(
        kinds_W == Kind.STOP, jnp.maximum(-penalty * place.stopping(prices), gains_W), gains_W
    )
    return gains_W.at[END].set(-penalty * place.ending())
