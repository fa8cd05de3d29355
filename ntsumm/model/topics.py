"""NeTSumm's variational topic model (its equations 6 and 7), and a bag-of-words decoder for θ.

Shapes: B articles, S source tokens, C encoder state, Z topics, W topic words.
"""

from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from ntsumm.config import Model
from ntsumm.ids import SPECIAL_WORDS
from ntsumm.model.initial import constant, normal
from ntsumm.model.layers import linear

LOG_VARIANCE_BOUND = 8.0


class Posterior(NamedTuple):
    mean_BxZ: Array
    log_variance_BxZ: Array

    def sample(self, keys_B: Array) -> Array:
        """θ = μ + σ ε."""
        noise_BxZ = jax.vmap(lambda key: jax.random.normal(key, self.mean_BxZ.shape[1:]))(keys_B)
        return self.mean_BxZ + jnp.exp(0.5 * self.log_variance_BxZ) * noise_BxZ


def topic_word_ids(config: Model) -> range:
    """The words that θ reconstructs. The commonest are function words, which belong to no topic."""
    first = len(SPECIAL_WORDS) + min(200, config.vocab_size // 20)
    return range(first, min(first + config.topic_words, config.vocab_size))


class TopicModel(nn.Module):
    config: Model

    def setup(self) -> None:
        config = self.config
        self.pieces = linear(2 * config.document_size, False, x=2 * config.encoder_size)
        self.document = linear(config.document_size, False, x=config.document_size)
        self.mean = linear(config.topics, False, x=config.document_size)
        self.log_variance = linear(config.topics, False, x=config.document_size)
        if ids := topic_word_ids(config):
            self.words = self.param("words", normal(0.01), (config.topics, len(ids)))
            # Zipf's law as the start, so that θ is not spent on learning how common each word is.
            self.background = self.param("background", constant(-np.log(ids)), (len(ids),))

    def __call__(self, states_BxSxC: Array, real_BxS: Array) -> Posterior:
        """D = tanh(W_doc mean_j maxout(W_h h_j));  μ = W_μ D;  log σ² = W_σ D, softly bounded."""
        maxout = jnp.maximum(*jnp.split(self.pieces(x=states_BxSxC), 2, axis=-1))
        pooled = (maxout * real_BxS[..., None]).sum(1) / jnp.maximum(real_BxS.sum(1, keepdims=True), 1)
        document = jnp.tanh(self.document(x=pooled))
        log_variance_BxZ = LOG_VARIANCE_BOUND * jnp.tanh(self.log_variance(x=document) / LOG_VARIANCE_BOUND)
        return Posterior(self.mean(x=document), log_variance_BxZ)

    def word_log_probs(self, theta_BxZ: Array) -> Array:
        """BxW, over `topic_word_ids`."""
        return nn.log_softmax(theta_BxZ @ self.words + self.background)
