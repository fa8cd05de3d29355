"""Attention over the article, and over the decoder's own earlier states.

Shapes: B articles, K hypotheses, T steps, S source tokens, L most steps, A attention width,
C encoder state, D decoder state.
"""

import math
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.config import Model
from ntsumm.model import matching
from ntsumm.model.encoder import Encoded
from ntsumm.model.initial import constant, normal
from ntsumm.model.kernels.additive import additive_scores
from ntsumm.model.kernels.products import batch_matmul
from ntsumm.model.layers import MASKED, linear

SELECTOR_WEIGHT = 0.5


class History(NamedTuple):
    """What attention remembers of earlier steps. A part that is switched off is None."""

    coverage_BxKxS: Array | None
    log_past_BxKxS: Array | None
    written: matching.Written | None


def temporal_normalization(log_past_BxKxS: Array, scores_BxKxTxS: Array) -> tuple[Array, Array]:
    """e_t − log Σ_{j<t} exp(e_j), and e_1 itself at the first step, whose past is MASKED."""

    def step(log_past: Array, scores: Array) -> tuple[Array, Array]:
        return jnp.logaddexp(log_past, scores), scores - jnp.where(log_past > MASKED, log_past, 0)

    log_past_BxKxS, normalized = lax.scan(step, log_past_BxKxS, jnp.moveaxis(scores_BxKxTxS, 2, 0))
    return log_past_BxKxS, jnp.moveaxis(normalized, 0, 2)


class SourceAttention(nn.Module):
    config: Model

    def setup(self) -> None:
        config, A = self.config, self.config.attention_size
        self.key = linear(A, False, x=2 * config.encoder_size)
        self.query = linear(A, state=config.decoder_size, theta=config.topics * config.topics_in_attention)
        additive = config.attention == "additive"
        if additive:
            self.v = self.param("v", normal(1 / math.sqrt(A)), (A,))
        if config.coverage:
            # Zero, so that a model that gains coverage starts out as it was.
            self.coverage = self.param("coverage", constant(0), (A,) if additive else ())
        if config.match_features:
            self.match_weights = linear(len(matching.INITIAL_WEIGHTS), state=config.decoder_size)
        if config.sentence_features:
            self.sentence_weights = linear(2, state=config.decoder_size)
        if config.selector:
            self.selector_weight = linear(1, state=config.decoder_size)

    def keys(self, states_BxSxC: Array) -> Array:
        """BxSxA."""
        return self.key(x=states_BxSxC)

    def start(self, B: int, K: int, S: int) -> History:
        return History(
            jnp.zeros((B, K, S)) if self.config.coverage else None,
            jnp.full((B, K, S), MASKED, jnp.float32) if self.config.temporal else None,
            matching.nothing_written(B, K, S) if self.config.match_features else None,
        )

    def __call__(
        self,
        source: Encoded,
        keys_BxSxA: Array,
        history: History,
        tokens_BxKxT: Array,
        sharpness: Array,
        **inputs: Array,
    ) -> tuple[History, Array, Array]:
        """Log attention, BxKxTxS, from the decoder's `state` and `theta`; and what it would be without
        temporal normalization. With coverage, T must be 1.
        """
        coverage_BxKxS, log_past_BxKxS, written = history
        plain = scores = self._scores(keys_BxSxA, self.query(**inputs), coverage_BxKxS)
        if log_past_BxKxS is not None:
            log_past_BxKxS, scores = temporal_normalization(log_past_BxKxS, scores)
        temporal_shift = scores - plain
        # Priors come after temporal normalization, in which a constant offset would cancel.
        if written is not None:
            written, features = matching.match_features(source.copy_ids_BxS, written, tokens_BxKxT)
            weights = self.match_weights(**inputs) + jnp.array(matching.INITIAL_WEIGHTS)
            scores += sum(weights[..., i, None] * feature for i, feature in enumerate(features))
            if self.config.sentence_features:
                weights = self.sentence_weights(**inputs)
                scores += matching.sentence_scores(features, source.members_BxSxN, weights)
        if source.selector_logits_BxS is not None:
            weight = self.selector_weight(**inputs) + SELECTOR_WEIGHT
            scores += weight * nn.log_sigmoid(source.selector_logits_BxS)[:, None, None]
        log_attention = nn.log_softmax(jnp.where(source.real_BxS[:, None, None], sharpness * scores, MASKED))
        if coverage_BxKxS is not None:
            coverage_BxKxS += jnp.exp(log_attention[:, :, 0])
        log_plain = nn.log_softmax(log_attention - sharpness * temporal_shift)
        return History(coverage_BxKxS, log_past_BxKxS, written), log_attention, log_plain

    def _scores(self, keys_BxSxA: Array, queries_BxKxTxA: Array, coverage_BxKxS: Array | None) -> Array:
        if self.config.attention == "additive":
            coverage = None if coverage_BxKxS is None else (coverage_BxKxS, self.coverage)
            return additive_scores(keys_BxSxA, queries_BxKxTxA, self.v, coverage)
        scaled = queries_BxKxTxA / math.sqrt(self.config.attention_size)
        scores = batch_matmul(scaled, keys_BxSxA, transposed=True)
        return scores if coverage_BxKxS is None else scores + self.coverage * coverage_BxKxS[:, :, None]


class Earlier(NamedTuple):
    """The decoder's states so far, and their keys."""

    states_BxKxLxD: Array
    keys_BxKxLxD: Array


class SelfAttention(nn.Module):
    """Chang et al.'s additive attention over strictly earlier decoder states."""

    size: int

    def setup(self) -> None:
        self.key = linear(self.size, False, x=self.size)
        self.query = linear(self.size, x=self.size)
        self.v = self.param("v", normal(1 / math.sqrt(self.size)), (self.size,))

    def __call__(
        self, earlier: Earlier, position: Array, states_BxKxTxD: Array
    ) -> tuple[Earlier, Array, Array]:
        """The contexts (BxKxTxD) and attention (BxKxTxL) of the steps from `position` on; zero at step 0."""
        B, K, T, D = states_BxKxTxD.shape
        new = Earlier(states_BxKxTxD, self.key(x=states_BxKxTxD))
        earlier = jax.tree.map(lambda a, b: lax.dynamic_update_slice_in_dim(a, b, position, 2), earlier, new)
        keys, queries = earlier.keys_BxKxLxD.reshape(B * K, -1, D), self.query(x=states_BxKxTxD)
        scores = additive_scores(keys, queries.reshape(B * K, 1, T, D), self.v, None).reshape(B, K, T, -1)
        visible_TxL = jnp.arange(keys.shape[1]) < position + jnp.arange(T)[:, None]
        attention_BxKxTxL = nn.softmax(jnp.where(visible_TxL, scores, MASKED)) * visible_TxL
        contexts = batch_matmul(
            attention_BxKxTxL.reshape(B * K, T, -1), earlier.states_BxKxLxD.reshape(B * K, -1, D)
        )
        return earlier, contexts.reshape(B, K, T, D), attention_BxKxTxL
