"""An LSTM whose scan holds only what is recurrent.

Shapes: T steps, N sequences, H units, E inputs, G = 4H gates (input, forget, candidate, output).
"""

import flax.linen as nn
import jax.numpy as jnp
from jax import Array

from ntsumm.model.kernels.recurrence import Carry, cell, recur, recur_both_ways, squash
from ntsumm.model.layers import MASKED, linear


class LSTM(nn.Module):
    input_size: int
    size: int
    unroll: int = 1

    def setup(self) -> None:
        self.input = linear(4 * self.size, x=self.input_size)
        self.recurrent = self.param("recurrent", nn.initializers.lecun_normal(), (self.size, 4 * self.size))

    def project(self, x: Array) -> Array:
        """The inputs' share of the gates, for all steps in one product: …xE to …xG."""
        return self.input(x=x)

    def __call__(self, gates_TxNxG: Array, carry: Carry) -> tuple[Array, Carry]:
        """Every hidden state (TxNxH), and the last carry."""
        if len(gates_TxNxG) == 1:
            carry = cell(squash(gates_TxNxG[0] + carry[0] @ self.recurrent), carry[1])
            return carry[0][None], carry
        return recur(self.recurrent, gates_TxNxG, carry, False, self.unroll)


def read_both_ways(forward: LSTM, backward: LSTM, x_NxTxE: Array, real_NxT: Array) -> tuple[Array, Carry]:
    """Both directions side by side: every hidden state (NxTx2H), and the carry where each one ends."""
    N, x_TxNxE = len(real_NxT), x_NxTxE.swapaxes(0, 1)
    ahead, back = (_hold_at_padding(lstm.project(x_TxNxE), real_NxT.T) for lstm in (forward, backward))
    (ahead_TxNxH, ahead_cell), (back_TxNxH, back_cell) = recur_both_ways(
        (forward.recurrent, backward.recurrent), (ahead, back), forward.unroll
    )
    # The cell is held through padding, but the hidden state is not.
    last_NxH = ahead_TxNxH[jnp.maximum(real_NxT.sum(1) - 1, 0), jnp.arange(N)]
    carry = jnp.concatenate([last_NxH, back_TxNxH[0]], -1), jnp.concatenate([ahead_cell, back_cell], -1)
    return jnp.concatenate([ahead_TxNxH, back_TxNxH], -1).swapaxes(0, 1), carry


def _hold_at_padding(gates_TxNxG: Array, real_TxN: Array) -> Array:
    """Shut the input gate and open the forget gate at padding, so that the scan needs no mask."""
    held_G = jnp.repeat(jnp.array([MASKED, -MASKED, 0, 0]), gates_TxNxG.shape[-1] // 4)
    return gates_TxNxG + ~real_TxN[..., None] * held_G
