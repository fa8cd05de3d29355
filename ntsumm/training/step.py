"""The pmap'd training step.

It is two programs. The gradient's is compiled for each stage and batch shape, and the optimizer's, as long,
only once.
"""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import jax
import numpy as np
import optax
from jax import Array, lax

from ntsumm import parallel
from ntsumm.config import Config, flatten
from ntsumm.model.kernels.backend import at_precision
from ntsumm.model.network import Params
from ntsumm.training.objective import Batch, Objective, StepInputs, Sums, loss_and_sums
from ntsumm.training.optimizer import TrainState, update
from ntsumm.training.plan import stage

# Settings that only the loop reads. A run that differs from an earlier one in no other shares its programs.
NOT_TRACED = (
    *(
        "data.",
        "validation.",
        "train.warmup",
        "train.log_every",
        "train.checkpoint_every",
        "train.max_bad_steps",
    ),
    *(f"{stage}.{name}" for stage in ("train", "rl") for name in ("steps", "epochs", "learning_rate")),
)
_slot = parallel.slots(8)


def gradient_program(objective: Objective) -> Callable[[Params, Batch, StepInputs], tuple[Params, Sums]]:
    """Its gradient and sums are over all devices."""
    config = objective.config
    parts = parallel.micro_batches(stage(config, objective.is_rl).batch_size, config.train.micro_batches)

    def gradient(params: Params, batch: Batch, inputs: StepInputs) -> tuple[Params, Sums]:
        def of_part(part: Batch) -> tuple[Params, Sums]:
            return jax.grad(loss_and_sums, has_aux=True)(params, objective, part, inputs)

        grads, sums = parallel.total(_accumulate(of_part, batch, parts))
        return grads, sums | {"stop": parallel.largest(inputs.stop)}

    return parallel.spread(at_precision(config.model.precision, gradient))


def update_program(config: Config) -> Callable[[TrainState, Params, Array, Array], tuple[TrainState, Sums]]:
    function = at_precision(config.model.precision, functools.partial(update, config.train))
    return parallel.spread(function, donate_first=True)


class Step:
    """Gives the next state, and sums over the whole batch."""

    def __init__(self, config: Config, objective_of: Callable[[bool], Objective]) -> None:
        self._config, self._objective_of = config, functools.cache(objective_of)
        self._traced = tuple(item for item in flatten(config).items() if not item[0].startswith(NOT_TRACED))
        self._programs: dict[Any, Future] = {}

    def __call__(self, state: TrainState, batch: Batch, inputs: StepInputs) -> tuple[TrainState, Sums]:
        self.prepare(state, batch, inputs)
        grads, sums = self._programs[_form(batch)].result()(state.params, batch, inputs)
        state, health = self._programs[None].result()(
            state, grads, sums["loss"], inputs.weights.learning_rate
        )
        return state, sums | health

    def prepare(self, state: TrainState, batch: Batch, inputs: StepInputs) -> None:
        """Start compiling for batches of this form, in the background."""
        if (form := _form(batch)) not in self._programs:
            objective = self._objective_of(batch.reward_inputs is not None)
            words = tuple(x.tobytes() for x in objective.output_words or ())
            # The user's reward may read variables that have changed since it was last traced.
            slot = [] if objective.own_reward else _slot(self._traced, form, words)
            slot[:] = slot or [
                parallel.compile_soon(gradient_program(objective), state.params, batch, inputs)
            ]
            self._programs[form] = slot[0]
        if None not in self._programs:
            loss, rate = (
                state.params["decoder"]["sharpness"],
                inputs.weights.learning_rate,
            )  # Any scalar will do.
            slot = _slot(self._traced)
            slot[:] = slot or [
                parallel.compile_soon(update_program(self._config), state, state.params, loss, rate)
            ]
            self._programs[None] = slot[0]

    def is_ready(self, batch: Batch) -> bool:
        return all(key in self._programs and self._programs[key].done() for key in (_form(batch), None))


def _form(batch: Batch) -> tuple:
    return tuple(np.shape(x) for x in jax.tree.leaves(batch))


def _accumulate(gradient: Callable[[Batch], Any], batch: Batch, count: int) -> Any:
    if count == 1:
        return gradient(batch)
    parts = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch)
    zeros = optax.tree.zeros_like(jax.eval_shape(gradient, jax.tree.map(lambda x: x[0], parts)))
    return lax.scan(lambda so_far, part: (optax.tree.add(so_far, gradient(part)), None), zeros, parts)[0]
