"""Compile and time each kind of step, and validation, on weights that are then thrown away."""

import collections
import time
from typing import Any

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.training import plan
from ntsumm.training.budget import Pace
from ntsumm.training.feed import Feed
from ntsumm.training.optimizer import TrainState
from ntsumm.training.step import Step
from ntsumm.training.validation import Validator

# The steps of a phase whose shapes are counted, and so the most that are timed.
SURVEYED = 200
FEWEST_TIMED = 3


def rehearse(state: TrainState, feed: Feed, step: Step, validator: Validator, seconds: float) -> Pace:
    """It spends about so many `seconds` on steps. Every process gets the same result."""
    config, state = feed.config, parallel.replicate(parallel.unreplicate(state))
    phases = plan.phases(config)
    by_shape: dict[plan.Phase, dict[Any, list[int]]] = {
        phase: collections.defaultdict(list) for phase in phases
    }
    for phase, end in plan.phases_with_ends(config):
        for number in range(phase.start, min(end, phase.start + SURVEYED)):
            by_shape[phase][feed.batches(phase)[number - phase.start][1]].append(number)
        for numbers in by_shape[phase].values():
            step.prepare(state, *feed(numbers[0]))
    validator.warm_up(state.params)

    def timed(numbers: list[int]) -> float:
        nonlocal state
        # As in the loop, each batch is made while the step before it runs.
        inputs, start = feed(numbers[0]), time.monotonic()
        for following in [*numbers[1:], numbers[-1] + 1]:
            state, sums = step(state, *inputs)
            inputs = feed(following)
            jax.block_until_ready(sums["loss"])
        jax.block_until_ready(state)
        return float(parallel.from_leader(np.float32(time.monotonic() - start))) / len(numbers)

    def making(numbers: range) -> float:
        start = time.monotonic()
        for number in numbers:
            feed(number)
        return float(parallel.from_leader(np.float32(time.monotonic() - start))) / len(numbers)

    for shapes in by_shape.values():  # To wait for all compilation, which would slow the steps.
        timed([numbers[0] for numbers in shapes.values()])
    # A step's own time varies by more than skimming takes. Beside a step, the cores share that work.
    new, again = (making(range(FEWEST_TIMED, 3 * FEWEST_TIMED)) for _ in range(2))
    first_sight = max(0, new - again) / plan.stage(config, phases[0].is_rl).batch_size / 2
    steps: dict[tuple, float] = collections.defaultdict(float)
    for phase, shapes in by_shape.items():
        for numbers in shapes.values():
            share = len(numbers) / sum(map(len, shapes.values()))
            count = max(FEWEST_TIMED, int(share * seconds / len(phases) / timed(numbers[:1])))
            for number in numbers[-count:]:  # Skimming is timed apart.
                feed(number)
            steps[phase[1:]] += share * timed(numbers[-count:])
    return Pace(dict(steps), first_sight, validation_seconds(validator, state))


def validation_seconds(validator: Validator, state: TrainState) -> float:
    return float(parallel.from_leader(np.float32(validator.seconds(state.params))))
