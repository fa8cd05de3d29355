"""Summaries that need no model, to hold a model's scores against."""

from collections.abc import Sequence

import numpy as np

from ntsumm.data.readers.documents import Document
from ntsumm.evaluation.rouge import sentence_words
from ntsumm.text.sentences import prose_sentences

# The lead baseline looks this far, in tokens a sentence, so that text with no stops has one too.
USUAL_SENTENCE, LONGEST_SENTENCE = 40, 150


def lead(article: str, count: int) -> str:
    """An article's first sentences, one a line."""
    found = prose_sentences(article, USUAL_SENTENCE * count)
    if len(found) <= count:  # The last of them may have been cut.
        found = prose_sentences(article, LONGEST_SENTENCE * count)
    return "\n".join(found[:count])


def lead_baseline(documents: Sequence[Document]) -> tuple[str, list[str]]:
    """Its name and summaries: as many sentences as the typical reference has, at most the customary three."""
    counts = [len(sentence_words(document.references[0])) for document in documents]
    count = int(np.clip(np.median(counts), 1, 3))
    return f"lead{count}", [lead(document.article, count) for document in documents]
