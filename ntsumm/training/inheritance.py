"""What a fine-tuning takes from its parent: words, and weights."""

from collections.abc import Collection

import numpy as np

from ntsumm.config import FURTHER_PARTS, Config, flatten, freeze
from ntsumm.errors import UserError
from ntsumm.ids import SKIMMER, UNK
from ntsumm.model.network import Params
from ntsumm.model.topics import topic_word_ids
from ntsumm.progress import say
from ntsumm.runs.folder import Run
from ntsumm.runs.state import by_path, shaped_like
from ntsumm.text.vocabulary import Vocabulary

MOST_NAMED = 6
# New words start out near what they were to the parent, and differ by this share of fresh weights.
NOVELTY = 0.3


def with_parts_of(parent: Config, config: Config, given: Collection[str]) -> Config:
    """Since losing a part would spoil the other weights. The papers' models stay as they are."""
    theirs, ours = flatten(parent), flatten(config)
    if not (parent.model.match_features and config.model.match_features):
        return config
    parts = {name: ours[name] or theirs[name] for name in FURTHER_PARTS if name not in given}
    if not (ours | parts)["model.rereading_size"]:
        parts.pop("model.sentence_features", None)
    return freeze(config, parts)


def extended(own: Vocabulary, parent: Vocabulary, size: int) -> Vocabulary:
    """The corpus's own words, and then the parent's others for as long as there is room."""
    others = (
        spelling for spelling, word in zip(parent.spellings, parent.words, strict=True) if word not in own.ids
    )
    return Vocabulary((*own.spellings, *others)[: max(size, len(parent))])


def _by_word(config: Config) -> dict[str, tuple[int, range]]:
    """The arrays with an entry for each word: along which axis, and for which ids."""
    written = range(config.model.output_vocab_size)
    return {
        "embedding": (0, range(config.model.vocab_size)),
        "decoder.vocabulary.x": (1, written),
        "decoder.vocabulary.bias": (0, written),
        "topics.words": (1, topic_word_ids(config.model)),
    }


def _moved(
    name: str, fresh: np.ndarray, theirs: np.ndarray, config: Config, parent_ids: np.ndarray, parent: Config
) -> np.ndarray:
    """One of those arrays, with the parent's entries where their words now are."""
    (axis, ids), (_, their_ids) = _by_word(config)[name], _by_word(parent)[name]
    new, old = np.moveaxis(fresh, axis, 0), np.moveaxis(theirs, axis, 0)
    if new.shape[1:] != old.shape[1:]:
        return theirs
    places = parent_ids[ids] - their_ids.start
    is_known = (places >= 0) & (places < len(old))
    # A new word was read as unknown. It is first written as seldom as the parent's rarer words.
    moved = NOVELTY * new + (old[UNK] if name == "embedding" else old[len(old) // 2 :].mean(0))
    moved[is_known] = old[places[is_known]]
    return np.moveaxis(moved, 0, axis)


def inherit(params: Params, config: Config, vocabulary: Vocabulary, parent: Run) -> Params:
    """Take each of the parent's weights that has the same name and shape, and those of the words it knows."""
    ours = by_path(params)
    theirs = {name: array for name, array in parent.model().weights.items() if not name.startswith(SKIMMER)}
    parent_ids = parent.vocabulary.number(vocabulary.words, {})
    for name in _by_word(config).keys() & ours.keys() & theirs.keys():
        theirs[name] = _moved(name, ours[name], theirs[name], config, parent_ids, parent.config)
    loaded = [name for name, array in ours.items() if name in theirs and theirs[name].shape == array.shape]
    if "embedding" not in loaded:
        raise UserError(
            f"{parent.folder} has other sizes (model.embedding_size {parent.config.model.embedding_size}), "
            "so its weights do not fit; train with the preset and model settings that it had"
        )
    read = (parent_ids >= len(parent.vocabulary)).sum()
    written = (parent_ids[: config.model.output_vocab_size] >= parent.config.model.output_vocab_size).sum()
    say(f"new to {parent.folder}: {read:,} words to read, and {written:,} to write")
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
