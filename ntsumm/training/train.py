"""`train`: hold a run's folder, open the run in it, and hand it to the loop."""

import contextlib
import dataclasses
import math
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ntsumm import parallel
from ntsumm.config import flatten
from ntsumm.data.readers import Columns
from ntsumm.errors import Interrupted, UserError
from ntsumm.progress import say
from ntsumm.runs import remote
from ntsumm.runs.folder import MANIFEST, claimed
from ntsumm.storage import Location
from ntsumm.training import plan
from ntsumm.training.loop import Trainer, out_of_patience
from ntsumm.training.planner import Planner
from ntsumm.training.presets import Preset, load_config
from ntsumm.training.resume import find_data, open_run
from ntsumm.training.rewards.reward import Reward
from ntsumm.training.skimmer_fit import fit_skimmer
from ntsumm.training.validation import describe_search


@dataclasses.dataclass(frozen=True)
class Outcome:
    run: Location
    step: int
    best_step: int | None
    finished: bool
    corpus: Path
    summaries: list[str] | None = (
        None  # The best model's, of the validation articles, if this call made them.
    )


def train(
    preset: Preset,
    data: Location | Sequence[Location] | None = None,
    run: Location | None = None,
    *,
    init_from: Location | None = None,
    budget: float | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    reward: Reward | None = None,
    article_column: str | None = None,
    summary_column: str | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
    started: float | None = None,
) -> Outcome:
    """Train in the folder `run` (by default `runs/PRESET`), or resume what it holds.

    `budget` plans the run to end so many minutes from now, or from the `time.monotonic()` of `started`.
    `steps` (the step count to reach) and `minutes` only say when to save and stop. `settings` override
    the preset, as in `{"train.batch_size": 8}`. `reward` replaces ROUGE in RL: see `reward.Samples`.
    """
    started, config, given = (
        started or time.monotonic(),
        load_config(preset, settings),
        flatten(settings or {}),
    )
    for name in ("train.steps", "rl.steps"):
        if budget and name in given and flatten(config)[name]:
            raise UserError(f"a budget sets {name}; leave out one of the two")
    for name, limit in (("budget", budget), ("steps", steps), ("minutes", minutes)):
        if limit is not None and not 0 < limit < math.inf:
            raise UserError(f"{name} must be above 0, not {limit}")
    if reward is not None and not config.rl.steps:
        raise UserError("a reward was given, but rl.steps is 0, so it would never be used")
    if run is None and not isinstance(preset, str):
        raise UserError("give a run folder")
    run = Path("runs", Path(str(preset)).stem) if run is None else run
    columns = Columns(article_column, summary_column, id_column, encoding)
    parallel.join()

    with contextlib.ExitStack() as held:
        with parallel.leader_first():
            if parallel.is_leader():
                folder, publish = held.enter_context(remote.writable(run, MANIFEST))
            else:
                folder, publish = Path(remote.fetch(run)), lambda: None
            source = find_data(data, columns, folder, config.data.default)
            if parallel.is_leader():
                held.enter_context(claimed(folder))
            opened, corpus, state, progress, skimmer = open_run(
                folder, config, source, columns, init_from, reward is not None, budget, given
            )
            publish()

        total, first_step = plan.total_steps(opened.config), progress.step
        caught, summaries = None, {}
        if progress.step < (steps or total) and not out_of_patience(opened, progress):
            if opened.config.train.word_vectors and progress.is_new:
                state = state._replace(params=parallel.from_leader(state.params))
            if opened.config.model.skimmer and progress.is_new:
                skimmer = parallel.from_leader(fit_skimmer(opened.config, corpus, skimmer))
            trainer = Trainer(opened, corpus, state, skimmer, progress, reward, publish)
            del state  # The devices have their own copy now.
            planner = Planner(opened, started, given) if budget and progress.is_new else None
            caught = trainer.train(steps, minutes, planner)
            opened, summaries, total = trainer.run, trainer.summaries, plan.total_steps(trainer.config)
    parallel.wait_for_all()

    finished = progress.step >= total or out_of_patience(opened, progress)
    if not finished:
        how = "a higher --steps, or none" if steps and progress.step >= steps else "the same command"
        say(f"{run} is saved at step {progress.step:,} of {total:,}; continue with {how}")
    else:
        early = ", early, as validation no longer improves" * (progress.step < total)
        say(
            f"{run} has finished at step {progress.step:,}{early}"
            + "; nothing to do" * (progress.step == first_step)
        )
    if caught is not None:
        raise Interrupted(caught)
    has_best = progress.best_score is not None or progress.stop_score is not None
    best_step, search = progress.best()
    if has_best:
        say(f"the best model is that of step {best_step:,}, with {describe_search(opened.config, search)}")
    return Outcome(
        run, progress.step, best_step if has_best else None, finished, corpus.folder, summaries.get(best_step)
    )
