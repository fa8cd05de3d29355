"""The pmap'd training step.

It is two programs. The gradient's is compiled for each stage and batch shape, and the optimizer's, as long,
only once.
"""

import functools
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import optax
from jax import Array, lax

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.model.kernels.backend import at_precision
from ntsumm.model.network import Params
from ntsumm.training.objective import Batch, Objective, StepInputs, Sums, loss_and_sums
from ntsumm.training.optimizer import TrainState, update
from ntsumm.training.plan import stage

COMPILING_AT_ONCE = 3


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
        self._gradient_of = functools.cache(lambda is_rl: gradient_program(objective_of(is_rl)))
        self._update = update_program(config)
        self._programs: dict[Any, Future] = {}
        # Processes tune a GPU's programs together, so each must come to them in the same order.
        self._compiler = ThreadPoolExecutor(COMPILING_AT_ONCE if jax.process_count() == 1 else 1)

    def __call__(self, state: TrainState, batch: Batch, inputs: StepInputs) -> tuple[TrainState, Sums]:
        self.prepare(state, batch, inputs)
        grads, sums = self._programs[_form(batch)].result()(state.params, batch, inputs)
        rate = inputs.weights.learning_rate
        state, health = self._programs[None].result()(state, grads, sums["loss"], rate)
        return state, sums | health

    def prepare(self, state: TrainState, batch: Batch, inputs: StepInputs) -> None:
        """Start compiling for batches of this form, in the background."""
        if _form(batch) not in self._programs:
            program = self._gradient_of(batch.reward_inputs is not None)
            self._compile(_form(batch), program, state.params, batch, inputs)
        if None not in self._programs:
            scalar = state.params["decoder"]["sharpness"]
            self._compile(None, self._update, state, state.params, scalar, inputs.weights.learning_rate)

    def is_ready(self, batch: Batch) -> bool:
        return all(key in self._programs and self._programs[key].done() for key in (_form(batch), None))

    def _compile(self, key: Any, program: Any, *arguments: Any) -> None:
        self._programs[key] = self._compiler.submit(program.lower(*arguments).compile)


def _form(batch: Batch) -> tuple:
    return tuple(np.shape(x) for x in jax.tree.leaves(batch))


def _accumulate(gradient: Callable[[Batch], Any], batch: Batch, count: int) -> Any:
    if count == 1:
        return gradient(batch)
    parts = jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch)
    zeros = optax.tree.zeros_like(jax.eval_shape(gradient, jax.tree.map(lambda x: x[0], parts)))
    return lax.scan(lambda so_far, part: (optax.tree.add(so_far, gradient(part)), None), zeros, parts)[0]
