"""What the page says of each token of a summary, and where it rings the article."""

from typing import NamedTuple

import numpy as np

from ntsumm.ids import Kind
from ntsumm.inspection.record import Record
from ntsumm.text.tokens import kind

UNLIKELY = 0.01
# A word that owes less than this share of its probability to copying was not taken from anywhere.
LEAST_COPIED = 0.05


class Mark(NamedTuple):
    origin: str  # "copied", "generated", "unknown" or "end".
    doubts: list[str]  # Of "absent" from the article, "elsewhere" than in what was read, and "unlikely".
    ring: int | None  # The most attended of the tokens read that are this word.


def marks(trace: Record, article_words: set[str]) -> list[Mark]:
    read, found = np.array([token.word for token in trace.article_tokens], object), []
    for t, (word, start, end) in enumerate(trace.summary_tokens):
        places, doubts, ring = np.flatnonzero(read == word), [], None
        origin = "copied" if trace.copied_T[t] > 0.5 else "generated"
        origin = "end" if start == end else "unknown" if trace.unknown_T[t] else origin
        if origin != "end" and not len(places) and kind(word) == Kind.WORD:
            doubts.append("elsewhere" if word in article_words else "absent")
        if origin != "unknown" and trace.log_probs_T[t] < np.log(UNLIKELY):
            doubts.append("unlikely")
        if len(places) and trace.copied_T[t] >= LEAST_COPIED:
            ring = int(places[trace.attention_TxS[t, places].argmax()])
        found.append(Mark(origin, doubts, ring))
    return found
