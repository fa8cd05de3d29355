"""The training loop: steps, metrics, validation and checkpoints, until the run ends or is stopped."""

import contextlib
import functools
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax

from ntsumm import parallel
from ntsumm.data.corpus import Corpus
from ntsumm.evaluation.rouge import HEADLINE
from ntsumm.inference.summarizer import Summarizer
from ntsumm.model.network import with_sharpness
from ntsumm.progress import meter, say
from ntsumm.runs.folder import Run, checkpoints_of
from ntsumm.runs.state import Progress
from ntsumm.training import plan
from ntsumm.training.feed import Feed
from ntsumm.training.metrics import MetricsLog, means
from ntsumm.training.rewards.reward import Reward
from ntsumm.training.step import TrainState, fresh_state, make_step
from ntsumm.training.validation import Validator, selection_score

SAMPLES = 3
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
        progress: Progress,
        reward: Reward | None,
        publish: Callable[[], None],
    ) -> None:
        self.run, self.config, self.progress = run, run.config, progress
        self.state = parallel.replicate(state)
        self.feed = Feed(run.config, corpus, run.vocabulary)
        self.step_of = functools.cache(lambda is_rl: make_step(self.feed.objective(is_rl, reward)))
        self.validator = Validator(run.config, corpus)
        self.checkpoints = checkpoints_of(run.folder, publish)
        self.log = MetricsLog(run.folder, progress.step) if parallel.is_leader() else None
        self.saved_step = progress.step
        self.unread: list[Any] = []  # The sums of steps that the devices may still be working on.
        self.clock = (time.monotonic(), 0)  # Since when, and how many, examples were timed.
        self.note = ""
        self.stop = 0  # OUT_OF_TIME or a signal's number, once every process knows of it.
        weights = sum(array.size for array in jax.tree.leaves(state.params))
        say(f"training {weights:,} weights on {parallel.describe_devices()}, from step {progress.step:,}")

    def train(self, last_step: int, minutes: float | None) -> int | None:
        """Go on to `last_step`, or for `minutes`. Gives the signal that stopped it, if one did."""
        progress = self.progress
        deadline = None if minutes is None else time.monotonic() + 60 * minutes
        with (
            contextlib.closing(self.log) if self.log else contextlib.nullcontext(),
            _caught_signals() as caught,
            meter("step", last_step, progress.step, deadline) as report,
        ):
            try:
                while progress.step < last_step and not (self.stop or out_of_patience(self.run, progress)):
                    late = deadline is not None and time.monotonic() > deadline
                    self._step(caught[0] if caught else OUT_OF_TIME * late)
                    report(progress.step, self.note)
                self._save()
            finally:
                self.checkpoints.wait()
        return self.stop if self.stop > OUT_OF_TIME else next(iter(caught), None)

    def _step(self, wish_to_stop: int) -> None:
        config, progress = self.config, self.progress
        is_rl = plan.phase_at(config, progress.step).is_rl
        if is_rl and progress.step == config.train.steps:
            self._begin_rl()
        # The call returns at once, so the next batch is made while the devices work on this one.
        self.state, sums = self.step_of(is_rl)(self.state, *self.feed(progress.step, wish_to_stop))
        self.unread.append(sums)
        self._read_sums(leave=1)
        progress.step += 1
        stage = "rl" if is_rl else "ml"
        stage_ends = progress.step in (config.train.steps, plan.total_steps(config))
        validates = stage_ends or progress.step % config.validation.every == 0
        if stage_ends or progress.step % config.train.log_every == 0:
            self._log(stage)
        if validates:
            self._validate(stage)
        if validates or progress.step % config.train.checkpoint_every == 0:
            self._save()

    def _begin_rl(self) -> None:
        """The gradients are of another kind and size, so the optimizer starts afresh."""
        params = with_sharpness(parallel.unreplicate(self.state.params), self.config.rl.sharpness)
        self.state = parallel.replicate(fresh_state(self.config.train, params))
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

    def _log(self, stage: str) -> None:
        self._read_sums()
        progress, (since, examples) = self.progress, self.clock
        values = means(progress.sums) | {
            "learning_rate": plan.weights_at(self.config, progress.step - 1).learning_rate,
            "skipped_steps": progress.skipped_steps,
            "examples_per_second": examples / (time.monotonic() - since),
        }
        if self.log:
            self.log.write(progress.step, "train", stage, values)
        shown = [
            f"{name} {values[name]:.3f}" for name in ("loss", "sampled_reward", "unknown") if name in values
        ]
        self.note = "  ".join([*shown, f"{values['examples_per_second']:.1f} examples/s"])
        progress.sums, self.clock = {}, (time.monotonic(), 0)

    def _validate(self, stage: str) -> None:
        config, progress = self.config, self.progress
        measures, summaries = self.validator(Summarizer(config, self.run.vocabulary, self.state.params))
        if self.log:
            self.log.write(progress.step, "validation", stage, measures, summaries[:SAMPLES])
        score = selection_score(config, measures)
        is_best = score > (-math.inf if progress.best_score is None else progress.best_score)
        if is_best:
            progress.best_step, progress.best_score, progress.validations_since_best = progress.step, score, 0
        elif progress.step > plan.settled_step(config):
            progress.validations_since_best += 1
        say(
            f"step {progress.step:,}: validation loss {measures['loss']:.3f}, "
            f"ROUGE-1/2/Lsum {_three_scores(measures)}{' (best)' * is_best}; "
            f"{self.validator.lead_name} {_three_scores(self.validator.lead_measures)}"
        )
        say(f"    {' '.join(summaries[0].split())}")

    def _save(self) -> None:
        self._read_sums()
        if self.progress.step > self.saved_step and parallel.is_leader():
            self.checkpoints.save(self.progress, **parallel.unreplicate(self.state)._asdict())
            self.saved_step = self.progress.step


def _three_scores(measures: dict[str, float]) -> str:
    return " / ".join(f"{measures[metric]:.2f}" for metric in HEADLINE)


def out_of_patience(run: Run, progress: Progress) -> bool:
    return 0 < run.config.validation.patience <= progress.validations_since_best
