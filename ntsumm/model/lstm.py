"""An LSTM whose scan holds only what is recurrent.

Shapes: T steps, N sequences, H units, G = 4H gates (input, forget, candidate, output).
"""

import functools

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.model.layers import MASKED, linear

Carry = tuple[Array, Array]  # hidden_NxH, cell_NxH


class LSTM(nn.Module):
    input_size: int
    size: int
    unroll: int = 1

    def setup(self) -> None:
        self.input = linear(4 * self.size, x=self.input_size)
        self.recurrent = self.param("recurrent", nn.initializers.lecun_normal(), (self.size, 4 * self.size))

    def project(self, x: Array) -> Array:
        """The inputs' share of the gates, for all steps in one product."""
        return self.input(x=x)

    def __call__(self, gates_TxNxG: Array, carry: Carry, reverse: bool = False) -> tuple[Array, Carry]:
        """Every hidden state (TxNxH), and the last carry."""
        if len(gates_TxNxG) == 1:
            carry = cell(gates_TxNxG[0] + carry[0] @ self.recurrent, carry[1])
            return carry[0][None], carry
        return recur(self.recurrent, gates_TxNxG, carry, reverse, self.unroll)


def hold_at_padding(gates_TxNxG: Array, real_TxN: Array) -> Array:
    """Shut the input gate and open the forget gate at padding, so that the scan needs no mask."""
    held_G = jnp.repeat(jnp.array([MASKED, -MASKED, 0, 0]), gates_TxNxG.shape[-1] // 4)
    return jnp.where(real_TxN[..., None], gates_TxNxG, held_G)


def _sigmoid(x: Array) -> Array:
    return 0.5 * jnp.tanh(0.5 * x) + 0.5  # One vectorized primitive, where `logistic` is exp and divide.


def cell(gates_NxG: Array, cell_NxH: Array) -> Carry:
    admit, forget, candidate, emit = jnp.split(gates_NxG, 4, axis=-1)
    cell_NxH = _sigmoid(forget + 1) * cell_NxH + _sigmoid(admit) * jnp.tanh(candidate)
    return _sigmoid(emit) * jnp.tanh(cell_NxH), cell_NxH


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def recur(weights_HxG: Array, gates_TxNxG: Array, carry: Carry, reverse: bool, unroll: int) -> tuple:
    return _forward(weights_HxG, gates_TxNxG, carry, reverse, unroll)[0]


def _forward(weights_HxG: Array, gates_TxNxG: Array, first: Carry, reverse: bool, unroll: int) -> tuple:
    def step(carry: Carry, gates_NxG: Array) -> tuple[Carry, tuple]:
        gates_NxG += carry[0] @ weights_HxG
        after = cell(gates_NxG, carry[1])
        return after, (after[0], gates_NxG, carry[1])

    last, (hidden_TxNxH, *seen) = lax.scan(step, first, gates_TxNxG, reverse=reverse, unroll=unroll)
    return (hidden_TxNxH, last), (weights_HxG, first[0], hidden_TxNxH, *seen)


def _backward(reverse: bool, unroll: int, saved: tuple, cotangents: tuple) -> tuple:
    """As autodiff would have it, but with the weights' gradient as one product after the scan."""
    weights_HxG, first_NxH, hidden_TxNxH, gates_TxNxG, cells_TxNxH = saved
    d_hidden_TxNxH, d_last = cotangents
    weights_GxH = weights_HxG.T

    def step(d_carry: Carry, at_step: tuple) -> tuple[Carry, Array]:
        d_hidden_NxH, *seen = at_step
        d_gates_NxG, d_cell_NxH = jax.vjp(cell, *seen)[1]((d_carry[0] + d_hidden_NxH, d_carry[1]))
        return (d_gates_NxG @ weights_GxH, d_cell_NxH), d_gates_NxG

    steps = (d_hidden_TxNxH, gates_TxNxG, cells_TxNxH)
    d_first, d_gates_TxNxG = lax.scan(step, d_last, steps, reverse=not reverse, unroll=unroll)
    parts = [hidden_TxNxH[1:], first_NxH[None]] if reverse else [first_NxH[None], hidden_TxNxH[:-1]]
    return summed_outer(jnp.concatenate(parts), d_gates_TxNxG), d_gates_TxNxG, d_first


def summed_outer(x: Array, y: Array) -> Array:
    return x.reshape(-1, x.shape[-1]).T @ y.reshape(-1, y.shape[-1])


recur.defvjp(_forward, _backward)
