"""A run folder: settings, vocabulary and weights. It holds only JSON and arrays, so loading it runs no code.

| path | holds |
|---|---|
| `ntsumm-run.json` | format version, every setting, the data's digest |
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
from typing import Any

import filelock
import numpy as np

from ntsumm.config import Config, freeze
from ntsumm.errors import UserError
from ntsumm.runs import remote
from ntsumm.runs.bundled import SHIPPED_FOLDER, is_shipped
from ntsumm.runs.checkpoints import Checkpoints
from ntsumm.storage import CLAIM, Location, read_json, read_manifest, require_vacant, staged, write_json
from ntsumm.text.vocabulary import Vocabulary

FORMAT = 1
MANIFEST = "ntsumm-run.json"
EXPORTED_WEIGHTS = "weights.npz"


@dataclass(frozen=True)
class Run:
    folder: Path
    config: Config
    vocabulary: Vocabulary
    data_digest: str
    init_from: str | None
    own_reward: bool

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
        vocabulary = Vocabulary(tuple(read_json(folder / "vocabulary.json")))
        try:
            notes = [manifest[key] for key in ("data_digest", "init_from", "own_reward")]
            return Run(folder, freeze(manifest["config"]), vocabulary, *notes)
        except KeyError as error:
            raise UserError(f"{folder / MANIFEST} is damaged: it has no {error}") from error

    def write(self) -> None:
        write_json(self.folder / "vocabulary.json", self.vocabulary.spellings)
        notes = {"data_digest": self.data_digest, "init_from": self.init_from, "own_reward": self.own_reward}
        write_json(
            self.folder / MANIFEST, {"format": FORMAT, **notes, "config": dataclasses.asdict(self.config)}
        )

    def write_exported(self, weights: dict[str, Any]) -> None:
        require_vacant(self.folder)
        with staged(self.folder.absolute()) as draft:
            dataclasses.replace(self, folder=draft).write()
            np.savez(draft / EXPORTED_WEIGHTS, **weights)

    def weights(self, checkpoint: str = "best") -> dict[str, np.ndarray]:
        """Those of the "best" checkpoint (the latest, before any validation), the "latest" or "before-rl"."""
        if checkpoint not in ("best", "latest", "before-rl"):
            raise UserError(f"unknown checkpoint {checkpoint!r}; give best, latest or before-rl")
        if (exported := self.folder / EXPORTED_WEIGHTS).exists():
            if checkpoint != "best":
                raise UserError(
                    f"{self.folder} is an export, which holds one model; leave the checkpoint out"
                )
            try:
                with np.load(exported, allow_pickle=False) as archive:
                    return dict(archive)
            except (zipfile.BadZipFile, ValueError, EOFError) as error:
                raise UserError(f"{exported} is damaged ({type(error).__name__})") from error
        checkpoints = checkpoints_of(self.folder)
        progress, arrays = next(checkpoints.readable("params"))
        if checkpoint == "before-rl" and progress.before_rl_step is None:
            raise UserError(
                f"{self.folder} has no checkpoint from before RL, as it has not gone from ML to RL"
            )
        step = {"best": progress.best_step, "before-rl": progress.before_rl_step}.get(checkpoint)
        if step is not None and step != progress.step:
            arrays = checkpoints.read(step, "params")[1]
        return arrays["params"]


def is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def checkpoints_of(folder: Path, after_saving: Callable[[], None] = lambda: None) -> Checkpoints:
    return Checkpoints(folder / "checkpoints", after_saving)


def export(run: Location, out: Location, checkpoint: str = "best") -> None:
    """Write one of a run's models to a new folder, which `load` and `init_from` take like a run."""
    opened = Run.open(run)
    weights = opened.weights(checkpoint)
    with remote.writable(out, MANIFEST) as (folder, publish):
        dataclasses.replace(opened, folder=folder, init_from=None).write_exported(weights)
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
