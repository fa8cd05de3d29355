"""ROUGE F1 in any script. On ASCII text it is rouge-score's, with stemming, to the last bit.

rouge-score stems the words and counts the n-grams. Its longest common subsequences, which take most of
its time, are redone here a row of the table at a time, on the bits of an integer.
"""

import functools
import itertools
from collections import Counter
from collections.abc import Sequence

import regex
from rouge_score import rouge_scorer, scoring, tokenizers

from ntsumm.text.sentences import sentences
from ntsumm.text.tokens import CHARACTER, LETTER, compose

METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum")
# Those that papers print.
HEADLINE = ("rouge1", "rouge2", "rougeLsum")

_WORD = regex.compile(rf"{LETTER}+|{CHARACTER}", regex.V1)
_ENGLISH = tokenizers.DefaultTokenizer(use_stemmer=True)


@functools.lru_cache(maxsize=1 << 18)
def _chunk_words(chunk: str) -> list[str]:
    return [_ENGLISH.tokenize(word)[0] if word.isascii() else word for word in _WORD.findall(chunk)]


def words(text: str) -> list[str]:
    """What ROUGE counts: lower-cased runs of letters and digits, with the ASCII ones stemmed."""
    return list(itertools.chain.from_iterable(map(_chunk_words, compose(text).lower().split())))


def sentence_words(summary: str) -> list[list[str]]:
    """A summary's lines are its sentences. One that is all on one line is split."""
    lines = summary.strip().split("\n")
    return [words(line) for line in (lines if len(lines) > 1 else sentences(summary))]


class _AlreadySplit:
    def tokenize(self, split_words: list[str]) -> list[str]:
        return split_words


_NGRAMS = rouge_scorer.RougeScorer(["rouge1", "rouge2"], tokenizer=_AlreadySplit())


def _lcs_rows(reference: list[str], candidate: list[str]) -> list[int]:
    """Row i has bit j set where the LCS with reference[:i] grows on taking candidate[j] (Hyyrö, 2004)."""
    places: dict[str, int] = {}
    for j, word in enumerate(candidate):
        places[word] = places.get(word, 0) | 1 << j
    level = full = (1 << len(candidate)) - 1
    rows = [0]
    for word in reference:
        matches = level & places.get(word, 0)
        level = ((level + matches) | (level - matches)) & full
        rows.append(level ^ full)
    return rows


def _lcs_positions(reference: list[str], candidate: list[str]) -> list[int]:
    """The reference's positions in one LCS. Ties go as in rouge-score, since the union depends on them."""
    rows = _lcs_rows(reference, candidate)
    i, j, positions = len(reference), len(candidate), []
    left = rows[-1].bit_count()
    while left:
        if reference[i - 1] == candidate[j - 1]:
            i, j, left = i - 1, j - 1, left - 1
            positions.append(i)
        elif (rows[i - 1] & ((1 << j) - 1)).bit_count() < left:
            j -= 1
        else:
            i -= 1
    return positions


def _against(reference: list[list[str]], summary: list[list[str]]) -> list[float]:
    wanted, written = ([word for sentence in text for word in sentence] for text in (reference, summary))
    if not (wanted and written):
        return [0.0] * len(METRICS)
    union = Counter(
        sentence[i]
        for sentence in reference
        for i in {i for candidate in summary for i in _lcs_positions(sentence, candidate)}
    )
    lcs_hits = (_lcs_rows(wanted, written)[-1].bit_count(), (union & Counter(written)).total())
    ngrams = _NGRAMS.score(wanted, written)
    lcs = [scoring.fmeasure(hits / len(written), hits / len(wanted)) for hits in lcs_hits]
    return [ngrams["rouge1"].fmeasure, ngrams["rouge2"].fmeasure, *lcs]


def rouge(summary: str, references: Sequence[str]) -> list[float]:
    """F1 from 0 to 1 for each of `METRICS`, each against its best reference."""
    written = sentence_words(summary)
    scores = [_against(sentence_words(reference), written) for reference in references]
    return [max(column) for column in zip(*scores, strict=True)]
