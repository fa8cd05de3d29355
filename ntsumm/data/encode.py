"""Numbered texts to the padded ids that a model reads, for training and inference alike.

Shapes: B pairs, S source tokens, T target tokens (END included).
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ntsumm.config import Model
from ntsumm.ids import END, HINTS, PAD, UNK, Articles


class Shape(NamedTuple):
    source: int
    target: int


def encode_pairs(
    articles: Sequence[np.ndarray],
    summaries: Sequence[np.ndarray],
    kinds: Sequence[Any],
    shape: Shape,
    model: Model,
    B: int | None = None,
    hints: Sequence[Any] = (),
) -> tuple[Articles, np.ndarray]:
    """Texts from `Vocabulary.number`, and the articles' kinds of token, to ids and BxT targets.

    An empty article makes a filler row, and so does each of B rows that has no article.
    """
    # END comes before the cut, so a truncated summary has none.
    targets = [
        np.append(y, np.int32(END)) if len(x) else x for x, y in zip(articles, summaries, strict=False)
    ]
    B = B or len(articles)
    source_BxS, target_BxT = padded(articles, shape.source, B), padded(targets, shape.target, B)
    ids, target_BxT = copy_numbering(source_BxS, target_BxT, model.vocab_size, model.output_vocab_size)
    if model.skimmer:
        ids = ids._replace(hints_BxSxH=np.zeros((B, shape.source, HINTS), np.float32))
        for out, hints_SxH in zip(ids.hints_BxSxH, hints, strict=False):
            out[: len(hints_SxH)] = hints_SxH[: shape.source]
    return ids._replace(kinds_BxS=padded(kinds, shape.source, B)), target_BxT


def padded(rows: Sequence[Any], length: int, B: int | None = None) -> np.ndarray:
    """B x `length`, each row cut or padded."""
    array = np.full((B or len(rows), length), PAD, np.int32)
    for out, row in zip(array, rows, strict=False):
        out[: len(row)] = row[:length]
    return array


def copy_numbering(
    source_BxS: np.ndarray, target_BxT: np.ndarray, vocab_size: int, output_vocab_size: int
) -> tuple[Articles, np.ndarray]:
    """Numbers from `Vocabulary.number` to the ids of `ntsumm.ids`. The articles are already truncated."""
    rows_Bx1 = np.arange(len(source_BxS), dtype=np.int64)[:, None] << 32
    keys, first = np.unique(rows_Bx1 + source_BxS, return_index=True)

    def copy_ids(numbers: np.ndarray) -> np.ndarray:
        found = np.searchsorted(keys, rows_Bx1 + numbers).clip(max=len(keys) - 1)
        copied = output_vocab_size + first[found] % source_BxS.shape[1]
        rare = np.where(keys[found] == rows_Bx1 + numbers, copied, UNK)
        return np.where(numbers < output_vocab_size, numbers, rare).astype(np.int32)

    input_ids_BxS = np.where(source_BxS < vocab_size, source_BxS, UNK).astype(np.int32)
    return Articles(input_ids_BxS, copy_ids(source_BxS)), copy_ids(target_BxT)
