"""A model's words, and the numbering of a batch with them.

Shapes: B articles, S source tokens, T target tokens.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ntsumm.data.text import normalize
from ntsumm.ids import PAD, UNK, Articles


@dataclass(frozen=True)
class Vocabulary:
    """Words in their usual spelling: the special ones, then the commonest first."""

    spellings: tuple[str, ...]

    def __len__(self) -> int:
        return len(self.spellings)

    @cached_property
    def words(self) -> list[str]:
        return [normalize(spelling) for spelling in self.spellings]

    @cached_property
    def ids(self) -> dict[str, int]:
        return {word: i for i, word in enumerate(self.words)}

    def spelling(self, word: str) -> str:
        return self.spellings[self.ids[word]]

    def number(self, words: Iterable[str], unknown: dict[str, int]) -> np.ndarray:
        """One id a word. Unknown ones get distinct numbers past the known, which are kept in `unknown`."""
        ids, size = self.ids, len(self)
        numbers = [ids[w] if w in ids else unknown.setdefault(w, size + len(unknown)) for w in words]
        return np.array(numbers, np.int32)


def padded(rows: Sequence[np.ndarray], length: int) -> np.ndarray:
    """Rows x `length`, each cut or padded."""
    array = np.full((len(rows), length), PAD, np.int32)
    for out, row in zip(array, rows, strict=True):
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
