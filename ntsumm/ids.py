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
