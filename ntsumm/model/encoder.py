"""The bidirectional LSTM over the article, and the bridge to the decoder's first state.

Shapes: B articles, S source tokens, N sentences, E embedding, H units of one direction, C = 2H.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ntsumm.config import Model
from ntsumm.ids import PAD
from ntsumm.model.kernels.recurrence import Carry
from ntsumm.model.layers import linear
from ntsumm.model.lstm import LSTM, read_both_ways
from ntsumm.model.structure import Repetition, SentenceEncoder


class Encoder(nn.Module):
    config: Model

    def setup(self) -> None:
        config = self.config
        if config.positions:
            shape = (config.positions, config.embedding_size)
            self.positions = self.param("positions", nn.initializers.normal(0.02), shape)
        self.forward = LSTM(config.embedding_size, config.encoder_size, config.unroll)
        self.backward = LSTM(config.embedding_size, config.encoder_size, config.unroll)
        self.bridge_hidden = linear(config.decoder_size, x=2 * config.encoder_size)
        self.bridge_cell = linear(config.decoder_size, x=2 * config.encoder_size)
        if config.repetition:
            self.repetition = Repetition(config.embedding_size)
        if config.rereading_size:
            self.rereader = SentenceEncoder(config)

    def __call__(
        self, words_BxSxE: Array, copy_ids_BxS: Array, members_BxSxN: Array | None
    ) -> tuple[Array, Carry]:
        """The states (BxSxC), and the decoder's first hidden state and cell."""
        if self.config.positions:
            words_BxSxE += jnp.take(self.positions, jnp.arange(words_BxSxE.shape[1]), 0, mode="clip")
        if self.config.repetition:
            words_BxSxE += self.repetition(copy_ids_BxS)
        states_BxSxC, (hidden, cell) = read_both_ways(
            self.forward, self.backward, words_BxSxE, copy_ids_BxS != PAD
        )
        if members_BxSxN is not None:
            states_BxSxC = self.rereader(states_BxSxC, copy_ids_BxS, members_BxSxN)
        return states_BxSxC, (nn.relu(self.bridge_hidden(x=hidden)), nn.relu(self.bridge_cell(x=cell)))
