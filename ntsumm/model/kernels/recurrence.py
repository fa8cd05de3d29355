"""The LSTM's scan, with a gradient that leaves its large products until after the scan.

Shapes: T steps, N sequences, H units, G = 4H gates (input, forget, candidate, output).
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ntsumm.model.kernels.backend import accelerated

Carry = tuple[Array, Array]  # hidden_NxH, cell_NxH


def _slopes(G: int) -> np.ndarray:
    return np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), G // 4)


def squash(gates_NxG: Array) -> Array:
    """One tanh for all four gates, as σ(x) = (1 + tanh(x / 2)) / 2. The forget gate has a bias of 1."""
    G = gates_NxG.shape[-1]
    forget_bias_G = np.repeat(np.array([0, 1, 0, 0], np.float32), G // 4)
    # Fused with the slices in `cell`, this tanh is not vectorized on a CPU, and the scan takes twice as long.
    return lax.optimization_barrier(jnp.tanh((gates_NxG + forget_bias_G) * _slopes(G)))


def cell(squashed_NxG: Array, cell_NxH: Array) -> Carry:
    admit, forget, candidate, emit = jnp.split(squashed_NxG, 4, axis=-1)
    cell_NxH = 0.5 * ((1 + forget) * cell_NxH + (1 + admit) * candidate)
    return 0.5 * (1 + emit) * jnp.tanh(cell_NxH), cell_NxH


@functools.partial(jax.custom_vjp, nondiff_argnums=(3, 4))
def recur(weights_HxG: Array, gates_TxNxG: Array, carry: Carry, reverse: bool, unroll: int) -> tuple:
    """Every hidden state (TxNxH), and the last carry."""
    return _forward(weights_HxG, gates_TxNxG, carry, reverse, unroll)[0]


def recur_both_ways(weights: tuple[Array, Array], gates: tuple[Array, Array], unroll: int) -> list[tuple]:
    """Forwards and then backwards, each from zeros: every hidden state (TxNxH), and the last cell."""
    zeros = (jnp.zeros((gates[0].shape[1], len(weights[0]))),) * 2
    if not accelerated():
        scans = (recur(weights[i], gates[i], zeros, bool(i), unroll) for i in range(2))
        return [(hidden_TxNxH, last[1]) for hidden_TxNxH, last in scans]
    # A step is too small to fill the device, so one scan for both takes half the time.
    both = jax.vmap(lambda *inputs: recur(*inputs, zeros, False, unroll), (0, 1), (1, 0))
    hidden_Tx2xNxH, (_, cells) = both(jnp.stack(weights), jnp.stack([gates[0], gates[1][::-1]], 1))
    return [(hidden_Tx2xNxH[:, 0], cells[0]), (hidden_Tx2xNxH[::-1, 1], cells[1])]


def _forward(weights_HxG: Array, gates_TxNxG: Array, first: Carry, reverse: bool, unroll: int) -> tuple:
    def step(carry: Carry, gates_NxG: Array) -> tuple[Carry, tuple]:
        squashed_NxG = squash(gates_NxG + carry[0] @ weights_HxG)
        after = cell(squashed_NxG, carry[1])
        return after, (after[0], squashed_NxG, carry[1])

    last, (hidden_TxNxH, *seen) = lax.scan(step, first, gates_TxNxG, reverse=reverse, unroll=unroll)
    return (hidden_TxNxH, last), (weights_HxG, first[0], hidden_TxNxH, *seen)


def _backward(reverse: bool, unroll: int, saved: tuple, cotangents: tuple) -> tuple:
    """As autodiff would have it, but with the weights' gradient as one product after the scan."""
    weights_HxG, first_NxH, hidden_TxNxH, squashed_TxNxG, cells_TxNxH = saved
    d_hidden_TxNxH, d_last = cotangents
    weights_GxH = weights_HxG.T

    def step(d_carry: Carry, at_step: tuple) -> tuple[Carry, Array]:
        d_hidden_NxH, squashed_NxG, cell_NxH = at_step
        pull_back = jax.vjp(cell, squashed_NxG, cell_NxH)[1]
        d_squashed_NxG, d_cell_NxH = pull_back((d_carry[0] + d_hidden_NxH, d_carry[1]))
        d_gates_NxG = d_squashed_NxG * (1 - squashed_NxG**2) * _slopes(len(weights_GxH))
        return (d_gates_NxG @ weights_GxH, d_cell_NxH), d_gates_NxG

    steps = (d_hidden_TxNxH, squashed_TxNxG, cells_TxNxH)
    d_first, d_gates_TxNxG = lax.scan(step, d_last, steps, reverse=not reverse, unroll=unroll)
    parts = [hidden_TxNxH[1:], first_NxH[None]] if reverse else [first_NxH[None], hidden_TxNxH[:-1]]
    return _summed_outer(jnp.concatenate(parts), d_gates_TxNxG), d_gates_TxNxG, d_first


def _summed_outer(x: Array, y: Array) -> Array:
    return x.reshape(-1, x.shape[-1]).T @ y.reshape(-1, y.shape[-1])


recur.defvjp(_forward, _backward)
