"""A model's words."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ntsumm.ids import SPECIAL_WORDS, Kind
from ntsumm.text.tokens import is_number, kind, normalize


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

    def kinds(self, unknown: Iterable[str] = ()) -> np.ndarray:
        """The `Kind` of each number that `number` has given."""
        return np.concatenate([self._known_kinds, np.fromiter(map(kind, unknown), np.int8)])

    @cached_property
    def _known_kinds(self) -> np.ndarray:
        words = self.words[len(SPECIAL_WORDS) :]
        return np.array([Kind.MARK] * len(SPECIAL_WORDS) + list(map(kind, words)), np.int8)

    def numbers(self, size: int) -> np.ndarray:
        """For each of the first words, whether it is a number."""
        return np.array(list(map(is_number, self.words[:size])))
