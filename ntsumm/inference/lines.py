"""Which lines a summary keeps, to have the length that was asked for and an opening that stands alone.

The model's own lines come first. Whole sentences of the article make up the rest, as the skimmer or else
the selector ranks them.
"""

import bisect
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ntsumm.errors import UserError
from ntsumm.ids import Kind
from ntsumm.text import render
from ntsumm.text.blocks import Role
from ntsumm.text.clauses import after_dateline, hangs
from ntsumm.text.gaps import Span
from ntsumm.text.structure import Reading, Sentence, read_sentences, split
from ntsumm.text.tokens import Token, word_count

MOST_ASKED = {"sentences": 10_000, "words": 200_000}
# Of a longer summary, the best lines are taken as they come, and only the last words are fitted.
FITTED_WORDS = 600
# A length in words is met within this share, and within half of it unless much better lines would be lost.
TOLERANCE = 0.2
# A sentence says nothing new if the summary has this share of its bigrams.
REDUNDANT = 0.5
# A text of up to this many tokens has no room for a preamble: the rest leans on its first sentence.
LONGEST_NOTE = 140


class Length(NamedTuple):
    """At most one is set. With neither, the model decides."""

    sentences: int | None = None
    words: int | None = None


OWN_LENGTH = Length()


class Line(NamedTuple):
    text: str
    tokens: list[Token]  # With offsets in `text`.
    sources: list[Span]


def checked_length(sentences: int | None, words: int | None) -> Length:
    if sentences is not None and words is not None:
        raise UserError("give a number of sentences or of words, not both")
    for name, count in (("sentences", sentences), ("words", words)):
        is_whole = isinstance(count, int | np.integer) and not isinstance(count, bool)
        if count is not None and not (is_whole and 1 <= count <= MOST_ASKED[name]):
            raise UserError(f"{name} must be a whole number from 1 to {MOST_ASKED[name]:,}, not {count!r}")
    return Length(sentences, words)


def _quotable(
    article: Reading, sentences: Callable[[], Iterable[tuple[int, Sentence]]]
) -> Iterator[tuple[int, Line]]:
    """Those of some numbered sentences that may be quoted: the prose, or else the headings."""
    has_prose = False
    for role in (Role.PROSE, Role.HEADING):
        for number, sentence in () if has_prose else sentences():
            if sentence.role == role and (alone := read_sentences(article.text, [sentence])).tokens:
                has_prose = True
                kept = alone.tokens[after_dateline([token.word for token in alone.tokens]) :]
                text, tokens, _ = render.write([token.word for token in kept], alone, str)
                yield (
                    number,
                    Line(text.replace("\n", " ") or sentence.text, tokens, [(kept[0].start, sentence.end)]),
                )


def _best_first(article: Reading) -> Iterator[tuple[int, Line]]:
    """Read or not. Without a skimmer, that is the article's own order."""
    if skim := article.skim:
        return _quotable(article, lambda: ((i, skim.sentences[i]) for i in skim.order))
    return _quotable(article, lambda: enumerate(split(article.text)))


def _read(article: Reading) -> Iterator[Line]:
    """The sentences that the pointer-generator has read."""
    starts = [token.start for token in article.tokens]

    def sentences() -> Iterator[tuple[int, Sentence]]:
        for number, sentence in enumerate(article.skim.sentences if article.skim else split(article.text)):
            if sentence.start > starts[-1]:
                return
            if starts[bisect.bisect_left(starts, sentence.start)] < sentence.end:
                yield number, sentence

    return (line for _, line in _quotable(article, sentences))


def best_sentences(article: Reading, tokens: int) -> list[Line]:
    """The skimmer's, as near to this many tokens as they come."""
    lines: list[Line] = []
    for _, line in _best_first(article):
        if lines and len(line.tokens) > 2 * tokens:
            break
        lines.append(line)
        tokens -= len(line.tokens)
    return lines


def whole_sentences(article: Reading, around: Sequence[Span] | None = None) -> list[Line]:
    """Those that the model has read, or those of them that these spans lie in."""
    return [line for line in _read(article) if around is None or _overlap(line.sources, around)]


def _overlap(spans: Sequence[Span], others: Sequence[Span]) -> bool:
    return any(
        start < other_end and other_start < end for start, end in spans for other_start, other_end in others
    )


def _start(line: Line) -> float:
    return min((start for start, _ in line.sources), default=math.inf)


def chosen_lines(
    own: list[Line], article: Reading, selector_S: np.ndarray | None, length: Length, mend_opening: bool
) -> list[Line]:
    if length.sentences:
        ranked = [
            line for line, _ in _candidates(own, article, selector_S, 40 * length.sentences, length.sentences)
        ]
        lines = ranked[: length.sentences]
        opening = _opening_for(lines, article)
        return [opening, *lines[:-1]] if opening else lines
    if length.words:
        candidates = _candidates(own, article, selector_S, length.words)
        lines = _best_subset(candidates, length.words)
        if opening := _opening_for(lines, article):
            others = [pair for pair in candidates if not _overlap(pair[0].sources, opening.sources)]
            mended = _best_subset(others, length.words, opening)
            is_near = (
                abs(sum(word_count(line.text) for line in mended) - length.words) <= TOLERANCE * length.words
            )
            return mended if is_near else lines
        return lines
    opening = _opening_for(own, article) if mend_opening else None
    return [opening, *own] if opening else own


def _opening_for(lines: list[Line], article: Reading) -> Line | None:
    """The first sentence that was read, if the earliest line may lean on something that stands before it."""
    earliest = min(lines, key=_start, default=None)
    if earliest is None or not earliest.sources:
        return None
    is_note = len(article.tokens) <= LONGEST_NOTE and not article.truncated
    first = (
        next(_read(article), None) if is_note or hangs([token.word for token in earliest.tokens]) else None
    )
    return first if first and first.sources[0][1] <= _start(earliest) else None


def bigrams(line: Line) -> set[tuple[str, str]]:
    return set(itertools.pairwise(token.word for token in line.tokens))


def is_new(line: Line, said: set[tuple[str, str]]) -> bool:
    return len(bigrams(line) & said) <= REDUNDANT * len(bigrams(line))


def _candidates(
    own: list[Line], article: Reading, selector_S: np.ndarray | None, words: int, count: int = 0
) -> list[tuple[Line, float]]:
    """Lines with the worth of each of their words, best first. They go on past what was read if need be."""
    starts, is_word = [token.start for token in article.tokens], np.equal(article.kinds, Kind.WORD)

    def worth(line: Line, place: int) -> float:
        if article.skim:
            return article.skim.worth_M[place]
        first, last = (bisect.bisect_left(starts, at) for at in line.sources[0])
        if selector_S is None or first == len(starts):
            return 0.01 / (1 + place)
        # A very short sentence seldom says enough.
        return float(selector_S[first:last] @ is_word[first:last] / (is_word[first:last].sum() + 3))

    others: list[tuple[Line, float]] = []
    total = 0
    for place, line in _best_first(article):
        is_ranked = article.skim or line.sources[0][0] >= article.tokens[-1].end
        if is_ranked and total > 2 * words and len(others) >= count:
            break
        if not any(_overlap(line.sources, ours.sources) and bigrams(line) & bigrams(ours) for ours in own):
            others.append((line, worth(line, place)))
            total += word_count(line.text)
    others.sort(key=lambda pair: -pair[1])
    top = others[0][1] if others else 0
    if article.skim and len(article.parts) > 1:  # The first part's lines matter no more than the last one's.
        worth_M, openings = article.skim.worth_M, [sentence.start for sentence in article.skim.sentences]
        own = sorted(own, key=lambda line: -worth_M[bisect.bisect_right(openings, _start(line)) - 1])
    ranked = [(line, top + 0.1 / (1 + place)) for place, line in enumerate(own)]
    said = set().union(*map(bigrams, own))
    for line, value in others:
        # The skimmer has already weighed what its sentences repeat of each other.
        ranked.append((line, value if is_new(line, said) else 0.0))
        if not article.skim:
            said |= bigrams(line)
    return sorted(ranked, key=lambda pair: -pair[1])


def _best_subset(
    candidates: list[tuple[Line, float]], words: int, required: Line | None = None
) -> list[Line]:
    """The lines of the highest mean worth whose words add up to about `words`: a knapsack."""
    sizes = [word_count(line.text) for line, _ in candidates]
    base = word_count(required.text) if required else 0
    if sure := int(np.searchsorted(np.cumsum(sizes), words - FITTED_WORDS)):
        rest = _best_subset(
            candidates[sure : sure + FITTED_WORDS // 4],
            min(words - sum(sizes[:sure]), FITTED_WORDS),
            required,
        )
        return [line for line, _ in candidates[:sure]] + rest
    totals_W = np.arange(max(math.ceil((1 + TOLERANCE) * words), base + min(sizes, default=0)) + 1)
    best_W = np.where(totals_W == base, 0.0, -np.inf)
    takes = []
    for size, (_, value) in zip(sizes, candidates, strict=True):
        with_it_W = np.concatenate([np.full(size, -np.inf), best_W + size * value])[: len(best_W)]
        takes.append(with_it_W > best_W)
        best_W = np.maximum(best_W, with_it_W)
    off_W = np.abs(totals_W - words) / words
    penalty_W = 0.05 * off_W + (off_W - TOLERANCE / 2).clip(0) + (10 + 1000 * off_W) * (off_W > TOLERANCE)
    total = int(np.where(totals_W > 0, best_W / totals_W.clip(1) - penalty_W, -np.inf).argmax())
    lines = []
    for size, (line, _), taken_W in reversed(list(zip(sizes, candidates, takes, strict=True))):
        if taken_W[total]:
            lines.append(line)
            total -= size
    return [required, *lines[::-1]] if required else lines[::-1]
