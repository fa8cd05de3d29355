"""The LSTM's scan, with a gradient that leaves its large products until after the scan.

Shapes: T steps, R LSTMs that run side by side, N sequences, I inputs, H units, J = I + H,
G = 4H gates (input, forget, candidate, output).
"""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ntsumm.model.kernels.products import factor, product

Carry = tuple[Array, Array]  # The hidden state and the cell.


def _slopes(G: int) -> np.ndarray:
    return np.repeat(np.array([0.5, 0.5, 1, 0.5], np.float32), G // 4)


def squash(gates: Array) -> Array:
    """One tanh for all four gates, as σ(x) = (1 + tanh(x / 2)) / 2. The forget gate has a bias of 1."""
    G = gates.shape[-1]
    return _tanh((gates + np.repeat(np.array([0, 1, 0, 0], np.float32), G // 4)) * _slopes(G))


def _tanh(x: Array) -> Array:
    # Fused with slices, a tanh is not vectorized on a CPU, and takes ten times as long.
    return lax.optimization_barrier(jnp.tanh(x))


def cell(squashed: Array, before: Array) -> Carry:
    admit, forget, candidate, emit = jnp.split(squashed, 4, axis=-1)
    after = 0.5 * ((1 + forget) * before + (1 + admit) * candidate)
    return 0.5 * (1 + emit) * _tanh(after), after


def _scan(step: Callable, carry: Any, steps: Any, reverse: bool, unroll: int) -> tuple:
    """`lax.scan` along the second axis, so that the products after it need no transposes."""
    T = jax.tree.leaves(steps)[0].shape[1]

    def at(t: Array) -> Any:
        # On a CPU, nothing that is fused with this slice is vectorized.
        return lax.optimization_barrier(
            jax.tree.map(lambda x: lax.dynamic_index_in_dim(x, t, 1, False), steps)
        )

    def fill(so_far: tuple, t: Array) -> tuple:
        carry, results = step(so_far[0], at(t))
        return (
            carry,
            jax.tree.map(lambda xs, x: lax.dynamic_update_index_in_dim(xs, x, t, 1), so_far[1], results),
        ), None

    shapes = jax.eval_shape(lambda: step(carry, at(jnp.int32(0))))[1]
    empty = jax.tree.map(lambda x: lax.empty((x.shape[0], T, *x.shape[1:]), x.dtype), shapes)
    return lax.scan(fill, (carry, empty), jnp.arange(T, dtype=jnp.uint32), reverse=reverse, unroll=unroll)[0]


@functools.partial(jax.custom_vjp, nondiff_argnums=(3,))
def recur(weights_RxJxG: Array, x_RxTxNxI: Array, first: Carry, unroll: int) -> tuple[Array, Carry]:
    """Every hidden state (RxTxNxH), and the last carry (RxNxH each)."""
    return _forward(weights_RxJxG, x_RxTxNxI, first, unroll)[0]


def _forward(weights_RxJxG: Array, x_RxTxNxI: Array, first: Carry, unroll: int) -> tuple:
    weights_RxJxG = factor(weights_RxJxG)

    def step(carry: Carry, x_RxNxI: Array) -> tuple[Carry, tuple]:
        read_RxNxJ = jnp.concatenate([x_RxNxI, factor(carry[0])], -1)
        squashed_RxNxG = squash(product("rnj,rjg->rng", read_RxNxJ, weights_RxJxG))
        after = cell(squashed_RxNxG, carry[1])
        return after, (after[0], read_RxNxJ, factor(squashed_RxNxG), carry[1])

    last, (hidden_RxTxNxH, *seen) = _scan(step, first, factor(x_RxTxNxI), False, unroll)
    return (hidden_RxTxNxH, last), (weights_RxJxG, last[1], *seen)


def _backward(unroll: int, saved: tuple, cotangents: tuple) -> tuple:
    weights_RxJxG, last_RxNxH, read_RxTxNxJ, squashed_RxTxNxG, cells_RxTxNxH = saved
    d_hidden_RxTxNxH, d_last = cotangents
    H = last_RxNxH.shape[-1]
    input_RxGxI, recurrent_RxGxH = weights_RxJxG[:, :-H].mT, weights_RxJxG[:, -H:].mT

    def step(carry: tuple, at_step: tuple) -> tuple:
        d_hidden, d_after, after = carry
        d_output, squashed, before = at_step
        squashed = lax.optimization_barrier(squashed.astype(jnp.float32))
        admit, forget, candidate, emit = jnp.split(squashed, 4, axis=-1)
        d_hidden, shown = d_hidden + d_output, _tanh(after)
        d_after += 0.5 * d_hidden * (1 + emit) * (1 - shown**2)
        d_squashed = [d_after * candidate, d_after * before, d_after * (1 + admit), d_hidden * shown]
        d_gates = factor(0.5 * jnp.concatenate(d_squashed, -1) * (1 - squashed**2) * _slopes(4 * H))
        d_earlier = product("rng,rgh->rnh", d_gates, recurrent_RxGxH)
        return (d_earlier, 0.5 * (1 + forget) * d_after, before), d_gates

    steps = (d_hidden_RxTxNxH, squashed_RxTxNxG, cells_RxTxNxH)
    (*d_first, _), d_gates_RxTxNxG = _scan(step, (*d_last, last_RxNxH), steps, True, unroll)
    read, d_gates = (x.reshape(len(x), -1, x.shape[-1]) for x in (read_RxTxNxJ, d_gates_RxTxNxG))
    d_x_RxTxNxI = product("rmg,rgi->rmi", d_gates, input_RxGxI).reshape(*read_RxTxNxJ.shape[:3], -1)
    return product("rmj,rmg->rjg", read, d_gates), d_x_RxTxNxI, tuple(d_first)


recur.defvjp(_forward, _backward)
