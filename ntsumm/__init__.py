"""Train neural summarizers from scratch, and run them."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ntsumm.errors import UserError

if TYPE_CHECKING:
    from ntsumm.data.prepare import prepare
    from ntsumm.run import export
    from ntsumm.summarizer import Summarizer, load
    from ntsumm.systems import evaluate
    from ntsumm.trace import Trace, compare
    from ntsumm.training.start import train

__all__ = ["Summarizer", "Trace", "UserError", "compare", "evaluate", "export", "load", "prepare", "train"]

# Imported on first use, so that `ntsumm --help` and scoring a file do not wait for JAX.
_HOMES = {
    "Summarizer": "summarizer",
    "Trace": "trace",
    "compare": "trace",
    "evaluate": "systems",
    "export": "run",
    "load": "summarizer",
    "prepare": "data.prepare",
    "train": "training.start",
}

# A wheel holds the presets as ntsumm/configs. A checkout has them beside the package.
if not (Path(__file__).parent / "configs").is_dir():
    __path__.append(str(Path(__file__).parent.parent))


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ntsumm' has no attribute {name!r}")
    return getattr(importlib.import_module(f"ntsumm.{_HOMES[name]}"), name)
