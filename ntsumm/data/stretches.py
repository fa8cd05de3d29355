"""Documents of any lengths, packed into stretches of one size for the skimmer, and taken out again.

Shapes: N words of a stretch.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ntsumm.data.features import Features
from ntsumm.ids import HASHED, NUMERIC, WORDS_PER_SENTENCE, Skimmable


class Piece(NamedTuple):
    document: int
    words: slice  # Of the document.
    places: slice  # In the stretch.


def packed(documents: Iterable[tuple[int, Features]], N: int) -> Iterator[tuple[Skimmable, list[Piece]]]:
    """Stretches, and what each holds of the numbered documents. Padding is in no sentence."""
    M = N // WORDS_PER_SENTENCE

    def empty() -> tuple[Skimmable, list[Piece], int, int]:
        arrays = np.zeros((HASHED, N), np.uint32), np.zeros((NUMERIC, N), np.float32), np.full(N, M, np.int32)
        return Skimmable(*arrays), [], 0, 0

    stretch, pieces, at, sentences = empty()
    for number, features in documents:
        start = 0
        while start < len(features):
            end = features.end_of_whole_sentences(start, N - at, M - sentences)
            if end > start:
                words, places = features[start:end], slice(at, at + end - start)
                for out, values in zip(
                    stretch, words._replace(sentences_N=words.sentences_N + sentences), strict=True
                ):
                    out[..., places] = values
                pieces.append(Piece(number, slice(start, end), places))
                start, at, sentences = end, places.stop, sentences + words.sentences_N[-1] + 1
            if end < len(features):
                yield stretch, pieces
                stretch, pieces, at, sentences = empty()
    if pieces:
        yield stretch, pieces
