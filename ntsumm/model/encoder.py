"""The bidirectional LSTM over the article, and the bridge to the decoder's first state.

Shapes: B articles, S source tokens, N sentences, E embedding, H units of one direction, C = 2H.
"""

from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ntsumm.config import Model
from ntsumm.ids import HINTS, PAD, Articles
from ntsumm.model.initial import constant, normal
from ntsumm.model.kernels.products import matmul
from ntsumm.model.kernels.recurrence import Carry
from ntsumm.model.layers import linear
from ntsumm.model.lstm import LSTM, read_both_ways
from ntsumm.model.structure import Repetition, SentenceEncoder, sentence_members


class Encoded(NamedTuple):
    """What the decoder is given of the articles. It is shared by all hypotheses, and never tiled."""

    states_BxSxC: Array
    real_BxS: Array
    copy_ids_BxS: Array
    members_BxSxN: Array | None  # See `structure.sentence_members`.
    selector_logits_BxS: Array | None  # Of "this word is in the summary".


class Encoder(nn.Module):
    config: Model

    def setup(self) -> None:
        config = self.config
        if config.positions:
            shape = (config.positions, config.embedding_size)
            self.positions = self.param("positions", normal(0.02), shape)
        self.forward = LSTM(config.embedding_size, config.encoder_size, config.unroll)
        self.backward = LSTM(config.embedding_size, config.encoder_size, config.unroll)
        self.bridge_hidden = linear(config.decoder_size, x=2 * config.encoder_size)
        self.bridge_cell = linear(config.decoder_size, x=2 * config.encoder_size)
        if config.skimmer:
            # Zero, so that a model that gains a skimmer starts out as it was.
            self.hints = self.param("hints", constant(0), (HINTS, config.embedding_size))
        if config.repetition:
            self.repetition = Repetition(config.embedding_size)
        if config.rereading_size:
            self.sentences = SentenceEncoder(config)
        if config.selector:
            self.selector = linear(1, x=2 * config.encoder_size)

    def __call__(self, words_BxSxE: Array, articles: Articles) -> tuple[Encoded, Carry]:
        """The encoded articles, and the decoder's first hidden state and cell."""
        config, copy_ids_BxS = self.config, articles.copy_ids_BxS
        real_BxS, members_BxSxN = copy_ids_BxS != PAD, None
        if config.positions:
            words_BxSxE += jnp.take(self.positions, jnp.arange(words_BxSxE.shape[1]), 0, mode="clip")
        if config.skimmer:
            words_BxSxE += matmul(articles.hints_BxSxH, self.hints)
        if config.repetition:
            words_BxSxE += self.repetition(copy_ids_BxS)
        states_BxSxC, (hidden, cell) = read_both_ways(self.forward, self.backward, words_BxSxE, real_BxS)
        if config.rereading_size:
            members_BxSxN = sentence_members(articles, config.stop_id)
            states_BxSxC = self.sentences(states_BxSxC, copy_ids_BxS, members_BxSxN)
        selector_logits_BxS = self.selector(x=states_BxSxC)[..., 0] if config.selector else None
        encoded = Encoded(states_BxSxC, real_BxS, copy_ids_BxS, members_BxSxN, selector_logits_BxS)
        return encoded, (nn.relu(self.bridge_hidden(x=hidden)), nn.relu(self.bridge_cell(x=cell)))
