"""What the skimmer sees of a document: its words, how it repeats them, and where they stand.

It needs no vocabulary, and its work grows in proportion to the document.
Shapes: N words (marks are left out), M sentences, H hashed features, F numeric features.
"""

import zlib
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ntsumm.data.corpus import Corpus
from ntsumm.ids import Kind, Skimmable
from ntsumm.text.stops import CLOSERS
from ntsumm.text.tokens import is_number, kind, normalize

# Words that agree in this many letters count as one, which is a stemmer for any language.
STEM_LETTERS = 6
# The two lowest bits of a token's code. The rest are a hash of its stem.
MARK, CLOSER, STOP, WORD = range(4)
NUMBER = np.uint32(1 << 31)
LONGEST_SENTENCE = 256
# A sentence of so few words is taken for the heading of those after it.
HEADING_WORDS = 3


class Coded(NamedTuple):
    """A text's words, in sentences."""

    codes_N: np.ndarray
    words_M: np.ndarray  # How many each sentence has, which may be none.
    tokens_M: np.ndarray  # With its marks.


def token_codes(words: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(_code, words), np.uint32)


def _code(word: str) -> int:
    if (found := kind(word)) != Kind.WORD:
        return STOP if found == Kind.STOP else CLOSER if word in CLOSERS else MARK
    number = is_number(word)
    return zlib.crc32((word if number else word[:STEM_LETTERS]).encode()) >> 1 | WORD | number << 31


def sentence_lengths(codes: np.ndarray) -> np.ndarray:
    """In tokens, for a text that is known only by them. A sentence ends with its stops and closing marks."""
    closes = (codes == STOP) | (codes == CLOSER)
    stops_before = np.cumsum(codes == STOP)
    starts = np.flatnonzero(~closes)
    starts = starts[1:][np.diff(stops_before[starts]) > 0]
    lengths = np.diff(starts, prepend=0, append=len(codes))
    if lengths.max() <= LONGEST_SENTENCE:
        return lengths
    starts = np.cumsum(lengths) - lengths
    cuts = [np.arange(at, at + size, LONGEST_SENTENCE) for at, size in zip(starts, lengths, strict=True)]
    return np.diff(np.concatenate(cuts), append=len(codes))


def words_among(codes: np.ndarray) -> np.ndarray:
    """Flags. In a text that has none, the marks have to do."""
    is_word = codes > STOP
    return is_word if is_word.any() else ~is_word


def coded(codes: np.ndarray, tokens_M: np.ndarray | None = None) -> Coded:
    """From the codes of all tokens, and the sentences' lengths if they are known."""
    tokens_M = sentence_lengths(codes) if tokens_M is None else tokens_M
    is_word = words_among(codes)
    so_far = np.concatenate([[0], np.cumsum(is_word)])[np.cumsum(tokens_M)]
    return Coded(codes[is_word], np.diff(so_far, prepend=0), tokens_M)


def mixed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A hash of two."""
    hashed = first * np.uint32(0x9E3779B1) + second
    return (hashed ^ hashed >> np.uint32(15)) * np.uint32(0x85EBCA6B)


def bigrams(codes_N: np.ndarray, words_M: np.ndarray) -> np.ndarray:
    """N: each word with the one before it in its sentence, if there is one."""
    before_N = np.concatenate([codes_N[:1], codes_N[:-1]])
    before_N[(np.cumsum(words_M) - words_M)[words_M > 0]] = 0
    return mixed(before_N, codes_N)


class Repeats(NamedTuple):
    """N each, of some key of each word."""

    first: np.ndarray  # Where it first stands, which also names it.
    last: np.ndarray
    total: np.ndarray
    earlier: np.ndarray


def repeats(keys_N: np.ndarray) -> Repeats:
    N = len(keys_N)
    # Sorting plain numbers is several times faster than a stable argsort.
    both = np.sort(keys_N.astype(np.uint64) << np.uint64(32) | np.arange(N, dtype=np.uint64))
    order, keys = both.astype(np.uint32).astype(np.intp), both >> np.uint64(32)
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    counts = np.diff(starts, append=N)
    found = np.empty((4, N), np.int32)
    for row, values in zip(found, (order[starts], order[starts + counts - 1], counts), strict=False):
        row[order] = values.repeat(counts)
    found[3, order] = np.arange(N) - starts.repeat(counts)
    return Repeats(*found)


class Features:
    """Those of a text. They are spelt out a stretch at a time, to bound the memory.

    A text of more than the `longest` tokens has its counts and places scaled down to that length, since the
    skimmer has not learnt what larger ones mean.
    """

    def __init__(self, text: Coded, longest: int = 0) -> None:
        self.text, codes_N = text, text.codes_N
        self.scale = np.float32(min(1, (longest or np.inf) / text.tokens_M.sum()))
        self.bigrams_N = bigrams(codes_N, text.words_M)
        self.of_word, self.of_bigram = repeats(codes_N), repeats(self.bigrams_N)
        self.alike_N = np.where(codes_N >= NUMBER, NUMBER, codes_N)  # All numbers are one word.
        self.alike_bigrams_N = bigrams(self.alike_N, text.words_M)
        self.sizes_M = text.words_M[text.words_M > 0]
        self.bounds = np.concatenate([[0], np.cumsum(self.sizes_M)])
        self.starts_M = self.bounds[:-1]
        self.sentences_N = np.arange(len(self.sizes_M), dtype=np.int32).repeat(self.sizes_M)
        N, M = len(codes_N), len(self.sizes_M)
        # A sentence is known by its first two words: its own, the last sentence's and its heading's.
        openings_M = self.alike_bigrams_N[self.starts_M + (self.sizes_M > 1)]
        heading_M = np.maximum.accumulate(np.where(self.sizes_M <= HEADING_WORDS, np.arange(M), -1))
        self.hashed_3xM = np.stack(
            [openings_M, np.roll(openings_M, 1), openings_M[heading_M] * (heading_M >= 0)]
        )
        places_M = np.arange(M)
        self.numeric_8xM = np.stack(
            [
                *(_scaled(self.scale * x) for x in (places_M, places_M[::-1], places_M - heading_M)),
                _scaled(self.sizes_M),
                *(1 / (1 + x) for x in (places_M, places_M[::-1])),
                2 * self.starts_M / N - 1,
                np.full(M, _scaled(np.array(self.scale * N)) - 2),
            ],
            dtype=np.float32,
        )

    def __len__(self) -> int:
        return len(self.sentences_N)

    def end_of_whole_sentences(self, start: int, words: int, sentences: int) -> int:
        """How far a stretch from a sentence's start can go with at most so many words and sentences."""
        fitting = int(np.searchsorted(self.bounds, start + words, "right")) - 1
        return int(self.bounds[min(int(self.sentences_N[start]) + sentences, fitting)])

    def __getitem__(self, at: slice) -> Skimmable:
        N, sentences = len(self), self.sentences_N[at]
        places = np.arange(at.start, at.stop)
        word, bigram = (Repeats(*(x[at] for x in found)) for found in (self.of_word, self.of_bigram))
        following = np.minimum(places + 1, N - 1)
        hashed = [self.alike_N[at], self.alike_bigrams_N[at], self.alike_bigrams_N[following]]
        hashed += [*self.hashed_3xM[:, sentences]]
        counts = (
            word.total - 1,
            word.earlier,
            bigram.total - 1,
            bigram.earlier,
            self.of_bigram.total[following] - 1,
        )
        numeric = [
            *(_scaled(self.scale * x.astype(np.float32)) for x in (*counts, word.first, bigram.first)),
            _scaled(places - self.starts_M[sentences]),
            *(x * np.float32(2 / N) - 1 for x in (word.first, word.last, bigram.last)),
            self.alike_N[at] == NUMBER,
            *self.numeric_8xM[:, sentences],
        ]
        return Skimmable(np.stack(hashed), np.stack(numeric, dtype=np.float32), sentences - sentences[0])

    def labels(self, summary: Coded) -> np.ndarray:
        """2xN: how often the summary holds each word, and each bigram."""
        ours = (self.text.codes_N, self.bigrams_N)
        theirs = map(np.sort, (summary.codes_N, bigrams(summary.codes_N, summary.words_M)))
        return np.stack(
            [
                np.searchsorted(y, x, "right") - np.searchsorted(y, x)
                for x, y in zip(ours, theirs, strict=True)
            ],
            dtype=np.float32,
        )


def _scaled(counts: np.ndarray) -> np.ndarray:
    return 0.5 * np.log1p(counts, dtype=np.float32) - 1


class CodedCorpus:
    """A prepared corpus's pairs, as the skimmer takes them."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.codes = corpus, token_codes(map(normalize, corpus.spellings))

    def article(self, pair: int) -> Coded:
        return coded(self.codes[self.corpus.article(pair)])

    def summary(self, pair: int) -> Coded:
        return coded(self.codes[self.corpus.summary(pair)])

    def half(self, pair: int) -> int:
        """0 or 1, by the article alone, so that its several summaries stay together."""
        return zlib.adler32(self.corpus.article(pair)[:64].tobytes()) & 1
