"""The optimizer, and the update of the weights by a gradient."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array

from ntsumm.config import Train
from ntsumm.model.network import Params

# The usual size of Adam's update. Muon's is scaled to it, so that one learning rate serves both.
ADAM_RMS = 0.2
# Of Muon's orthogonalization. The usual five learn no faster, and take a fifth of a small step.
NEWTON_SCHULZ_STEPS = 3
TABLES = ("embedding", "positions", "vocabulary", "words")
NARROWEST_HIDDEN = 16


class TrainState(NamedTuple):
    params: Params
    optimizer: Any


def optimizer(config: Train, learning_rate: Any = 0.0) -> optax.GradientTransformation:
    """The rate is an argument of the step, so the optimizer's state holds no schedule."""
    if config.optimizer == "adagrad":
        update = optax.adagrad(learning_rate, config.accumulator)
    else:
        matrices = lambda params: jax.tree.map(lambda x: x.ndim > 1, params)  # noqa: E731
        update = optax.adamw(learning_rate, b2=config.beta2, weight_decay=config.weight_decay, mask=matrices)
    if config.optimizer == "muon":
        muon = optax.contrib.muon(
            learning_rate,
            ns_steps=NEWTON_SCHULZ_STEPS,
            weight_decay=config.weight_decay,
            consistent_rms=ADAM_RMS,
        )
        update = optax.partition({True: muon, False: update}, lambda x: jax.tree.map_with_path(_is_hidden, x))
    return optax.chain(optax.clip_by_global_norm(config.clip), update)


def _is_hidden(path: tuple, weights: Array) -> bool:
    """Muon suits a matrix between two layers: not a table with a row for each word, nor a few gates."""
    is_table = any(key.key in TABLES for key in path)
    return weights.ndim == 2 and min(weights.shape) >= NARROWEST_HIDDEN and not is_table


def fresh_state(config: Train, params: Params) -> TrainState:
    return TrainState(params, jax.jit(optimizer(config).init)(params))


def update(
    config: Train, state: TrainState, grads: Params, loss: Array, learning_rate: Array
) -> tuple[TrainState, dict[str, Array]]:
    """`skipped` is 1 if it changed nothing. All devices see the same totals, so they skip together."""

    def updated(state: TrainState) -> TrainState:
        updates, moments = optimizer(config, learning_rate).update(grads, state.optimizer, state.params)
        return TrainState(optax.apply_updates(state.params, updates), moments)

    norm = optax.tree.norm(grads)
    finite = jnp.isfinite(norm) & jnp.isfinite(loss)
    state = jax.lax.cond(finite, updated, lambda state: state, state)
    return state, {"gradient_norm": norm, "skipped": 1.0 - finite}
