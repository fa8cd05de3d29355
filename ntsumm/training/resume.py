"""Begin or resume the run in a folder: its data, vocabulary, settings and weights.

Only the leading process changes the folder. The others come after it, and find what it left.
"""

import dataclasses
import shutil
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ntsumm import parallel
from ntsumm.config import SEARCHES, Config, flatten, freeze
from ntsumm.data.corpus import Corpus, is_prepared
from ntsumm.data.prepare import prepared_from, source_digest, write_corpus
from ntsumm.data.readers import Columns, Source, open_source
from ntsumm.data.report import describe, report_on
from ntsumm.errors import UserError
from ntsumm.ids import SKIMMER
from ntsumm.model.network import Params, initial_params, param_shapes, saved_shapes
from ntsumm.progress import say
from ntsumm.runs import remote
from ntsumm.runs.bundled import is_shipped
from ntsumm.runs.folder import Run, checkpoints_of, is_run
from ntsumm.runs.migration import CHANGED_IN_PRESETS, current_names
from ntsumm.runs.state import Progress, by_path, shaped_like
from ntsumm.storage import Location
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training.fit import fit_to_data
from ntsumm.training.optimizer import TrainState, fresh_state
from ntsumm.training.plan import settled_step

MOST_NAMED = 6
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
    "train.epochs",  # Like the next, it acts only through the number of steps.
    "rl.epochs",
)


class Data(NamedTuple):
    found: Corpus | Source
    place: str | None  # That of a prepared corpus outside the run's folder.


class Opened(NamedTuple):
    run: Run
    corpus: Corpus
    state: TrainState
    progress: Progress
    skimmer: Params | None  # At step 0, the parent's or none: it is still to be trained.


def open_run(
    folder: Path,
    config: Config,
    data: Data,
    columns: Columns,
    init_from: Location | None,
    own_reward: bool,
) -> Opened:
    """A run with no checkpoint yet has nothing to lose, and begins anew."""
    resuming = is_run(folder) and bool(checkpoints_of(folder).steps())
    if not resuming and init_from is None and is_run(folder):
        init_from = Run.open(folder).init_from
    parent = Run.open(init_from) if init_from is not None and not resuming else None
    corpus = data.found if isinstance(data.found, Corpus) else _prepare(data.found, columns, folder, resuming)
    if resuming:
        run, state, progress, skimmer = _resume(Run.open(folder), config, corpus, init_from, own_reward)
    else:
        config, vocabulary, params = _begin(config, corpus, parent)
        is_alike = parent and parent.config.model.skimmer == config.model.skimmer
        skimmer = _skimmer_in(parent.model().weights, parent.config) if parent and is_alike else None
        run = Run(folder, config, vocabulary, corpus.manifest["digest"], _origin(init_from), own_reward)
        state, progress = fresh_state(config.train, params), Progress()
    run = dataclasses.replace(run, corpus=data.place)
    if parallel.is_leader():
        run.write()
        checkpoints_of(folder).set_aside_after(progress.step)
        checkpoints_of(folder).sweep()
    return Opened(run, corpus, state, progress, skimmer)


def _skimmer_in(weights: dict[str, Any], config: Config) -> Params | None:
    return shaped_like(saved_shapes(config.model), weights).get(SKIMMER)


def _origin(init_from: Location | None) -> str | None:
    """A name for the parent that holds wherever the package is installed."""
    if init_from is None:
        return None
    return str(init_from) if is_shipped(init_from) else _absolute(init_from)


def _absolute(location: Location) -> str:
    return str(location if remote.is_remote(location) else Path(location).expanduser().resolve())


def find_data(data: Location | None, columns: Columns, folder: Path, default: str = "") -> Data:
    """Without `data`, what the run already has or names, or else the preset's `default`."""
    if not data and is_prepared(folder / "corpus"):
        return Data(Corpus(folder / "corpus"), None)
    if not data and is_run(folder):
        data = Run.open(folder).corpus
        if not data and checkpoints_of(folder).steps():
            raise UserError(f"{folder} holds no copy of its data; give the same --data as before")
    if not (data := data or default):
        raise UserError("give the data to train on (--data); only the demo preset has its own")
    local = remote.fetch(data)
    return (
        Data(Corpus(local), _absolute(data))
        if is_prepared(local)
        else Data(open_source(local, columns), None)
    )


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
    own = folder / "corpus" if is_prepared(folder / "corpus") else Run.open(folder).corpus
    return (
        f"{folder} was trained on other data, or other columns; give {own or 'the same data as before'} "
        f"as --data to resume it, or a new --run and --init-from {folder} to fine-tune it"
    )


def _begin(config: Config, corpus: Corpus, parent: Run | None) -> tuple[Config, Vocabulary, Params]:
    vocabulary = parent.vocabulary if parent else corpus.vocabulary(config)
    config = fit_to_data(config, corpus, vocabulary, parent is not None)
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
    ours = by_path(params)
    theirs = {name: array for name, array in parent.model().weights.items() if not name.startswith(SKIMMER)}
    loaded = [name for name, array in ours.items() if name in theirs and theirs[name].shape == array.shape]
    if "embedding" not in loaded:
        raise UserError(
            f"{parent.folder} has other sizes (model.embedding_size {parent.config.model.embedding_size}), "
            "so its weights do not fit; train with the preset and model settings that it had"
        )
    new, unused = (_layers(names.keys() - loaded) for names in (ours, theirs))
    say(f"loaded {len(loaded)} of {len(ours)} weight arrays; new: {new}; unused: {unused}")
    return shaped_like(params, ours | {name: theirs[name] for name in loaded})


def _layers(names: set[str]) -> str:
    """`decoder.gate` for `decoder.gate.bias` and its like."""
    layers = sorted({name.rpartition(".")[0] if name.endswith((".x", ".bias")) else name for name in names})
    return (
        ", ".join(layers[:MOST_NAMED]) + f" and {len(layers) - MOST_NAMED} more" * (len(layers) > MOST_NAMED)
        or "none"
    )


def _resume(
    saved: Run, config: Config, corpus: Corpus, init_from: Location | None, own_reward: bool
) -> tuple[Run, TrainState, Progress, Params | None]:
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
    before, now = flatten(saved.config), flatten(config)
    # Earlier checkpoints were scored with these values, and may record no choice of their own.
    kept = [f"decode.{name}" for name in SEARCHES["plain"] if now[f"decode.{name}"] is None]
    kept += ["model.dropout"] * (config.model.dropout is None)
    kept += CHANGED_IN_PRESETS * (saved.first_format == 1)
    config = freeze(config, {name: before[name] for name in kept})
    run = dataclasses.replace(saved, config=fit_to_data(config, corpus, vocabulary, bool(saved.init_from)))
    progress.scored_with = progress.scored_with or dataclasses.asdict(saved.config.decode)
    _check_unchanged(saved, run.config, progress.step)
    if progress.step <= settled_step(run.config):  # A stage was added or made longer.
        progress.validations_since_best = 0
    template = jax.eval_shape(
        lambda params: fresh_state(config.train, params), param_shapes(run.config.model)
    )
    state = TrainState(
        *(shaped_like(tree, current_names(arrays[part])) for part, tree in template._asdict().items())
    )
    return run, state, progress, _skimmer_in(current_names(arrays["params"]), run.config)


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
    if name.startswith("rl.") and name not in HARMLESS:
        return not rl_has_begun
    return name in HARMLESS or name.startswith("decode.")
