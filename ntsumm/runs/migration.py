"""Read what format 1 wrote as today's. A resumed run holds checkpoints of both, so these suit either."""

from typing import Any

import numpy as np

_MOVED_WEIGHTS = {
    "decoder.attention.selector.": "encoder.selector.",
    "decoder.attention.echo.": "decoder.selective_read.",
    "encoder.rereader.": "encoder.sentences.",
}

# A run that was begun in format 1 keeps its own values of these, which presets have changed since.
CHANGED_IN_PRESETS = (
    "data.target_length",
    "data.parts",
    "data.longest",
    "model.skimmer",
    "model.stop_id",
    "data.copy_numbers",
    "train.skimmer_articles",
    "train.word_vectors",
    "train.noise",
    "train.weight_decay",
    "train.epochs",
)


def current_names(arrays: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For weights, and for an optimizer's state, whose names end in theirs."""
    for old, new in _MOVED_WEIGHTS.items():
        arrays = {name.replace(old, new): array for name, array in arrays.items()}
    return arrays


def current_settings(flat: dict[str, Any]) -> dict[str, Any]:
    """`decode.min_copied` acted once, when training began, and its result is in the other settings."""
    return {"decode.copy_numbers": False} | {
        name: value for name, value in flat.items() if name != "decode.min_copied"
    }
