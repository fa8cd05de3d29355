"""Summaries that need no model, to hold a model's scores against."""

import collections
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ntsumm.data.readers.documents import Document
from ntsumm.evaluation import rouge
from ntsumm.text.sentences import prose_sentences
from ntsumm.text.tokens import word_count

# The lead baseline looks this far, in tokens a sentence, so that text with no stops has one too.
USUAL_SENTENCE, LONGEST_SENTENCE = 40, 150
DAMPING, ITERATIONS = 0.85, 40


def lead(article: str, count: int) -> str:
    """An article's first sentences, one a line."""
    found = prose_sentences(article, USUAL_SENTENCE * count)
    if len(found) <= count:  # The last of them may have been cut.
        found = prose_sentences(article, LONGEST_SENTENCE * count)
    return "\n".join(found[:count])


def lead_baseline(documents: Sequence[Document]) -> tuple[str, list[str]]:
    """Its name and summaries: as many sentences as the typical reference has, at most the customary three."""
    counts = [len(rouge.sentence_words(document.references[0])) for document in documents]
    count = int(np.clip(np.median(counts), 1, 3))
    return f"lead{count}", [lead(document.article, count) for document in documents]


def usual_words(documents: Sequence[Document]) -> int:
    """The references' median length."""
    return max(1, round(np.median([word_count(document.references[0]) for document in documents])))


def _up_to(sentences: Iterable[str], words: int) -> int:
    """How many of them come nearest to this many words; at least one."""
    count = 0
    for size in map(word_count, sentences):
        if count and size > 2 * words:
            break
        count, words = count + 1, words - size
    return count


def lead_words(article: str, words: int) -> str:
    """An article's first sentences, to about this many words."""
    found = prose_sentences(article, 3 * words + LONGEST_SENTENCE)
    return "\n".join(found[: _up_to(found, words)])


def lexrank(article: str, words: int) -> str:
    """The most central sentences, in order, to about this many words."""
    found = prose_sentences(article)
    order = np.argsort(-centrality(list(map(rouge.words, found))), kind="stable")
    return "\n".join(found[i] for i in np.sort(order[: _up_to((found[i] for i in order), words)]))


def centrality(sentences: list[list[str]]) -> np.ndarray:
    """Continuous LexRank (Erkan and Radev, 2004): PageRank over the cosines of sentences' tf-idf vectors.

    The matrix of cosines is left in its two sparse factors, so the work is linear in the number of words.
    """
    M, numbers = len(sentences), collections.defaultdict[str, int](itertools.count().__next__)
    entries = [
        (i, numbers[word], n)
        for i, text in enumerate(sentences)
        for word, n in collections.Counter(text).items()
    ]
    if not entries:
        return np.zeros(M)
    rows, columns, counts = np.array(entries).T
    values = counts * np.log(1 + M / np.bincount(columns))[columns]
    values /= np.sqrt(np.bincount(rows, values**2))[rows]

    def spread(x_M: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values * np.bincount(columns, values * x_M[rows])[columns], M)

    degrees_M, ranks_M = spread(np.ones(M)).clip(1), np.full(M, 1 / M)
    for _ in range(ITERATIONS):
        ranks_M = (1 - DAMPING) / M + DAMPING * spread(ranks_M / degrees_M)
    return ranks_M


AT_LENGTH = {"lead": lead_words, "lexrank": lexrank}
