"""`train`: find the data, start or resume a run in its folder, and hand it to the loop."""

import dataclasses
import math
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax

from ntsumm import parallel
from ntsumm.checkpoints import Progress, by_path, shaped_like
from ntsumm.config import Config, flatten
from ntsumm.data.corpus import Corpus, describe, is_prepared
from ntsumm.data.fit import fit_to_data
from ntsumm.data.prepare import prepared_from, source_digest, write_corpus
from ntsumm.data.sources import Columns, Source, open_source
from ntsumm.errors import Interrupted, UserError
from ntsumm.model.network import Params, initial_params, param_shapes, with_sharpness
from ntsumm.presets import Preset, load_config
from ntsumm.progress import say
from ntsumm.run import Run, checkpoints_of, claimed, is_run
from ntsumm.storage import Location
from ntsumm.training import schedules
from ntsumm.training.loop import Trainer, fresh_state, out_of_patience
from ntsumm.training.reward import Reward
from ntsumm.training.step import TrainState

# Settings that may differ on resuming, since neither what is learned nor which model is best depends on them.
HARMLESS = (
    "data.default",
    "model.unroll",
    "train.micro_batches",
    "train.cpu_devices",
    "train.max_bad_steps",
    "train.log_every",
    "train.checkpoint_every",
    "validation.every",
    "validation.patience",
    "decode.batch_size",
)


@dataclasses.dataclass(frozen=True)
class Outcome:
    run: Path
    step: int
    best_step: int | None
    finished: bool
    corpus: Path


def train(
    preset: Preset,
    data: Location | None = None,
    run: Location | None = None,
    *,
    init_from: Location | None = None,
    steps: int | None = None,
    minutes: float | None = None,
    settings: Mapping[str, Any] | None = None,
    reward: Reward | None = None,
    article_column: str | None = None,
    summary_column: str | None = None,
    id_column: str | None = None,
) -> Outcome:
    """Train in the folder `run` (by default `runs/PRESET`), or resume what it holds.

    `steps` (the step count to reach) and `minutes` only say when to save and stop. `settings` override
    the preset, as in `{"train.batch_size": 8}`. `reward` replaces ROUGE in RL: see `reward.Samples`.
    """
    config = load_config(preset, settings)
    for name, limit in (("steps", steps), ("minutes", minutes)):
        if limit is not None and not 0 < limit < math.inf:
            raise UserError(f"{name} must be above 0, not {limit}")
    if reward is not None and not config.rl.steps:
        raise UserError("a reward was given, but rl.steps is 0, so it would never be used")
    if run is None and not isinstance(preset, str):
        raise UserError("give a run folder")
    folder = Path("runs", Path(str(preset)).stem) if run is None else Path(run)
    columns = Columns(article_column, summary_column, id_column)
    given = _find_data(data or config.data.default or None, columns, folder)
    resuming = is_run(folder) and bool(checkpoints_of(folder).steps())
    if not resuming and init_from is None and is_run(folder):
        init_from = Run.open(folder).init_from
    parent = Run.open(init_from) if init_from is not None and not resuming else None
    parallel.split_cpu(config.train.cpu_devices)

    with claimed(folder):
        corpus = given if isinstance(given, Corpus) else _prepare(given, columns, folder, resuming)
        if resuming:
            opened, state, progress = _resume(Run.open(folder), config, corpus, init_from, reward is not None)
        else:
            opened, state, progress = _begin(folder, config, corpus, parent, reward is not None)
        total = schedules.total_steps(opened.config)
        last_step = steps or total
        if progress.step >= last_step or out_of_patience(opened, progress):
            finished = progress.step >= total or out_of_patience(opened, progress)
            say(
                f"{folder} {'has finished' if finished else 'is already'} at step {progress.step:,}; nothing to do"
            )
        else:
            weights = sum(array.size for array in jax.tree.leaves(state.params))
            say(f"training {weights:,} weights on {parallel.describe_devices()}, from step {progress.step:,}")
            trainer = Trainer(opened, corpus, state, progress, reward)
            del state
            caught = trainer.train(last_step, minutes)
            finished = progress.step >= total or out_of_patience(opened, progress)
            why = "stopped early, as validation no longer improves," if progress.step < total else "finished"
            ending = f"{why} at step {progress.step:,}" if finished else f"saved at step {progress.step:,}"
            say(f"{folder}: {ending}" + f" of {total:,}; run the same command to continue" * (not finished))
            if caught is not None:
                raise Interrupted(caught)
    return Outcome(folder, progress.step, progress.best_step, finished, corpus.folder)


def _find_data(data: Location | None, columns: Columns, folder: Path) -> Corpus | Source:
    if data is None:
        if not is_prepared(folder / "corpus"):
            raise UserError("give the data to train on (--data); only the demo preset has its own")
        data = folder / "corpus"
    return Corpus(data) if is_prepared(data) else open_source(data, columns)


def _prepare(source: Source, columns: Columns, folder: Path, resuming: bool) -> Corpus:
    digest, place = source_digest(source, columns), folder / "corpus"
    if corpus := prepared_from(place, digest):
        return corpus
    if resuming and place.exists():
        raise UserError(_other_data(folder))
    shutil.rmtree(place, ignore_errors=True)
    corpus = write_corpus(source, digest, place)
    if resuming and corpus.manifest["digest"] != Run.open(folder).data_digest:
        shutil.rmtree(place)
        raise UserError(_other_data(folder))
    return corpus


def _other_data(folder: Path) -> str:
    return f"{folder} was trained on other data; to fine-tune it, give a new --run and --init-from {folder}"


def _begin(
    folder: Path, config: Config, corpus: Corpus, parent: Run | None, own_reward: bool
) -> tuple[Run, TrainState, Progress]:
    vocabulary = parent.vocabulary if parent else corpus.vocabulary(config)
    config = fit_to_data(config, corpus, vocabulary)
    report = corpus.report(config, vocabulary)
    say(describe(report))
    params = initial_params(config.model, config.train.seed)
    if parent:
        covered = [
            f"{1 - report[name]['unknown']:.1%} of the words in {name}" for name in ("articles", "summaries")
        ]
        say(f"keeping the vocabulary of {parent.folder}, which covers {' and '.join(covered)}")
        params = _inherit(params, parent)
    origin = str(parent.folder.resolve()) if parent else None
    run = Run(folder, config, vocabulary, corpus.manifest["digest"], origin, own_reward)
    run.write()
    checkpoints_of(folder).sweep()
    return run, fresh_state(run, params), Progress()


def _inherit(params: Params, parent: Run) -> Params:
    """Take each of the parent's weights that has the same name and shape."""
    ours, theirs = by_path(params), parent.weights()
    loaded = [name for name, array in ours.items() if name in theirs and theirs[name].shape == array.shape]
    if "embedding" not in loaded:
        raise UserError(
            f"{parent.folder} has other sizes (model.embedding_size {parent.config.model.embedding_size}), so its "
            f"weights do not fit; train with the preset and model settings that it had"
        )
    for title, names in (
        ("loaded", loaded),
        ("new", ours.keys() - loaded),
        ("unused", theirs.keys() - loaded),
    ):
        say(f"{title} weights: {', '.join(sorted(names)) or 'none'}")
    return with_sharpness(shaped_like(params, ours | {name: theirs[name] for name in loaded}), 1.0)


def _resume(
    saved: Run, config: Config, corpus: Corpus, init_from: Location | None, own_reward: bool
) -> tuple[Run, TrainState, Progress]:
    folder, checkpoints = saved.folder, checkpoints_of(saved.folder)
    if corpus.manifest["digest"] != saved.data_digest:
        raise UserError(_other_data(folder))
    if own_reward != saved.own_reward:
        raise UserError(
            f"{folder} was started with{'out' * own_reward} a reward of your own, and must go on so"
        )
    if init_from is not None and saved.init_from is None:
        raise UserError(f"{folder} already holds a run, which --init-from would replace; give a new --run")
    progress, arrays = next(checkpoints.readable("params", "optimizer"))
    vocabulary = saved.vocabulary if saved.init_from else corpus.vocabulary(config)
    run = dataclasses.replace(saved, config=fit_to_data(config, corpus, vocabulary))
    _check_unchanged(saved, run.config, progress.step)
    template = jax.eval_shape(lambda params: fresh_state(run, params), param_shapes(run.config.model))
    state = TrainState(*(shaped_like(tree, arrays[part]) for part, tree in template._asdict().items()))
    run.write()
    checkpoints.set_aside_after(progress.step)
    checkpoints.sweep()
    return run, state, progress


def _check_unchanged(saved: Run, config: Config, step: int) -> None:
    before, now = flatten(saved.config), flatten(config)
    rl_has_begun = saved.config.rl.steps > 0 and step > saved.config.train.steps
    if not saved.config.rl.steps and config.rl.steps and step > config.train.steps:
        raise UserError(f"{saved.folder} is past train.steps; raise that to {step} to add an RL stage")
    for name, value in now.items():
        longer = name in ("train.steps", "rl.steps") and value > before[name]
        still_open = not rl_has_begun and (name.startswith("rl.") or (name == "train.steps" and longer))
        if value != before[name] and not (name in HARMLESS or still_open or (name == "rl.steps" and longer)):
            raise UserError(
                f"{saved.folder} was trained with {name}={before[name]}, not {value}; "
                f"keep that, or give a new --run with --init-from {saved.folder}"
            )
