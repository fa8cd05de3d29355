"""The token ids that data, model and search agree on.

An article is read in two numberings. *Input ids* index the embedding table, with UNK for other words.
*Copy ids* are what the decoder reads and writes: a word of the output vocabulary (size V) keeps its id,
and any other word of the article is V plus the position where it first stands.
"""

import enum
from typing import Any, NamedTuple

PAD, UNK, START, END = range(4)
SPECIAL_WORDS = ("<pad>", "<unk>", "<s>", "</s>")


class Kind(enum.IntEnum):
    """What a token is to its sentence."""

    PAUSE = -2
    STOP = -1
    MARK = 0  # Other punctuation, and the special words.
    WORD = 1


class Articles(NamedTuple):
    """A batch of B articles, padded with PAD to S tokens. A row of nothing but PAD is filler."""

    input_ids_BxS: Any
    copy_ids_BxS: Any
    kinds_BxS: Any = None  # Each token's `Kind`. The papers' models do not read it.
    hints_BxSxH: Any = None  # What the skimmer thought of each token, if there is one.


HINTS = 5  # Their number. See `ntsumm.data.passages`.
HASHED, NUMERIC = 6, 20  # Features of a word. See `ntsumm.data.features`.
SKIMMER = "skimmer"  # Its weights are saved among the pointer-generator's, under this name.
WORDS_PER_SENTENCE = 4  # N words have room for N / 4 sentences.


class Skimmable(NamedTuple):
    """N words of whole sentences, for the skimmer."""

    hashed_HxN: Any
    numeric_FxN: Any
    sentences_N: Any  # Rising from 0.
