"""What a checkpoint holds: arrays by name, and the run's progress."""

import functools
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np

from ntsumm.errors import UserError


@dataclass
class Progress:
    """All that a run remembers besides its weights and optimizer state."""

    step: int = 0
    best_step: int | None = None
    best_score: float | None = None
    before_rl_step: int | None = None
    validations_since_best: int = 0
    skipped_steps: int = 0
    bad_streak: int = 0
    # Sums since the last line of metrics, so that the line does not depend on where the run was stopped.
    sums: dict[str, float] = field(default_factory=dict)
    search: str = "plain"  # The one of `config.SEARCHES` that won the last validation.
    best_search: str = "plain"
    scored_with: dict[str, Any] | None = None  # The decoding settings behind `best_score`.
    # Of a validation that only a stop brought about. A resumed run forgets it, to equal an unbroken one.
    stop_score: float | None = None
    stop_search: str | None = None

    @property
    def is_new(self) -> bool:
        """Nothing has been saved yet."""
        return self.step == 0 and self.scored_with is None

    def latest(self) -> tuple[int, str]:
        """A step, and the search to decode it with."""
        return self.step, self.stop_search or self.search

    def best(self) -> tuple[int, str]:
        """Likewise. Before any validation, that is the latest."""
        if self.best_step is None or self.best_score is None:
            return self.latest()
        stop_is_better = self.stop_score is not None and self.stop_score > self.best_score
        return self.latest() if stop_is_better else (self.best_step, self.best_search)


def by_path(tree: Any) -> dict[str, Any]:
    """A tree's arrays under names such as `decoder.lstm.recurrent`."""
    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="."): leaf for path, leaf in leaves}


def shaped_like(template: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The inverse of `by_path`, with a check of shapes, which Orbax does not make."""
    wanted = by_path(template)
    for name, leaf in wanted.items():
        if name not in arrays or arrays[name].shape != leaf.shape:
            raise UserError(f"the saved weights do not fit the run's settings, first at {name}")
    return jax.tree.unflatten(jax.tree.structure(template), [arrays[name] for name in wanted])


def nested(arrays: dict[str, np.ndarray]) -> dict[str, Any]:
    """The inverse of `by_path` for a tree of dictionaries, with no check."""
    tree: dict[str, Any] = {}
    for name, array in arrays.items():
        *layers, leaf = name.split(".")
        functools.reduce(lambda inner, layer: inner.setdefault(layer, {}), layers, tree)[leaf] = array
    return tree
