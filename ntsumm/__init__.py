"""Train neural summarizers from scratch, and run them."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ntsumm.errors import UserError

if TYPE_CHECKING:
    from ntsumm.evaluation.evaluate import evaluate
    from ntsumm.inference.summarizer import Summarizer, load
    from ntsumm.inspection.trace import Trace, compare
    from ntsumm.runs.corpora import prepare, read
    from ntsumm.runs.folder import export
    from ntsumm.training.train import train

__all__ = [
    "Summarizer",
    "Trace",
    "UserError",
    "compare",
    "evaluate",
    "export",
    "load",
    "prepare",
    "read",
    "train",
]

# Imported on first use, so that `ntsumm --help` and scoring a file do not wait for JAX.
_HOMES = {
    "Summarizer": "inference.summarizer",
    "Trace": "inspection.trace",
    "compare": "inspection.trace",
    "evaluate": "evaluation.evaluate",
    "export": "runs.folder",
    "load": "inference.summarizer",
    "prepare": "runs.corpora",
    "read": "runs.corpora",
    "train": "training.train",
}

# A wheel holds the presets as ntsumm/configs. A checkout has them beside the package.
if not (Path(__file__).parent / "configs").is_dir():
    __path__.append(str(Path(__file__).parent.parent))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ntsumm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ntsumm.{_HOMES[name]}"), name)
