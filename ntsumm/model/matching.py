"""Match features: which source words continue the summary so far, and which would repeat it.

They let a small model copy a phrase without having to learn how.
Shapes: B articles, K hypotheses, T steps, S source tokens, N sentences.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from ntsumm.ids import START
from ntsumm.model.kernels.products import batch_matmul

# The last 1, 2 and 3 words written stand just before this word; this word, this bigram is already written.
INITIAL_WEIGHTS = (2.0, 1.5, 1.0, -0.5, -1.0)
# How much likelier a token was copied from a place where one more word before it agrees too.
PHRASE_ODDS = 8.0


class Written(NamedTuple):
    last_BxKx2: Array
    word_BxKxS: Array
    bigram_BxKxS: Array


def nothing_written(B: int, K: int, S: int) -> Written:
    return Written(jnp.full((B, K, 2), START), jnp.zeros((B, K, S), bool), jnp.zeros((B, K, S), bool))


def _comparison(source_BxS: Array, written: Written, tokens_BxKxT: Array) -> Callable[[int, int], Array]:
    """BxKxTxS flags: the token written some steps back is the one that stands some positions back."""
    S, T = source_BxS.shape[1], tokens_BxKxT.shape[2]
    history = jnp.concatenate([written.last_BxKx2, tokens_BxKxT], -1)
    source = jnp.pad(source_BxS, ((0, 0), (3, 0)), constant_values=-1)[:, None, None]

    def same(steps_back: int, positions_back: int) -> Array:
        tokens = history[:, :, 2 - steps_back :][:, :, :T, None]
        return tokens == source[..., 3 - positions_back :][..., :S]

    return same


def copied_from(source_BxS: Array, written: Written, tokens_BxKxT: Array) -> Array:
    """BxKxTxS: where each token seems to come from. It sums to 1, or to 0 if the article lacks the token."""
    same = _comparison(source_BxS, written, tokens_BxKxT)
    odds = same(0, 0) * (1 + PHRASE_ODDS * same(1, 1) * (1 + PHRASE_ODDS * same(2, 2)))
    return odds / jnp.maximum(odds.sum(-1, keepdims=True), 1)


def match_features(source_BxS: Array, written: Written, tokens_BxKxT: Array) -> tuple[Written, list[Array]]:
    """Five BxKxTxS flags, in the order of `INITIAL_WEIGHTS`. Step t has written `tokens[..., t]` last."""
    same, T = _comparison(source_BxS, written, tokens_BxKxT), tokens_BxKxT.shape[2]

    def ever(before_BxKxS: Array, now_BxKxTxS: Array) -> Array:
        # The first step that holds it, which is a reduction where a running "or" would be a scan.
        steps_Tx1 = jnp.arange(T)[:, None]
        first = jnp.where(now_BxKxTxS, steps_Tx1, T).min(2, keepdims=True)
        return before_BxKxS[:, :, None] | (steps_Tx1 >= first)

    one = same(0, 1)
    two = one & same(1, 2)
    word = ever(written.word_BxKxS, same(0, 0))
    bigram = ever(written.bigram_BxKxS, same(0, 0) & same(1, 1))
    written = Written(
        jnp.concatenate([written.last_BxKx2, tokens_BxKxT], -1)[..., -2:], word[:, :, -1], bigram[:, :, -1]
    )
    return written, [one, two, two & same(2, 3), word, bigram]


def sentence_scores(features: list[Array], members_BxSxN: Array | None, weights_BxKxTx2: Array) -> Array:
    """BxKxTxS, from two facts of each word's sentence: it holds the last two words written, and how much of
    it the summary already has. So the model can skip within a sentence, and not come back to it later.
    """
    assert members_BxSxN is not None
    continuing_BxKxTxN, used_BxKxTxN = (
        batch_matmul(features[i].astype(jnp.float32), members_BxSxN) for i in (1, 4)
    )
    half_BxN = jnp.maximum(members_BxSxN.sum(1, dtype=jnp.float32), 1) / 2
    scores_BxKxTxN = weights_BxKxTx2[..., :1] * continuing_BxKxTxN.clip(max=1)
    scores_BxKxTxN += weights_BxKxTx2[..., 1:] * used_BxKxTxN / half_BxN[:, None, None]
    return batch_matmul(scores_BxKxTxN, members_BxSxN, transposed=True)
