"""Checkpoints of weights, optimizer state and progress, unreplicated. Only this file knows Orbax."""

import dataclasses
import shutil
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np
from orbax.checkpoint import multihost
from orbax.checkpoint import v1 as ocp

from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.runs.state import Progress, by_path


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    of_each = [zlib.crc32(np.ascontiguousarray(arrays[name]).data) for name in sorted(arrays)]
    return zlib.crc32(str(of_each).encode())


def _alone() -> ocp.Context:
    """Every process holds all the weights, so each can save or load without waiting for the others."""
    if multihost.process_count() > 1:
        from orbax.checkpoint.experimental.v1._src.saving import execution

        # This check ignores `active_processes`: it would wait for ever for the processes that do not save.
        execution._check_directory_consistency = lambda directory: None
    context = ocp.Context()
    context.multiprocessing.primary_host = multihost.process_index()
    context.multiprocessing.active_processes = {multihost.process_index()}
    return context


class Damaged(UserError):
    """A checkpoint that cannot be read back as it was saved."""


class Checkpoints:
    """The newest two are kept, and the best and pre-RL ones that either of them names."""

    def __init__(self, folder: Path, after_saving: Callable[[], None] = lambda: None) -> None:
        self.folder, self.after_saving = folder.absolute(), after_saving
        self._saving: Future[None] | None = None

    def steps(self) -> list[int]:
        """Newest first. A save that was cut short has another name."""
        return sorted((int(path.name) for path in self.folder.glob("*") if path.name.isdigit()), reverse=True)

    def save(self, progress: Progress, **parts: Any) -> None:
        """Start saving host arrays in the background."""
        self.wait()
        worker = ThreadPoolExecutor(1)
        self._saving = worker.submit(self._write, dataclasses.asdict(progress), parts)
        worker.shutdown(wait=False)

    def wait(self) -> None:
        """Finish the save in hand, and raise what it raised."""
        saving, self._saving = self._saving, None
        if saving is not None:
            saving.result()

    def _write(self, progress: dict[str, Any], parts: dict[str, Any]) -> None:
        arrays = {part: by_path(tree) for part, tree in parts.items()}
        path = self.folder / str(progress["step"])
        if not all(np.isfinite(array).all() for array in jax.tree.leaves(arrays)):
            raise FloatingPointError(f"the weights at step {path.name} are not finite, and were not saved")
        notes: Any = {"progress": progress, "checksums": {part: _checksum(arrays[part]) for part in arrays}}
        try:
            with _alone():
                ocp.save_checkpointables(path, arrays, custom_metadata=notes)
        except (OSError, ValueError) as error:  # TensorStore reports a full disk as a ValueError.
            raise OSError(
                f"cannot save {path}; earlier checkpoints are intact: {str(error)[:300]}"
            ) from error
        self._prune()
        self.after_saving()

    def _prune(self) -> None:
        kept: set[int | None] = set()
        for step in self.steps()[:2]:
            try:
                progress = self.read(step)[0]
            except Damaged:  # Which models it names is not known, so all stay until the next save.
                return
            kept |= {step, progress.best_step, progress.before_rl_step}
        for step in set(self.steps()) - kept:
            # Renamed first, so that no half-deleted checkpoint is ever taken for a whole one.
            (self.folder / str(step)).rename(self.folder / f"{step}.old-tmp")
        self.sweep()

    def sweep(self) -> None:
        """Delete what pruning, or a save that was cut short, has left."""
        for path in self.folder.glob("*-tmp"):
            shutil.rmtree(path)

    def set_aside_after(self, step: int) -> None:
        """Make way for saving again the steps whose checkpoints were damaged."""
        for later in self.steps():
            if later > step:
                shutil.rmtree(self.folder / f"{later}.damaged", ignore_errors=True)
                (self.folder / str(later)).rename(self.folder / f"{later}.damaged")

    def read(self, step: int, *parts: str) -> tuple[Progress, dict[str, dict[str, np.ndarray]]]:
        """A step's progress, and for each part ("params", "optimizer") its arrays as named by `by_path`."""
        path = self.folder / str(step)
        try:
            with _alone():
                notes: Any = ocp.checkpointables_metadata(path).custom_metadata
                arrays: Any = ocp.load_checkpointables(path, dict.fromkeys(parts)) if parts else {}
            arrays = {part: jax.tree.map(np.asarray, arrays[part]) for part in parts}
            if any(_checksum(arrays[part]) != notes["checksums"][part] for part in parts):
                raise ValueError("wrong checksum")
            return Progress(**notes["progress"]), arrays
        except Exception as error:  # Orbax and TensorStore report damage under many types.
            raise Damaged(f"the checkpoint {path} is damaged ({type(error).__name__})") from error

    def readable(self, *parts: str) -> Iterator[tuple[Progress, dict[str, dict[str, np.ndarray]]]]:
        """Newest first, passing over damaged ones. It is an error to run out."""
        for step in self.steps():
            try:
                yield self.read(step, *parts)
            except Damaged as damage:
                say(f"{damage}; trying the one before")
        lacking = "undamaged checkpoint" if self.steps() else "checkpoint"
        raise UserError(f"{self.folder.parent} has no {lacking}")
