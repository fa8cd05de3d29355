"""Plain text as sentences with a place and a role. Training, summarizing and scoring all start here."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ntsumm.ids import Kind
from ntsumm.text.blocks import Block, Role, blocks
from ntsumm.text.gaps import Span, find_gaps, without
from ntsumm.text.stops import (
    CLOSERS,
    UNPUNCTUATED,
    missing_stop,
    piece_ends,
    sentence_ends,
)
from ntsumm.text.tokens import STOPS, TOKEN, Token, kind, tokenize

# What leads on to the next item of a list, and makes way for a stop.
_LEADS_ON = re.compile(r"(?:[;,] (?:and|or)|[:;,：])\Z")
_VISIBLE = re.compile(r"\S")


class Sentence(NamedTuple):
    start: int
    end: int
    role: Role
    text: str  # As it is read: what stands from `start` to `end`, less the gaps.
    stop: str  # The stop that it lacks, if any.
    gaps: Sequence[Span]


class Reading(NamedTuple):
    """A text as the model reads it. The lists have one entry a token."""

    text: str
    tokens: list[Token]  # With offsets into `text`. A stop that was added has no width.
    sentence_numbers: list[int]
    quotable: list[bool]
    kinds: list[Kind]  # Only a stop that ends its sentence is STOP: the dot of "example.org" is MARK.
    truncated: bool  # The text has more tokens than these.
    hints_SxH: Any = None  # Of a part. See `ntsumm.data.passages`.
    skim: "Skim | None" = None

    @property
    def parts(self) -> "list[Reading]":
        """The passages that are read one at a time, each for a part of the summary."""
        return self.skim.parts if self.skim else [self]


class Skim(NamedTuple):
    """What the skimmer made of all the M sentences of a text."""

    sentences: list[Sentence]
    order: Any  # See `ntsumm.data.ranking`.
    worth_M: Any
    parts: list[Reading]


class _Offsets:
    """From offsets in a stretch of text that has lost its gaps, back to those in the whole text."""

    def __init__(self, start: int, gaps: Sequence[Span]) -> None:
        self.shifts = list(itertools.accumulate((end - at for at, end in gaps), initial=start))
        self.places = [at - shift for (at, _), shift in zip(gaps, self.shifts, strict=False)]

    def span(self, start: int, end: int) -> Span:
        before, inside = bisect.bisect_right(self.places, start), bisect.bisect_left(self.places, end)
        return start + self.shifts[before], end + self.shifts[inside]


def _body(text: str, block: Block) -> tuple[str, str, list[Span]]:
    """A block's text as it is read, the stop that it lacks, and its gaps."""
    gaps = find_gaps(text, block.start, block.end)
    body = without(text, block.start, block.end, gaps).rstrip()
    stop = missing_stop(body)
    if stop and block.end + 100 > len(text) and "\n" not in text.strip():
        return body, "", gaps  # One line has no structure, and is read as it stands.
    if stop and (leads_on := _LEADS_ON.search(body, max(0, len(body) - 5))):
        body = body[: leads_on.start()].rstrip()
        stop = missing_stop(body)
    return body, stop, gaps


def _pieces(body: str, stop: str, cased: bool) -> Iterator[tuple[int, int, str]]:
    """The start and end of each sentence of a block, and the stop that it lacks."""
    start = 0
    for end in itertools.chain(sentence_ends(body, cased), [len(body)]):
        cuts = list(piece_ends(body, start, end)) if end - start > UNPUNCTUATED else []
        for cut in [*cuts, end]:
            if visible := _VISIBLE.search(body, start, cut):
                lacks = missing_stop(body[start:cut]) if cuts else stop * (cut == len(body))
                yield visible.start(), start + len(body[start:cut].rstrip()), lacks
            start = cut


def _blocks(text: str) -> Iterator[Block]:
    """A text that is all table or code is read after all, since there is nothing else to go by."""
    found = blocks(text)
    omitted: list[Block] = []
    for block in found:
        if block.role != Role.OMITTED:
            yield from itertools.chain(omitted, [block], found)
            return
        omitted.append(block)
    yield from (block._replace(role=Role.PROSE) for block in omitted)


def split(text: str) -> Iterator[Sentence]:
    """A text's sentences in order, found as they are asked for. List markers belong to none."""
    for block in _blocks(text):
        if block.role == Role.OMITTED:
            yield Sentence(block.start, block.end, block.role, text[block.start : block.end], "", ())
            continue
        body, last_stop, gaps = _body(text, block)
        offsets = _Offsets(block.start, gaps) if gaps else None
        for first, last, stop in _pieces(body, last_stop, block.cased):
            start, end = offsets.span(first, last) if offsets else (block.start + first, block.start + last)
            inside = gaps[bisect.bisect_left(gaps, (start,)) : bisect.bisect_left(gaps, (end,))]
            yield Sentence(start, end, block.role, body[first:last], stop, inside)


@functools.lru_cache(maxsize=1 << 15)
def _chunk_tokens(chunk: str) -> list[Token]:
    return tokenize(chunk)


def sentence_tokens(sentence: Sentence) -> list[Token]:
    """A sentence's tokens with their offsets in the whole text, and then the stop that it lacks."""
    tokens: list[Token] = []
    at = 0 if sentence.gaps else sentence.start
    # This runs for every token: the cache is quicker than the pattern, and `new` than `Token`.
    new = tuple.__new__
    for chunk in sentence.text.split(" "):
        for word, start, end in _chunk_tokens(chunk):
            tokens.append(new(Token, (word, at + start, at + end)))
        at += len(chunk) + 1
    if sentence.gaps:
        offsets = _Offsets(sentence.start, sentence.gaps)
        tokens = [Token(word, *offsets.span(start, end)) for word, start, end in tokens]
    if sentence.stop and tokens:
        tokens.append(Token(sentence.stop, sentence.end, sentence.end))
    return tokens


def _kinds(tokens: list[Token]) -> list[Kind]:
    """Stops count only at the end, where closing marks may follow them."""
    kinds = [kind(token[0]) for token in tokens]
    last = len(tokens)
    while last and (tokens[last - 1].word in STOPS or tokens[last - 1].word in CLOSERS):
        last -= 1
    if Kind.STOP in kinds[:last]:
        kinds[:last] = [Kind.MARK if found == Kind.STOP else found for found in kinds[:last]]
    return kinds


def read_sentences(text: str, chosen: Iterable[Sentence], limit: int | None = None) -> Reading:
    """The first `limit` tokens of some of a text's sentences. If none is prose, all may be quoted."""
    tokens: list[Token] = []
    numbers: list[int] = []
    quotable: list[bool] = []
    kinds: list[Kind] = []
    for sentence in chosen:
        if sentence.role != Role.OMITTED and (found := sentence_tokens(sentence)):
            numbers += [numbers[-1] + 1 if numbers else 0] * len(found)
            quotable += [sentence.role == Role.PROSE] * len(found)
            kinds += _kinds(found)
            tokens += found
            if limit is not None and len(tokens) > limit:
                break
    quotable = quotable[:limit]
    if True not in quotable:
        quotable = [True] * len(quotable)
    return Reading(
        text, tokens[:limit], numbers[:limit], quotable, kinds[:limit], len(tokens) > len(quotable)
    )


def read_tokens(text: str, limit: int | None = None) -> Reading:
    """The first `limit` tokens that the model reads of a text. The rest of the text costs nothing."""
    return read_sentences(text, split(text), limit)


def model_text(text: str) -> str:
    """A text whose plain tokens are those of `read_tokens`. It seldom looks for sentences, so is quick."""
    parts = []
    for block in _blocks(text):
        if block.role == Role.OMITTED:
            continue
        body, stop, _ = _body(text, block)
        if len(body) > UNPUNCTUATED and _may_need_cutting(body):
            pieces = _pieces(body, stop, block.cased)
            parts += [_stopped(body[start:end], lacks) for start, end, lacks in pieces]
        else:
            parts.append(_stopped(body, stop))
    return "\n".join(parts)


def _stopped(sentence: str, stop: str) -> str:
    return f"{sentence} {stop}" if stop and TOKEN.search(sentence) else sentence


# A stop that ends a sentence whatever else the text holds.
_SURE_END = re.compile(r"\.(?:(?<=[a-z]{7}\.)|(?<=[^no] \.)|(?<=[^n]o \.)|(?<=[^o]n \.)) (?=[A-Za-z\"'])")


def _may_need_cutting(body: str) -> bool:
    """A stretch between two sure ends holds whole sentences, so a short one holds no long one."""
    *closed, last = _SURE_END.split(body)
    return any(len(part) + 2 > 2 * UNPUNCTUATED for part in closed) or (
        len(last) + 1 > (1 if missing_stop(last) else 2) * UNPUNCTUATED
    )
