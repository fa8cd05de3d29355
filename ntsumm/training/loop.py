"""The training loop: steps, metrics, validation and checkpoints, until the run ends or is stopped."""

import contextlib
import dataclasses
import functools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.data.corpus import Corpus
from ntsumm.evaluation.rouge import HEADLINE
from ntsumm.ids import SKIMMER
from ntsumm.model.network import Params, param_shapes, with_sharpness
from ntsumm.progress import Meter, say
from ntsumm.runs.folder import Run, checkpoints_of
from ntsumm.runs.migration import current_names
from ntsumm.runs.state import Progress, shaped_like
from ntsumm.training import budget, plan
from ntsumm.training.feed import Feed
from ntsumm.training.metrics import MetricsLog, means
from ntsumm.training.optimizer import TrainState, fresh_state
from ntsumm.training.planner import Planner
from ntsumm.training.rewards.reward import Reward
from ntsumm.training.step import Step
from ntsumm.training.validation import Validator, selection_score

SAMPLES = 3
LOOK_AHEAD = 10
OUT_OF_TIME = 1  # Below the number of either signal that stops a run.


@contextlib.contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """The first SIGTERM or Ctrl-C is only noted, so that the run can save. A second acts as usual."""
    caught: list[int] = []
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()

    def restore() -> None:
        for number, handler in usual.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def note(number: int, _: Any) -> None:
        caught.append(number)
        restore()

    usual = {number: signal.signal(number, note) for number in numbers}
    try:
        yield caught
    finally:
        restore()


class Trainer:
    def __init__(
        self,
        run: Run,
        corpus: Corpus,
        state: TrainState,
        skimmer: Params | None,
        progress: Progress,
        reward: Reward | None,
        publish: Callable[[], None],
    ) -> None:
        self.run, self.config, self.progress = run, run.config, progress
        self.state, self.skimmer = parallel.replicate(state), skimmer
        self.feed = Feed(run.config, corpus, run.vocabulary, skimmer)
        self.step = Step(run.config, functools.partial(self.feed.objective, own_reward=reward))
        self.validator = Validator(run.config, corpus, run.vocabulary, skimmer)
        self.checkpoints = checkpoints_of(run.folder, publish)
        self.saved_step = self.validated_step = progress.step - progress.is_new
        self.log = MetricsLog(run.folder, self.saved_step) if parallel.is_leader() else None
        self.unread: list[Any] = []  # The sums of steps that the devices may still be working on.
        self.clock = (time.monotonic(), 0)  # Since when, and how many, examples were timed.
        self.summaries: dict[int, list[str]] = {}  # Those of the best validation, under its step.
        self.note, self.last_step = "", progress.step
        self.stop = 0  # OUT_OF_TIME or a signal's number, once every process knows of it.
        weights = sum(array.size for array in jax.tree.leaves(state.params))
        say(f"training {weights:,} weights on {parallel.describe_devices()}, from step {progress.step:,}")

    def _adopt(self, config: Config) -> None:
        """Settings that differ only in `TIMED`."""
        self.config = self.feed.config = config
        self.run, self.clock = dataclasses.replace(self.run, config=config), (time.monotonic(), 0)
        if parallel.is_leader():
            self.run.write()

    def train(self, steps: int | None, minutes: float | None, planner: Planner | None) -> int | None:
        """Go on to the end, to `steps`, or for `minutes`. Gives the signal that stopped it, if one did."""
        if planner:
            self._adopt(planner.first(self.state, self.feed, self.step, self.validator))
        progress, self.last_step = self.progress, steps or plan.total_steps(self.config)
        review_step = budget.review_step(self.config)
        deadline = None if minutes is None else time.monotonic() + 60 * minutes
        with (
            contextlib.closing(self.log) if self.log else contextlib.nullcontext(),
            _caught_signals() as caught,
            Meter("step", self.last_step, progress.step, deadline) as meter,
        ):
            try:
                self._score_the_start()
                began = planner.spent() if planner else 0
                while progress.step < self.last_step and not (
                    self.stop or out_of_patience(self.run, progress)
                ):
                    is_due = progress.step > 0 and progress.step % self.config.train.checkpoint_every == 0
                    if is_due or progress.step == self.validated_step:
                        self._save()
                    late = deadline is not None and time.monotonic() > deadline
                    has_waited = self._step(caught[0] if caught else OUT_OF_TIME * late)
                    meter.update(progress.step, self.note, has_waited)
                    if planner and progress.step == review_step:
                        self._read_sums()
                        self._adopt(planner.reviewed(self.config, began, self.state, self.validator))
                        meter.total = self.last_step = steps or plan.total_steps(self.config)
                self._read_sums()
                # After a signal there may be little time left, and saving comes first.
                if self.stop <= OUT_OF_TIME and progress.step > self.validated_step:
                    self._validate(at_stop=True)
                self._save()
            finally:
                self.checkpoints.wait()
        return self.stop if self.stop > OUT_OF_TIME else next(iter(caught), None)

    def _score_the_start(self) -> None:
        """What later checkpoints have to beat: a parent, or the best so far under new decoding settings."""
        progress, decode = self.progress, dataclasses.asdict(self.config.decode)
        del decode["batch_size"]
        progress.stop_score = progress.stop_search = None
        changed = progress.scored_with is not None and not decode.items() <= progress.scored_with.items()
        progress.scored_with = decode
        if self.saved_step < 0 and self.run.init_from:
            self._validate()
        elif changed and progress.best_step is not None:
            weights = current_names(self.checkpoints.read(progress.best_step, "params")[1]["params"])
            found = self.validator(parallel.replicate(shaped_like(param_shapes(self.config.model), weights)))
            progress.best_score = selection_score(self.config, found.own_measures)
            progress.best_search = found.search

    def _step(self, wish_to_stop: int) -> bool:
        """Gives whether it had to wait for compilation."""
        config, progress = self.config, self.progress
        is_rl = plan.phase_at(config, progress.step).is_rl
        if progress.step == config.train.steps * is_rl:
            self._begin_stage(is_rl)
        batch, inputs = self.feed(progress.step, wish_to_stop)
        if has_waited := not self.step.is_ready(batch):
            # The shapes that come next are compiled during the same wait.
            for step in range(progress.step, min(progress.step + LOOK_AHEAD, self.last_step)):
                self.step.prepare(self.state, *self.feed(step))
        # The call returns at once, so the next batch is made while the devices work on this one.
        self.state, sums = self.step(self.state, batch, inputs)
        self.unread.append(sums)
        self._read_sums(leave=1)
        progress.step += 1
        stage_ends = progress.step in (config.train.steps, plan.total_steps(config))
        if stage_ends or progress.step % config.train.log_every == 0:
            self._log()
        if stage_ends or progress.step % config.validation.every == 0:
            self._validate()
        return has_waited

    def _stage(self) -> str:
        """That of the last step."""
        return "rl" if plan.phase_at(self.config, max(self.progress.step - 1, 0)).is_rl else "ml"

    def _begin_stage(self, is_rl: bool) -> None:
        """A stage has its own sharpness. RL's gradients differ in size, so the optimizer starts afresh."""
        sharpness = self.config.rl.sharpness if is_rl else 1.0
        params = with_sharpness(self.state.params, parallel.replicate(np.float32(sharpness)))
        self.state = self.state._replace(params=params)
        if is_rl:
            self.state = parallel.replicate(fresh_state(self.config.train, parallel.unreplicate(params)))
            self.progress.before_rl_step = self.progress.best_step

    def _read_sums(self, leave: int = 0) -> None:
        progress = self.progress
        while len(self.unread) > leave:
            sums = {name: float(value) for name, value in parallel.unreplicate(self.unread.pop(0)).items()}
            self.stop = max(self.stop, int(sums.pop("stop")))
            self.clock = (self.clock[0], self.clock[1] + int(sums["examples"]))
            progress.skipped_steps += int(sums["skipped"])
            progress.bad_streak = progress.bad_streak + 1 if sums["skipped"] else 0
            if progress.bad_streak >= self.config.train.max_bad_steps:
                causes = [name for name, value in sums.items() if not math.isfinite(value)]
                raise FloatingPointError(
                    f"{progress.bad_streak} steps in a row had a non-finite {', '.join(causes)}, by step "
                    f"{progress.step}; no checkpoint was harmed. Try a lower learning rate in a new --run"
                )
            if not sums["skipped"]:
                for name, value in (sums | {"steps": 1}).items():
                    progress.sums[name] = progress.sums.get(name, 0) + value

    def _log(self) -> None:
        self._read_sums()
        progress, (since, examples) = self.progress, self.clock
        values = means(progress.sums) | {
            "learning_rate": plan.weights_at(self.config, progress.step - 1).learning_rate,
            "skipped_steps": progress.skipped_steps,
            "examples_per_second": examples / (time.monotonic() - since),
        }
        if self.log:
            self.log.write(progress.step, "train", self._stage(), values)
        shown = [
            f"{name} {values[name]:.3f}" for name in ("loss", "sampled_reward", "unknown") if name in values
        ]
        self.note = "  ".join([*shown, f"{values['examples_per_second']:.1f} examples/s"])
        progress.sums, self.clock = {}, (time.monotonic(), 0)

    def _validate(self, at_stop: bool = False) -> None:
        """One that is `at_stop` can make this checkpoint the best, but later steps never see it."""
        config, progress = self.config, self.progress
        measures, summaries, search, by_search, own_measures = self.validator(self.state.params)
        self.validated_step = progress.step
        if self.log:
            notes = {"samples": summaries[:SAMPLES], "search": search} | (
                {"at_stop": True} if at_stop else {}
            )
            self.log.write(progress.step, "validation", self._stage(), measures, **notes)
        score = selection_score(config, own_measures)
        is_best = score is not None and (progress.best_score is None or score > progress.best_score)
        if at_stop:
            progress.stop_score, progress.stop_search = score, search
        elif is_best:
            progress.best_step, progress.best_score, progress.validations_since_best = progress.step, score, 0
            progress.search = progress.best_search = search
            self.summaries = {progress.step: summaries}
        else:
            progress.search = search
            progress.validations_since_best += progress.step > plan.settled_step(config)
        leads = [
            f"{by_search[search] - value:+.2f} against {other}"
            for other, value in by_search.items()
            if other != search
        ]
        others = f"; {search} search, {', '.join(leads)}" * bool(leads)
        say(
            f"step {progress.step:,}: validation loss {measures['loss']:.3f}, "
            f"ROUGE-1/2/Lsum {_three_scores(measures)}{' (best)' * is_best}; "
            f"{self.validator.lead_name} {_three_scores(self.validator.lead_measures)}{others}"
        )
        say(f"    {' '.join(summaries[0].split())}")

    def _save(self) -> None:
        self._read_sums()
        if self.progress.step > self.saved_step and parallel.is_leader():
            params, optimizer = parallel.unreplicate(self.state)
            self.checkpoints.save(self.progress, params=params | {SKIMMER: self.skimmer}, optimizer=optimizer)
            self.saved_step = self.progress.step


def _three_scores(measures: dict[str, float]) -> str:
    return " / ".join(f"{measures[metric]:.2f}" for metric in HEADLINE)


def out_of_patience(run: Run, progress: Progress) -> bool:
    return 0 < run.config.validation.patience <= progress.validations_since_best
