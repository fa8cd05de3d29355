"""Checkpoints of weights, optimizer state and progress, unreplicated.

Orbax is imported only to read or write one: that takes seconds, and an exported model has no need of it.
"""

import dataclasses
import shutil
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import numpy as np

from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.runs.state import Progress, by_path


def _checksum(arrays: dict[str, np.ndarray]) -> int:
    of_each = [zlib.crc32(np.ascontiguousarray(arrays[name]).data) for name in sorted(arrays)]
    return zlib.crc32(str(of_each).encode())


def _save(path: Path, arrays: dict[str, dict[str, np.ndarray]], notes: dict[str, Any]) -> None:
    """Every process holds all the weights, so one saves without waiting for the others.

    That takes Orbax's older API. The v1 API, whatever its `active_processes`, has all compare their paths.
    """
    import orbax.checkpoint as ocp

    index = ocp.multihost.process_index()
    alone = ocp.options.MultiprocessingOptions(primary_host=index, active_processes={index})
    handlers = ocp.handlers.DefaultCheckpointHandlerRegistry()
    for part in arrays:
        handlers.add(part, ocp.args.PyTreeSave, ocp.PyTreeCheckpointHandler(multiprocessing_options=alone))
    handler = ocp.CompositeCheckpointHandler(
        composite_options=ocp.CompositeOptions(multiprocessing_options=alone), handler_registry=handlers
    )
    parts = ocp.args.Composite(**{part: ocp.args.PyTreeSave(arrays[part]) for part in arrays})
    with ocp.Checkpointer(handler, multiprocessing_options=alone) as checkpointer:
        checkpointer.save(path, parts, custom_metadata=notes)


def _load(path: Path, parts: tuple[str, ...]) -> tuple[dict[str, dict[str, np.ndarray]], Any]:
    """The arrays and the notes. Each process loads for itself."""
    from orbax.checkpoint import multihost
    from orbax.checkpoint import v1 as ocp

    alone = ocp.Context()
    alone.multiprocessing.primary_host = multihost.process_index()
    alone.multiprocessing.active_processes = {multihost.process_index()}
    with alone:
        notes = ocp.checkpointables_metadata(path).custom_metadata
        arrays: Any = ocp.load_checkpointables(path, dict.fromkeys(parts)) if parts else {}
    return {part: jax.tree.map(np.asarray, arrays[part]) for part in parts}, notes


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
        notes = {"progress": progress, "checksums": {part: _checksum(arrays[part]) for part in arrays}}
        try:
            _save(path, arrays, notes)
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
            arrays, notes = _load(path, parts)
            if any(_checksum(arrays[part]) != notes["checksums"][part] for part in parts):
                raise ValueError("wrong checksum")
            return Progress(**notes["progress"]), arrays
        except ImportError:  # A broken installation says nothing about the checkpoint.
            raise
        except Exception as error:  # Orbax and TensorStore report damage under many types.
            raise Damaged(f"the checkpoint {path} is damaged ({type(error).__name__})") from error

    def readable(self, *parts: str) -> Iterator[tuple[Progress, dict[str, dict[str, np.ndarray]]]]:
        """Newest first, passing over damaged ones. It is an error to run out."""
        tried: set[int] = set()
        # Listed anew each time: a trainer may have pruned the one being read, and saved later ones.
        while untried := set(self.steps()) - tried:
            tried.add(step := max(untried))
            try:
                yield self.read(step, *parts)
            except Damaged as damage:
                if step in self.steps():
                    say(f"{damage}; trying the one before")
        lacking = "undamaged checkpoint" if self.steps() else "checkpoint"
        raise UserError(f"{self.folder.parent} has no {lacking}")
