"""The bidirectional LSTM over the article, and the bridge to the decoder's first state.

Shapes: B articles, S source tokens, E embedding, H units of one direction, C = 2H.
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ntsumm.config import Model
from ntsumm.model.layers import linear
from ntsumm.model.lstm import LSTM, Carry, hold_at_padding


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

    def __call__(self, words_BxSxE: Array, real_BxS: Array) -> tuple[Array, Carry]:
        """The states (BxSxC), and the decoder's first hidden state and cell."""
        B, S = real_BxS.shape
        if self.config.positions:
            words_BxSxE += jnp.take(self.positions, jnp.arange(S), 0, mode="clip")
        zeros_BxH = jnp.zeros((B, self.config.encoder_size))

        def read(lstm: LSTM, reverse: bool) -> tuple[Array, Carry]:
            gates_SxBxG = hold_at_padding(lstm.project(words_BxSxE.swapaxes(0, 1)), real_BxS.T)
            return lstm(gates_SxBxG, (zeros_BxH, zeros_BxH), reverse)

        forward_SxBxH, (_, forward_cell_BxH) = read(self.forward, False)
        backward_SxBxH, (backward_BxH, backward_cell_BxH) = read(self.backward, True)
        # The cell is held through padding, but the hidden state is not.
        forward_BxH = forward_SxBxH[jnp.maximum(real_BxS.sum(1) - 1, 0), jnp.arange(B)]
        hidden = self.bridge_hidden(x=jnp.concatenate([forward_BxH, backward_BxH], -1))
        cell = self.bridge_cell(x=jnp.concatenate([forward_cell_BxH, backward_cell_BxH], -1))
        states_BxSxC = jnp.concatenate([forward_SxBxH, backward_SxBxH], -1).swapaxes(0, 1)
        return states_BxSxC, (nn.relu(hidden), nn.relu(cell))
