"""Begin or resume the run in a folder: its data, vocabulary, settings and weights.

Only the leading process changes the folder. The others come after it, and find what it left.
"""

import dataclasses
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax

from ntsumm import parallel
from ntsumm.config import SEARCHES, Config, flatten, freeze
from ntsumm.data.corpus import Corpus, is_prepared
from ntsumm.data.prepare import prepared_from, source_digest, write_corpus
from ntsumm.data.readers import Columns, Source
from ntsumm.data.report import describe, report_on
from ntsumm.errors import UserError
from ntsumm.ids import SKIMMER
from ntsumm.model.kernels.backend import accelerated
from ntsumm.model.network import Params, initial_params, param_shapes, saved_shapes
from ntsumm.progress import say
from ntsumm.runs import remote
from ntsumm.runs.bundled import is_shipped
from ntsumm.runs.corpora import listed, open_raw
from ntsumm.runs.folder import Run, checkpoints_of, is_run
from ntsumm.runs.migration import CHANGED_IN_PRESETS, current_names
from ntsumm.runs.state import Progress, shaped_like
from ntsumm.storage import Location
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training import budget
from ntsumm.training.fit import fit_to_data
from ntsumm.training.inheritance import extended, inherit, with_parts_of
from ntsumm.training.optimizer import TrainState, fresh_state
from ntsumm.training.plan import settled_step
from ntsumm.training.word_vectors import with_word_vectors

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
    minutes: float | None = None,
    given: Collection[str] = (),
) -> Opened:
    """A run with no checkpoint yet has nothing to lose, and begins anew.

    `minutes` is its budget, whose choices give way to the settings that are named in `given`.
    """
    resuming = is_run(folder) and bool(checkpoints_of(folder).steps())
    if not resuming and init_from is None and is_run(folder):
        init_from = Run.open(folder).init_from
    parent = Run.open(init_from) if init_from is not None and not resuming else None
    own = {name: value for name, value in flatten(config).items() if name in given}
    machine = budget.Machine(parallel.device_count(), accelerated())
    if resuming:
        saved = Run.open(folder)
        config = freeze(_as_planned(saved, config, minutes), own)
    elif minutes:
        config = freeze(budget.for_reading(config, minutes, machine), own)
    corpus = (
        data.found
        if isinstance(data.found, Corpus)
        else _prepare(data.found, columns, folder, resuming, config.data.most_text)
    )
    if resuming:
        run, state, progress, skimmer = _resume(saved, config, corpus, init_from, own_reward, given)
    else:
        if minutes:
            config = budget.sized(
                config, corpus, minutes, machine, parent is not None, budget.fixed(given, own_reward)
            )
        config = with_parts_of(parent.config, config, given) if parent else config
        config, vocabulary, params = _begin(config, corpus, parent)
        is_alike = parent and parent.config.model.skimmer == config.model.skimmer
        skimmer = _skimmer_in(parent.model().weights, parent.config) if parent and is_alike else None
        run = Run(
            folder,
            config,
            vocabulary,
            corpus.manifest["digest"],
            _origin(init_from),
            own_reward,
            budget=minutes,
        )
        state, progress = fresh_state(config.train, params), Progress()
    run = dataclasses.replace(run, corpus=data.place)
    if parallel.is_leader():
        run.write()
        checkpoints_of(folder).set_aside_after(progress.step)
        checkpoints_of(folder).sweep()
    return Opened(run, corpus, state, progress, skimmer)


def _as_planned(saved: Run, config: Config, minutes: float | None) -> Config:
    if minutes not in (None, saved.budget):
        had = f"a budget of {saved.budget:g} minutes" if saved.budget else "no budget"
        raise UserError(
            f"{saved.folder} was begun with {had}; leave out --budget to resume it, or give a new --run"
        )
    before = flatten(saved.config)
    return freeze(config, {name: before[name] for name in budget.PLANNED} if saved.budget else {})


def _skimmer_in(weights: dict[str, Any], config: Config) -> Params | None:
    return shaped_like(saved_shapes(config.model), weights).get(SKIMMER)


def _origin(init_from: Location | None) -> str | None:
    """A name for the parent that holds wherever the package is installed."""
    if init_from is None:
        return None
    return str(init_from) if is_shipped(init_from) else _absolute(init_from)


def _absolute(location: Location) -> str:
    return str(location if remote.is_remote(location) else Path(location).expanduser().resolve())


def find_data(
    data: Location | Sequence[Location] | None, columns: Columns, folder: Path, default: str = ""
) -> Data:
    """Without `data`, what the run already has or names, or else the preset's `default`."""
    if not data and is_prepared(folder / "corpus"):
        return Data(Corpus(folder / "corpus"), None)
    if not data and is_run(folder):
        data = Run.open(folder).corpus
        if not data and checkpoints_of(folder).steps():
            raise UserError(f"{folder} holds no copy of its data; give the same --data as before")
    if not (data := data or default):
        raise UserError("give the data to train on (--data); only the demo preset has its own")
    places = listed(data)
    if len(places) == 1 and is_prepared(local := remote.fetch(places[0])):
        return Data(Corpus(local), _absolute(places[0]))
    return Data(open_raw(places, columns), None)


def _prepare(source: Source, columns: Columns, folder: Path, resuming: bool, most_text: int) -> Corpus:
    digest, place = source_digest(source, columns), folder / "corpus"
    corpus = prepared_from(place, digest)
    if corpus and (resuming or corpus.manifest.get("most_text", 0) == most_text):
        return corpus
    if not parallel.is_leader():
        raise UserError(
            f"{place} is not what the first process prepared; all hosts need the same data and run folder"
        )
    if resuming and place.exists():
        raise UserError(_other_data(folder))
    shutil.rmtree(place, ignore_errors=True)
    corpus = write_corpus(source, digest, place, most_text)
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
    vocabulary = corpus.vocabulary(config)
    if parent:
        vocabulary = extended(vocabulary, parent.vocabulary, config.model.vocab_size)
        if config.model.stop_id:
            config = freeze(config, {"model.stop_id": vocabulary.ids.get(".", 0)})
    config = fit_to_data(config, corpus, vocabulary, parent is not None)
    say(describe(report_on(corpus, config, vocabulary)))
    params = initial_params(config.model, config.train.seed)
    if parent:
        params = inherit(params, config, vocabulary, parent)
    elif config.train.word_vectors:
        params = with_word_vectors(params, corpus, vocabulary)
    return config, vocabulary, params


def _resume(
    saved: Run,
    config: Config,
    corpus: Corpus,
    init_from: Location | None,
    own_reward: bool,
    given: Collection[str],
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
    kept += [name for name in CHANGED_IN_PRESETS if saved.first_format == 1 and name not in given]
    config = freeze(config, {name: before[name] for name in kept})
    config = (
        with_parts_of(saved.config, config, given) if saved.init_from or saved.first_format == 1 else config
    )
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
