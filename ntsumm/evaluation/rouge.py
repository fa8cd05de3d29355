"""ROUGE F1 in any script. On ASCII text it is rouge-score's, with stemming, to the last bit.

rouge-score stems the words and counts the n-grams. Its longest common subsequences, which take most of
its time, are redone here a row of the table at a time, for all of a summary's sentences at once, on the
bits of an integer.
"""

import functools
import itertools
import statistics
from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import regex
from rouge_score import rouge_scorer, scoring, tokenizers

from ntsumm.text.sentences import sentences
from ntsumm.text.tokens import CHARACTER, LETTER, compose

METRICS = ("rouge1", "rouge2", "rougeL", "rougeLsum")
# Those that papers print.
HEADLINE = ("rouge1", "rouge2", "rougeLsum")
# Ways to make one score of those against several references.
COMBINATIONS: dict[str, Callable[[Sequence[float]], float]] = {"best": max, "mean": statistics.fmean}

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


class _Candidates:
    """Sentences laid end to end, a bit for each word. A spare bit after each sentence stops carries."""

    def __init__(self, sentences: list[list[str]]) -> None:
        self.places: dict[str, int] = {}
        self.spares, bit = 0, 0
        for sentence in sentences:
            for j, word in enumerate(sentence, bit):
                self.places[word] = self.places.get(word, 0) | 1 << j
            bit += len(sentence) + 1
            self.spares |= 1 << bit - 1
        self.words = ((1 << bit) - 1) ^ self.spares

    def lcs_rows(self, reference: list[str]) -> list[int]:
        """Row i has bit j set where the LCS with reference[:i] grows on taking word j (Hyyrö, 2004)."""
        level, rows = self.words, [0]
        for word in reference:
            matches = level & self.places.get(word, 0)
            level = ((level + matches) | (level - matches)) & self.words
            rows.append(level ^ self.words)
        return rows

    def lcs_union(self, reference: list[str]) -> Iterator[str]:
        """The reference's words in the LCS with any sentence. Ties go as in rouge-score, which they sway."""
        reference = [word for word in reference if word in self.places]
        rows = self.lcs_rows(reference)
        cursors = self.spares >> 1 & self.words  # Each walks back from its sentence's last word.
        for i in reversed(range(len(reference))):
            matches = self.places[reference[i]]
            longer_for_it = (rows[i] | self.spares) - rows[i + 1]
            if moving := cursors & (matches | longer_for_it):
                yield reference[i]
                cursors ^= moving
                while moving:
                    cursors |= (moving & matches) >> 1 & self.words
                    moving = (moving & ~matches) >> 1


def _against(reference: list[list[str]], summary: list[list[str]]) -> list[float]:
    wanted, written = ([word for sentence in text for word in sentence] for text in (reference, summary))
    if not (wanted and written):
        return [0.0] * len(METRICS)
    union = Counter(itertools.chain.from_iterable(map(_Candidates(summary).lcs_union, reference)))
    lcs_hits = (_Candidates([written]).lcs_rows(wanted)[-1].bit_count(), (union & Counter(written)).total())
    ngrams = _NGRAMS.score(wanted, written)
    lcs = [scoring.fmeasure(hits / len(written), hits / len(wanted)) for hits in lcs_hits]
    return [ngrams["rouge1"].fmeasure, ngrams["rouge2"].fmeasure, *lcs]


def rouge(summary: str, references: Sequence[str], combine: str = "best") -> list[float]:
    """F1 from 0 to 1 for each of `METRICS`, each against its "best" reference or the "mean" over them."""
    written = sentence_words(summary)
    scores = [_against(sentence_words(reference), written) for reference in references]
    return [COMBINATIONS[combine](column) for column in zip(*scores, strict=True)]
