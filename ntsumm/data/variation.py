"""Changes to a training pair: noise against learning it by heart, and a summary that keeps to what was read.

Texts are given as their tokens' codes, and the results are the places of the tokens that stay.
"""

import numpy as np

from ntsumm.data.features import NUMBER, STOP, bigrams, sentence_lengths

# The deviation, in sentences, of how far each is moved.
JITTER = 1.5
SHORTEST_STATEMENT = 4


def jumbled(passage: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Without a share of its sentences, and with the rest a little out of order."""
    lengths = sentence_lengths(passage)
    keys = np.arange(len(lengths)) + random.normal(0, JITTER, len(lengths))
    kept = (random.random(len(lengths)) >= share) | (keys == keys.min())
    places = np.flatnonzero(kept.repeat(lengths))
    return places[np.argsort(keys.repeat(lengths)[places], kind="stable")]


def supported(summary: np.ndarray, read: np.ndarray) -> np.ndarray:
    """Each sentence up to its last number before one that was not read, or not at all if it has none such.

    A model that is taught the rest learns to state a number where it has none, and copies a wrong one.
    """
    everything, is_number = np.arange(len(summary)), summary >= NUMBER
    if not (is_number.any() and (lacking := is_number & ~np.isin(summary, read)).any()):
        return everything
    ours, theirs = (bigrams(text, np.array([len(text)])) for text in (summary, read))
    kept = []
    for sentence in np.split(everything, np.cumsum(sentence_lengths(summary))[:-1]):
        if not lacking[sentence].any():
            kept.append(sentence)
            continue
        before = sentence[: lacking[sentence].argmax()]
        if (
            len(numbers := before[is_number[before]])
            and (end := numbers[-1] + 1) - before[0] >= SHORTEST_STATEMENT
        ):
            end += (
                end < before[-1] and summary[end] > STOP and ours[end] in theirs
            )  # Its unit, as in "2 million".
            kept.append(np.r_[before[0] : end, sentence[-1]])
    return np.concatenate(kept) if kept else everything
