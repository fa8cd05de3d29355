"""The LSTM, one way and both ways.

Shapes: T steps, N sequences, H units, E inputs, G = 4H gates (input, forget, candidate, output).
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ntsumm.model.initial import normal
from ntsumm.model.kernels.products import matmul
from ntsumm.model.kernels.recurrence import Carry, cell, recur, squash
from ntsumm.model.layers import MASKED, linear


class LSTM(nn.Module):
    input_size: int
    size: int
    unroll: int = 1

    def setup(self) -> None:
        self.input = linear(4 * self.size, x=self.input_size)
        self.recurrent = self.param("recurrent", normal(self.size**-0.5), (self.size, 4 * self.size))

    def step(self, gates: Array, carry: Carry) -> Carry:
        """One step, from the share of the gates (…xG) that `input`, and any other layer, gives."""
        return cell(squash(gates + matmul(carry[0], self.recurrent)), carry[1])

    def __call__(self, x_NxTxE: Array, carry: Carry) -> tuple[Array, Carry]:
        """Every hidden state (NxTxH), and the last carry."""
        x_1xTxNxE = _flagged(x_NxTxE, jnp.ones(x_NxTxE.shape[:2], bool))[None]
        states, last = recur(self.weights()[None], x_1xTxNxE, (carry[0][None], carry[1][None]), self.unroll)
        return states[0].swapaxes(0, 1), (last[0][0], last[1][0])

    def weights(self) -> Array:
        """For what `_flagged` gives, and then the hidden state.

        Padding shuts the input gate and opens the forget gate, so that the scan needs no mask.
        """
        hold_G = jnp.repeat(jnp.array([MASKED, -MASKED, 0, 0]), self.size)
        return jnp.vstack([self.input.kernels["x"], self.input.bias, hold_G, self.recurrent])


def _flagged(x_NxTxE: Array, real_NxT: Array) -> Array:
    """TxNx(E + 2): the inputs, a 1 for the bias, and a flag for padding."""
    flags_NxTx2 = jnp.stack([jnp.ones_like(real_NxT), ~real_NxT], -1)
    return jnp.concatenate([x_NxTxE, flags_NxTx2], -1).swapaxes(0, 1)


def read_both_ways(forward: LSTM, backward: LSTM, x_NxTxE: Array, real_NxT: Array) -> tuple[Array, Carry]:
    """Both directions in one scan: every hidden state (NxTx2H), and the carry where each one ends."""
    N, x_TxNxE = len(real_NxT), _flagged(x_NxTxE, real_NxT)
    weights, zeros = jnp.stack([forward.weights(), backward.weights()]), jnp.zeros((2, N, forward.size))
    hidden_2xTxNxH, (_, cells) = recur(
        weights, jnp.stack([x_TxNxE, x_TxNxE[::-1]]), (zeros, zeros), forward.unroll
    )
    ahead_TxNxH, back_TxNxH = hidden_2xTxNxH[0], hidden_2xTxNxH[1, ::-1]
    # The cell is held through padding, but the hidden state is not.
    last_NxH = ahead_TxNxH[jnp.maximum(real_NxT.sum(1) - 1, 0), jnp.arange(N)]
    carry = jnp.concatenate([last_NxH, back_TxNxH[0]], -1), jnp.concatenate(cells, -1)
    return jnp.concatenate([ahead_TxNxH, back_TxNxH], -1).swapaxes(0, 1), carry
