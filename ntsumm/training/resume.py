"""Begin or resume the run in a folder: its data, vocabulary, settings and weights.

Only the leading process changes the folder. The others come after it, and find what it left.
"""

import dataclasses
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ntsumm import parallel
from ntsumm.config import Config, flatten
from ntsumm.data.corpus import Corpus, is_prepared
from ntsumm.data.prepare import prepared_from, source_digest, write_corpus
from ntsumm.data.readers import Columns, Source, open_source
from ntsumm.data.report import describe, report_on
from ntsumm.decoding.guidance import is_guided
from ntsumm.errors import UserError
from ntsumm.model.network import Params, initial_params, param_shapes, with_sharpness
from ntsumm.progress import say
from ntsumm.runs import remote
from ntsumm.runs.bundled import is_shipped
from ntsumm.runs.folder import Run, checkpoints_of, is_run
from ntsumm.runs.state import Progress, by_path, shaped_like
from ntsumm.storage import Location
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training.fit import fit_to_data
from ntsumm.training.plan import settled_step
from ntsumm.training.step import TrainState, fresh_state

# Settings that may differ on resuming, since the training that they describe is the same.
HARMLESS = (
    "data.default",
    "model.precision",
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


class Opened(NamedTuple):
    run: Run
    corpus: Corpus
    state: TrainState
    progress: Progress


def open_run(
    folder: Path,
    config: Config,
    data: Corpus | Source,
    columns: Columns,
    init_from: Location | None,
    own_reward: bool,
) -> Opened:
    """A run with no checkpoint yet has nothing to lose, and begins anew."""
    resuming = is_run(folder) and bool(checkpoints_of(folder).steps())
    if not resuming and init_from is None and is_run(folder):
        init_from = Run.open(folder).init_from
    parent = Run.open(init_from) if init_from is not None and not resuming else None
    corpus = data if isinstance(data, Corpus) else _prepare(data, columns, folder, resuming)
    if resuming:
        run, state, progress = _resume(Run.open(folder), config, corpus, init_from, own_reward)
    else:
        config, vocabulary, params = _begin(config, corpus, parent)
        run = Run(folder, config, vocabulary, corpus.manifest["digest"], _origin(init_from), own_reward)
        state, progress = fresh_state(config.train, params), Progress()
    if parallel.is_leader():
        run.write()
        checkpoints_of(folder).set_aside_after(progress.step)
        checkpoints_of(folder).sweep()
    return Opened(run, corpus, state, progress)


def _origin(init_from: Location | None) -> str | None:
    """A name for the parent that holds from any working folder, and wherever the package is installed."""
    if init_from is None:
        return None
    is_local = not (is_shipped(init_from) or remote.is_remote(init_from))
    return str(Path(init_from).resolve() if is_local else init_from)


def find_data(data: Location | None, columns: Columns, folder: Path, default: str = "") -> Corpus | Source:
    """Without `data`, what the run already has, or else the preset's `default`."""
    data = data or (folder / "corpus" if is_prepared(folder / "corpus") else default)
    if not data:
        raise UserError("give the data to train on (--data); only the demo preset has its own")
    data = remote.fetch(data)
    return Corpus(data) if is_prepared(data) else open_source(data, columns)


def _prepare(source: Source, columns: Columns, folder: Path, resuming: bool) -> Corpus:
    digest, place = source_digest(source, columns), folder / "corpus"
    if corpus := prepared_from(place, digest):
        return corpus
    if not parallel.is_leader():
        raise UserError(
            f"{place} is not what the first process prepared; all hosts need the same data and run folder"
        )
    if resuming and place.exists():
        raise UserError(_other_data(folder))
    shutil.rmtree(place, ignore_errors=True)
    corpus = write_corpus(source, digest, place)
    if resuming and corpus.manifest["digest"] != Run.open(folder).data_digest:
        shutil.rmtree(place)
        raise UserError(_other_data(folder))
    return corpus


def _other_data(folder: Path) -> str:
    return (
        f"{folder} was trained on other data, or other columns; leave out --data to resume it, "
        f"or give a new --run and --init-from {folder} to fine-tune it"
    )


def _begin(config: Config, corpus: Corpus, parent: Run | None) -> tuple[Config, Vocabulary, Params]:
    vocabulary = parent.vocabulary if parent else corpus.vocabulary(config)
    asked, config = config, fit_to_data(config, corpus, vocabulary, parent is not None)
    if is_guided(asked.decode) and not is_guided(config.decode):
        say("search will not be guided, as these summaries copy less than decode.min_copied")
    report = report_on(corpus, config, vocabulary)
    say(describe(report))
    params = initial_params(config.model, config.train.seed)
    if parent:
        covered = [
            f"{1 - report[name]['unknown']:.1%} of the words in {name}" for name in ("articles", "summaries")
        ]
        say(f"keeping the vocabulary of {parent.folder}, which covers {' and '.join(covered)}")
        params = _inherit(params, parent)
    return config, vocabulary, params


def _inherit(params: Params, parent: Run) -> Params:
    """Take each of the parent's weights that has the same name and shape."""
    ours, theirs = by_path(params), parent.weights()
    loaded = [name for name, array in ours.items() if name in theirs and theirs[name].shape == array.shape]
    if "embedding" not in loaded:
        raise UserError(
            f"{parent.folder} has other sizes (model.embedding_size {parent.config.model.embedding_size}), "
            "so its weights do not fit; train with the preset and model settings that it had"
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
    if _origin(init_from) not in (None, saved.init_from):
        raise UserError(
            f"{folder} did not start from {init_from}; give a new --run, or drop --init-from to resume"
        )
    progress, arrays = next(checkpoints.readable("params", "optimizer"))
    vocabulary = saved.vocabulary if saved.init_from else corpus.vocabulary(config)
    run = dataclasses.replace(saved, config=fit_to_data(config, corpus, vocabulary, bool(saved.init_from)))
    _check_unchanged(saved, run.config, progress.step)
    if progress.step <= settled_step(run.config):  # A stage was added or made longer.
        progress.validations_since_best = 0
    template = jax.eval_shape(
        lambda params: fresh_state(config.train, params), param_shapes(run.config.model)
    )
    state = TrainState(*(shaped_like(tree, arrays[part]) for part, tree in template._asdict().items()))
    return run, state, progress


def _check_unchanged(saved: Run, config: Config, step: int) -> None:
    before, now = flatten(saved.config), flatten(config)
    rl_has_begun = saved.config.rl.steps > 0 and step > saved.config.train.steps
    if not saved.config.rl.steps and config.rl.steps and step > config.train.steps:
        raise UserError(f"{saved.folder} is past train.steps; raise that to {step} to add an RL stage")
    for name, value in now.items():
        if value != before[name] and not _may_change(name, before[name], value, rl_has_begun):
            raise UserError(
                f"{saved.folder} was trained with {name}={before[name]}, not {value}; "
                f"keep that, or give a new --run with --init-from {saved.folder}"
            )


def _may_change(name: str, before: Any, now: Any, rl_has_begun: bool) -> bool:
    """A stage is open to any change until it begins, and may grow until the next one does."""
    if name == "train.steps":
        return now > before and not rl_has_begun
    if name == "rl.steps":
        return now > before or not rl_has_begun
    if name.startswith("rl."):
        return not rl_has_begun
    return name in HARMLESS
