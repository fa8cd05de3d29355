"""The ids that search gives, as the lines of a summary."""

import bisect
import itertools
from typing import NamedTuple

import numpy as np

from ntsumm.config import Config, Decode
from ntsumm.ids import END, PAD, Kind
from ntsumm.inference.batching import length_limits
from ntsumm.inference.lines import (
    OWN_LENGTH,
    Length,
    Line,
    best_sentences,
    bigrams,
    chosen_lines,
    is_new,
    whole_sentences,
)
from ntsumm.inference.requests import Found
from ntsumm.text import render
from ntsumm.text.align import align, source_spans
from ntsumm.text.clauses import widened
from ntsumm.text.gaps import Span
from ntsumm.text.sentences import with_stops
from ntsumm.text.structure import Reading
from ntsumm.text.tokens import Token, compose, kind, tokenize, word_count
from ntsumm.text.vocabulary import Vocabulary

# A line is a copy if one stretch of the article gives this share of it.
COPIED = 0.8
# From this penalty on, search means to make no jump or unsafe cut. One that it was driven to is undone.
STRICT_PENALTY = 8


class Summary(NamedTuple):
    lines: list[Line]
    ends: bool = True  # The model ended it, rather than a limit.

    @property
    def text(self) -> str:
        return "\n".join(line.text for line in self.lines)

    @property
    def tokens(self) -> list[Token]:
        """With their offsets in `text`."""
        starts = itertools.accumulate((len(line.text) + 1 for line in self.lines), initial=0)
        return [
            Token(word, at + start, at + end)
            for line, at in zip(self.lines, starts, strict=False)
            for word, start, end in line.tokens
        ]


def word_of(copy_id: int, article: Reading, config: Config, vocabulary: Vocabulary) -> str:
    V = config.model.output_vocab_size
    return vocabulary.words[copy_id] if copy_id < V else article.tokens[copy_id - V].word


def write(
    found: list[Found], article: Reading, config: Config, vocabulary: Vocabulary, length: Length = OWN_LENGTH
) -> Summary:
    """From what was found for each part.

    It is never longer than the article, which is its own summary if it is as short as the model's shortest.
    """
    decode, ends = config.decode, True
    if article.truncated or len(article.tokens) > (decode.min_length or 0) * config.data.parts:
        lines: list[Line] = []
        for result, part in zip(found, article.parts, strict=True):
            own, ends = _written(result, part, config, vocabulary, length)
            said = set().union(*map(bigrams, lines))  # A part does not know what the others say.
            lines += [line for line in own if not said or is_new(line, said)]
        wrote = any(result.tokens_BxL[0] != END for result in found)
        lines = _no_longer(lines, article) or whole_sentences(article)[: 1 if wrote else 0]
    else:
        lines = whole_sentences(article)
    is_held = bool(decode.splice_penalty)  # To the article's own sentences.
    copies = is_held or all(map(_is_copy, lines))
    lines = chosen_lines(lines, article, found[0].selector_BxS, length, mend_opening=is_held)
    lines = _no_longer(lines, article) or lines[:1]
    return Summary(_in_order(lines) if copies or any(length) else lines, ends)


def extract(article: Reading, decode: Decode, length: Length = OWN_LENGTH) -> Summary:
    """The skimmer's best sentences, as they are."""
    if not article.tokens:
        return Summary([])
    tokens = round((decode.usual_length or 1) * (decode.length_penalty or 1))
    own = [] if any(length) else best_sentences(article, tokens)
    lines = chosen_lines(own, article, None, length, mend_opening=True)
    return Summary(_in_order(_no_longer(lines, article) or lines[:1]))


def given(summary: str, article: Reading) -> Summary:
    """Someone else's summary, with the likeliest sources of its lines."""
    lines = []
    for text in with_stops(compose(summary)).split("\n"):
        words = [token.word for token in tokenize(text)]
        lines.append(Line(text, tokenize(text), source_spans(align(words, article), article)))
    return Summary(lines)


def _written(
    found: Found, part: Reading, config: Config, vocabulary: Vocabulary, length: Length
) -> tuple[list[Line], bool]:
    """A part's lines, and whether the model ended it."""
    decode = config.decode
    words = [word_of(i, part, config, vocabulary) for i in found.tokens_BxL.tolist() if i not in (PAD, END)]
    stopped = Kind.STOP in map(kind, words[-2:])  # A quote may close after the stop.
    # At or near a limit, search may find no end but one in mid-sentence. That is a cut too.
    was_free = len(words) < length_limits(decode, part)[1] and not decode.is_guided
    ends = END in found.tokens_BxL and (stopped or was_free)
    lines = _lines(render.write(words, part, vocabulary.spelling, ends))
    if not (ends or stopped) and len(lines) == 1 and (decode.splice_penalty or any(length)):
        lines = whole_sentences(part, lines[0].sources[:1])
    if (decode.splice_penalty or 0) >= STRICT_PENALTY:
        lines = [safe for line in lines for safe in _safely_cut(line, part)]
    lines = [line for line in lines if not _quotes_heading(line, part)]
    # A sentence that is shorter than the blocked runs can come twice, to fill a length.
    return list({line.text: line for line in lines}.values()) if decode.block_ngrams else lines, ends


def _lines(summary: render.Summary) -> list[Line]:
    lines, at = [], 0
    for text, sources in zip(summary.text.split("\n"), summary.sources, strict=False):
        inside = (token for token in summary.tokens if at <= token.start <= at + len(text))
        lines.append(Line(text, [Token(word, start - at, end - at) for word, start, end in inside], sources))
        at += len(text) + 1
    return lines


def _longest_source(line: Line) -> Span:
    return max(line.sources, key=lambda span: span[1] - span[0], default=(0, 0))


def _is_copy(line: Line) -> bool:
    start, end = _longest_source(line)
    return end - start >= COPIED * len(line.text)


def _safely_cut(line: Line, article: Reading) -> list[Line]:
    """The line as its sentence can safely give it."""
    if not line.sources:
        return []
    start, end = _longest_source(line)
    inside = range(
        *(bisect.bisect_left(article.tokens, at, key=lambda token: token.start) for at in (start, end))
    )
    places = [at for at in inside if article.kinds[at] == Kind.WORD]
    if not (span := widened(article, places[0], places[-1])):
        return []
    words = [article.tokens[at].word for at in span]
    if span.stop < len(article.tokens) and Kind.STOP not in article.kinds[span.start : span.stop]:
        words.append(".")
    if words == [token.word for token in line.tokens]:
        return [line]
    return _lines(render.write(words, article, str))


def _quotes_heading(line: Line, article: Reading) -> bool:
    at = bisect.bisect_left(article.tokens, _longest_source(line)[0], key=lambda token: token.start)
    return _is_copy(line) and not article.quotable[at]


def _in_order(lines: list[Line]) -> list[Line]:
    """A line that has no source stays after the one before it."""
    places = itertools.accumulate(
        lines, lambda last, line: _longest_source(line)[0] if line.sources else last, initial=0
    )
    return [line for _, line in sorted(zip(list(places)[1:], lines, strict=True), key=lambda pair: pair[0])]


def _no_longer(lines: list[Line], article: Reading) -> list[Line]:
    """The first lines, as far as they are no longer than the article, in words and in characters."""
    if article.truncated:
        return lines
    words = article.text.split()
    sizes = np.cumsum([(word_count(line.text), len(line.text) + 1) for line in lines], 0).reshape(-1, 2)
    fits = (sizes <= (word_count(article.text), len(" ".join(words)) + 1)).all(1)
    return lines[: int(fits.sum())]
