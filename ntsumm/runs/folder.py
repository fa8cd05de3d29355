"""A run folder: settings, vocabulary and weights. It holds only JSON and arrays, so loading it runs no code.

| path | holds |
|---|---|
| `ntsumm-run.json` | format version, every setting, the data's digest and place |
| `vocabulary.json` | the words, in their usual spelling |
| `checkpoints/STEP/` | see `ntsumm.runs.checkpoints` |
| `metrics.jsonl`, `tensorboard/` | see `ntsumm.training.metrics` |
| `corpus/` | the prepared data, unless it was given prepared |

An exported run has the first two, and `weights.npz`.
"""

import contextlib
import dataclasses
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from ntsumm.config import SECTIONS, Config, flatten, freeze, with_search
from ntsumm.errors import UserError
from ntsumm.runs import remote
from ntsumm.runs.bundled import SHIPPED_FOLDER, is_shipped
from ntsumm.runs.checkpoints import Checkpoints, Damaged
from ntsumm.runs.migration import current_names, current_settings
from ntsumm.storage import CLAIM, Location, read_json, read_manifest, require_vacant, staged, write_json
from ntsumm.text.vocabulary import Vocabulary

FORMAT = 2
MANIFEST = "ntsumm-run.json"
VOCABULARY, EXPORTED_WEIGHTS = "vocabulary.json", "weights.npz"
_NOTES: dict[str, Any] = {
    "data_digest": str,
    "init_from": str | None,
    "own_reward": bool,
    "corpus": str | None,
    "first_format": int,
    "budget": int | float | None,
}


class SavedModel(NamedTuple):
    config: Config  # With no decoding setting left unset.
    weights: dict[str, np.ndarray]


@dataclass(frozen=True)
class Run:
    folder: Path
    config: Config
    vocabulary: Vocabulary
    data_digest: str
    init_from: str | None
    own_reward: bool
    corpus: str | None = None  # Where the data is, if it was given prepared.
    first_format: int = FORMAT  # The one that the run was begun in.
    budget: float | None = None  # The minutes that its steps were planned for.

    @staticmethod
    def open(folder: Location | None) -> "Run":
        """None, or the word "shipped", opens the model that comes with the package."""
        if folder is None or is_shipped(folder):
            folder = SHIPPED_FOLDER
        folder = Path(remote.fetch(folder, leave=("corpus/", "tensorboard/")))
        if not is_run(folder):
            cause = f"it has no {MANIFEST}" if folder.exists() else "it does not exist"
            raise UserError(f"{folder} is not a run folder: {cause}")
        manifest = read_manifest(folder / MANIFEST, FORMAT)
        try:
            config = freeze(current_settings(flatten({part: manifest["config"][part] for part in SECTIONS})))
            manifest = {"corpus": None, "budget": None, "first_format": manifest["format"]} | manifest
            notes = {key: manifest[key] for key in _NOTES}
            if wrong := [key for key, value in notes.items() if not isinstance(value, _NOTES[key])]:
                raise UserError(f"its {wrong[0]} is {notes[wrong[0]]!r}")
        except (KeyError, TypeError, UserError) as error:
            cause = {KeyError: f"it has no {error}", UserError: str(error)}.get(
                type(error), "it holds no settings"
            )
            raise UserError(f"{folder / MANIFEST} is damaged: {cause}") from error
        return Run(folder, config, _read_vocabulary(folder / VOCABULARY, config), **notes)

    def write(self) -> None:
        write_json(self.folder / VOCABULARY, self.vocabulary.spellings)
        notes = {key: getattr(self, key) for key in _NOTES}
        write_json(
            self.folder / MANIFEST, {"format": FORMAT, **notes, "config": dataclasses.asdict(self.config)}
        )

    def write_exported(self, weights: dict[str, Any]) -> None:
        require_vacant(self.folder)
        with staged(self.folder.absolute()) as draft:
            dataclasses.replace(self, folder=draft).write()
            np.savez(draft / EXPORTED_WEIGHTS, **weights)

    def model(self, checkpoint: str = "best") -> SavedModel:
        """That of the "best" checkpoint (the latest, before any validation), the "latest" or "before-rl"."""
        if checkpoint not in ("best", "latest", "before-rl"):
            raise UserError(f"unknown checkpoint {checkpoint!r}; give best, latest or before-rl")
        is_export = (self.folder / EXPORTED_WEIGHTS).exists()
        weights, search = (self._exported if is_export else self._checkpoint)(checkpoint)
        return SavedModel(with_search(self.config, search), current_names(weights))

    def _exported(self, checkpoint: str) -> tuple[dict[str, np.ndarray], str]:
        if checkpoint != "best":
            raise UserError(f"{self.folder} is an export, which holds one model; leave the checkpoint out")
        try:
            with np.load(self.folder / EXPORTED_WEIGHTS, allow_pickle=False) as archive:
                return dict(archive), "plain"
        except (zipfile.BadZipFile, ValueError, EOFError, TypeError) as error:
            raise UserError(
                f"{self.folder / EXPORTED_WEIGHTS} is damaged ({type(error).__name__})"
            ) from error

    def _checkpoint(self, checkpoint: str) -> tuple[dict[str, np.ndarray], str]:
        checkpoints = checkpoints_of(self.folder)
        progress, arrays = next(checkpoints.readable("params"))
        step, search = progress.best() if checkpoint == "best" else progress.latest()
        if checkpoint == "before-rl":
            if progress.before_rl_step is None:
                raise UserError(
                    f"{self.folder} has no checkpoint from before RL, as it has not gone from ML to RL"
                )
            step = progress.before_rl_step
        if step != progress.step:
            try:
                earlier, arrays = checkpoints.read(step, "params")
            except Damaged as damage:
                raise UserError(f"{damage}; --checkpoint latest takes step {progress.step:,}") from damage
            search = search if checkpoint == "best" else earlier.search
        return arrays["params"], search


def _read_vocabulary(path: Path, config: Config) -> Vocabulary:
    words, size = read_json(path), config.model.vocab_size
    if not (isinstance(words, list) and len(words) == size and all(isinstance(word, str) for word in words)):
        raise UserError(f"{path} is damaged: it is not a list of {size:,} words")
    return Vocabulary(tuple(words))


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def checkpoints_of(folder: Path, after_saving: Callable[[], None] = lambda: None) -> Checkpoints:
    return Checkpoints(folder / "checkpoints", after_saving)


def export(run: Location, out: Location, checkpoint: str = "best") -> None:
    """Write one of a run's models to a new folder, which `load` and `init_from` take like a run."""
    opened = Run.open(run)
    config, weights = opened.model(checkpoint)
    write_export(dataclasses.replace(opened, config=config, init_from=None, corpus=None), weights, out)


def write_export(run: Run, weights: dict[str, Any], out: Location) -> None:
    with remote.writable(out, MANIFEST) as (folder, publish):
        dataclasses.replace(run, folder=folder).write_exported(weights)
        publish()


@contextlib.contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Hold a folder for one trainer. The system drops the lock when its process dies."""
    if (folder / EXPORTED_WEIGHTS).exists():
        raise UserError(
            f"{folder} is an export; to train it further, give a new --run and --init-from {folder}"
        )
    if not (is_run(folder) or (folder / CLAIM).exists()):
        require_vacant(folder)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / CLAIM).touch()
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout as error:
        raise UserError(f"another process is training in {folder}") from error
    with lock:
        yield
