"""The optimizer, and the one pmap'd training step."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from ntsumm import parallel
from ntsumm.config import Train
from ntsumm.model.kernels.backend import at_precision
from ntsumm.model.network import Params
from ntsumm.training.objective import Batch, Objective, StepInputs, Sums, loss_and_sums
from ntsumm.training.plan import stage

# The usual size of Adam's update. Muon's is scaled to it, so that one learning rate serves both.
ADAM_RMS = 0.2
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
        muon = optax.contrib.muon(learning_rate, weight_decay=config.weight_decay, consistent_rms=ADAM_RMS)
        update = optax.partition({True: muon, False: update}, lambda x: jax.tree.map_with_path(_is_hidden, x))
    return optax.chain(optax.clip_by_global_norm(config.clip), update)


def _is_hidden(path: tuple, weights: Array) -> bool:
    """Muon suits a matrix between two layers: not a table with a row for each word, nor a few gates."""
    is_table = any(key.key in TABLES for key in path)
    return weights.ndim == 2 and min(weights.shape) >= NARROWEST_HIDDEN and not is_table


def fresh_state(config: Train, params: Params) -> TrainState:
    return TrainState(params, jax.jit(optimizer(config).init)(params))


def make_step(objective: Objective) -> Callable[[TrainState, Batch, StepInputs], tuple[TrainState, Sums]]:
    """The sums that a step gives are over all devices, and `skipped` is 1 if it changed nothing."""
    config = objective.config.train
    parts = parallel.micro_batches(stage(objective.config, objective.is_rl).batch_size, config.micro_batches)

    def step(state: TrainState, batch: Batch, step_inputs: StepInputs) -> tuple[TrainState, Sums]:
        def gradient(part: Batch) -> tuple[Params, Sums]:
            return jax.grad(loss_and_sums, has_aux=True)(state.params, objective, part, step_inputs)

        grads, sums = parallel.total(_accumulate(gradient, batch, parts))
        updates, optimizer_state = optimizer(config, step_inputs.weights.learning_rate).update(
            grads, state.optimizer, state.params
        )
        updated = TrainState(optax.apply_updates(state.params, updates), optimizer_state)
        # All devices see the same totals, so they skip together.
        norm = optax.tree.norm(grads)
        finite = jnp.isfinite(norm) & jnp.isfinite(sums["loss"])
        state = jax.tree.map(lambda new, old: jnp.where(finite, new, old), updated, state)
        return state, sums | {
            "gradient_norm": norm,
            "skipped": 1.0 - finite,
            "stop": parallel.largest(step_inputs.stop),
        }

    return parallel.spread(at_precision(objective.config.model.precision, step), donate_first=True)


def _accumulate(gradient: Callable[[Batch], Any], batch: Batch, count: int) -> Any:
    if count == 1:
        return gradient(batch)
    parts = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch)
    zeros = optax.tree.zeros_like(jax.eval_shape(gradient, jax.tree.map(lambda x: x[0], parts)))
    return lax.scan(lambda so_far, part: (optax.tree.add(so_far, gradient(part)), None), zeros, parts)[0]
