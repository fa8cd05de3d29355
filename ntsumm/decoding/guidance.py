"""Lead search to the words that the selector expects in a summary, and away from cuts.

A token's log-probability gains `selector_bonus` × the selector's probability: half of that if the summary
has the word already, and none if it has the bigram. It loses `splice_penalty` × what it adds to the cuts.
A token that stands at several positions is judged at its best one.

Shapes: B articles, K hypotheses, S source tokens, W copy ids.
"""

import functools

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.config import Decode
from ntsumm.decoding import cuts
from ntsumm.decoding.constraints import Step
from ntsumm.ids import END, Kind
from ntsumm.model.attention import Encoded
from ntsumm.model.decoder import State

Guided = tuple[State, cuts.Place]


def is_guided(decode: Decode) -> bool:
    return bool(decode.selector_bonus or decode.splice_penalty)


def guide(decode: Decode, source: Encoded, kinds_BxW: Array, step: Step, state: State) -> tuple[Step, Guided]:
    """A step and a first state like the given ones, whose probabilities are weighted and do not sum to 1."""
    kinds_BxS = jnp.take_along_axis(kinds_BxW, source.copy_ids_BxS, 1)
    prices = jax.vmap(cuts.prices)(source.copy_ids_BxS, kinds_BxS)
    K, logits_BxS = state.recurrent.hidden_BxKxD.shape[1], source.selector_logits_BxS
    chances_BxS = None if logits_BxS is None else jax.nn.sigmoid(logits_BxS) * (kinds_BxS == Kind.WORD)

    def guided(before: Guided, tokens_BxK: Array) -> tuple[Guided, Array, Array]:
        state, probabilities_BxKxW, attention_BxKxS = step(before[0], tokens_BxK)
        kinds_BxK = jnp.take_along_axis(kinds_BxW, tokens_BxK, 1)
        places, _ = jax.vmap(jax.vmap(cuts.advance, (None, 0, 0, 0)))(
            prices, before[1], tokens_BxK, kinds_BxK
        )
        worth_BxKxS, written = jnp.zeros_like(attention_BxKxS), state.recurrent.history.written
        if chances_BxS is not None and written is not None:
            worth_BxKxS = chances_BxS[:, None] * ~written.bigram_BxKxS * (1 - written.word_BxKxS / 2)
        padded_BxW = jnp.pad(kinds_BxW, ((0, 0), (0, probabilities_BxKxW.shape[-1] - kinds_BxW.shape[-1])))
        gains = jax.vmap(jax.vmap(functools.partial(_gains, decode), (None, None, 0, 0)))
        weights_BxKxW = jnp.exp(gains(prices, padded_BxW, places, worth_BxKxS))
        return (state, places), probabilities_BxKxW * weights_BxKxW, attention_BxKxS

    first = jax.vmap(cuts.beginning)(prices)
    return guided, (state, jax.tree.map(lambda x: jnp.repeat(x[:, None], K, 1), first))


def _gains(decode: Decode, prices: cuts.Prices, kinds_W: Array, place: cuts.Place, worth_S: Array) -> Array:
    """W: what is added to each next token's log-probability."""
    penalty = decode.splice_penalty
    gains_S = decode.selector_bonus * worth_S - penalty * place.going_on_S
    gains_W = jnp.full(len(kinds_W), -penalty, jnp.float32).at[prices.ids_S].max(gains_S)
    gains_W = jnp.where(kinds_W == Kind.STOP, -penalty * place.stopping(prices), gains_W)
    return gains_W.at[END].set(-penalty * place.ending())
