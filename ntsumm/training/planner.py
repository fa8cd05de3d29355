"""The part of a budget that reads the clock."""

import math
import time
from collections.abc import Collection

import numpy as np

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.progress import say
from ntsumm.runs.folder import Run
from ntsumm.training import budget
from ntsumm.training.feed import Feed
from ntsumm.training.optimizer import TrainState
from ntsumm.training.rehearsal import rehearse, validation_seconds
from ntsumm.training.step import Step
from ntsumm.training.validation import Validator

REHEARSAL_SHARE = 0.01  # Of the minutes.


class Planner:
    """Settles the steps of a new run, so that it ends its budget's minutes after the time `started`."""

    def __init__(self, run: Run, started: float, given: Collection[str]) -> None:
        self.sized, self.minutes, self.inherits = run.config, run.budget or 0, run.init_from is not None
        self.started, self.given = started, budget.fixed(given, run.own_reward)

    def spent(self) -> float:
        return float(parallel.from_leader(np.float32(time.monotonic() - self.started)))

    def first(self, state: TrainState, feed: Feed, step: Step, validator: Validator) -> Config:
        self.corpus = feed.corpus
        self.pace = rehearse(state, feed, step, validator, REHEARSAL_SHARE * 60 * self.minutes)
        spent, pairs = self.spent(), len(self.corpus.train)
        config = budget.planned(
            self.sized, self.corpus, self.pace, self.minutes, spent, self.inherits, self.given
        )
        rest = budget.seconds_of(config, self.pace, pairs, self.inherits)
        say(budget.describe(config, pairs, self.minutes, spent, rest))
        return config if self.inherits or "train.learning_rate" in self.given else budget.hastened(config)

    def reviewed(self, config: Config, began: float, state: TrainState, validator: Validator) -> Config:
        """At `budget.review_step`, from the real steps since `began` seconds were spent."""
        if "train.warmup" in self.given:  # As a share of other steps, it would be another warm-up.
            return config
        seconds, validation = self.spent() - began, validation_seconds(validator, state)
        pace = budget.corrected(self.pace, config, len(self.corpus.train), seconds, validation)
        # The plan counts from the first step, and a parent's validation with it.
        spent = self.spent() - seconds - self.inherits * validation
        fewest = (
            math.ceil(budget.LEAST_KEPT * (config.train.steps or config.rl.steps)) + budget.MOST_VALIDATIONS
        )
        replanned = budget.planned(
            self.sized, self.corpus, pace, self.minutes, spent, self.inherits, self.given, fewest
        )
        return budget.continuing(config, replanned)
