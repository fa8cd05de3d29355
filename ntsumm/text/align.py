"""Which of the article's tokens a summary's words were copied from."""

import itertools
import re
from collections import defaultdict
from collections.abc import Sequence

from ntsumm.ids import Kind
from ntsumm.text.gaps import Span
from ntsumm.text.structure import Reading

# A summary holds these whole or not at all: web and mail addresses.
_ADDRESS = re.compile(
    r"(?:(?<!\w)(?:[a-z]{2,9}://|www\.)|(?<![\w.+-])[\w.+-]++@(?=\w)"
    r"|(?<![\w.-])(?=[\w-]++(?:\.[\w-]++){0,3}?\.(?:com|org|net|gov|edu|io)\b))"
    r"[^\s<>\"“”()\[\],;'’]*[\w/]"
)
_LONGEST_ADDRESS = 300


def address_at(text: str, offset: int) -> Span | None:
    """The address that the character at `offset` is part of, if any."""
    before = text[max(0, offset - _LONGEST_ADDRESS) : offset + 1].rsplit(maxsplit=1)[-1:]
    after = text[offset : offset + _LONGEST_ADDRESS].split(maxsplit=1)[:1]
    if not (before and after) or text[offset].isspace():
        return None
    start = offset + 1 - len(before[0])
    spans = (match.span() for match in _ADDRESS.finditer(text, start, offset + len(after[0])))
    return next((span for span in spans if span[0] <= offset < span[1]), None)


def opens_sentence(reading: Reading, position: int) -> bool:
    """Whether a token may have its capital from its place alone."""
    return (
        position == 0
        or reading.sentence_numbers[position] != reading.sentence_numbers[position - 1]
        or reading.tokens[position - 1].word in ('"', "'", ":", "(", "--")
        or not reading.quotable[position]
    )


def align(words: list[str], reading: Reading) -> list[int | None]:
    """Where each word stands in the article, if it does, taking the longest phrases of one sentence first."""
    article = [token[0] for token in reading.tokens]
    numbers, wanted = reading.sentence_numbers, set(words)
    places = defaultdict(list)
    for position in itertools.compress(itertools.count(), map(wanted.__contains__, article)):
        places[article[position]].append(position)

    def phrase_length(i: int, at: int) -> int:
        length, most = 1, min(len(words) - i, len(article) - at)
        while (
            length < most
            and words[i + length] == article[at + length]
            and numbers[at + length] == numbers[at]
        ):
            length += 1
        return length

    def likelihood(at: int) -> tuple[bool, ...]:
        """Between phrases of one length: prose, then what goes on with the sentence before."""
        goes_on = last is not None and at > last and numbers[at] == numbers[last]
        return reading.quotable[at], goes_on, reading.kinds[at] == Kind.STOP, not opens_sentence(reading, at)

    positions: list[int | None] = []
    last = None
    while (i := len(positions)) < len(words):
        lengths = {at: phrase_length(i, at) for at in places[words[i]]}
        if lengths:
            longest = max(lengths.values())
            best = max((at for at in lengths if lengths[at] == longest), key=likelihood)
            positions.extend(range(best, best + longest))
            last = positions[-1]
        else:
            positions.append(None)
    return positions


def source_spans(positions: Sequence[int | None], reading: Reading) -> list[Span]:
    """The stretches of the article that a line's words come from, in the line's order."""
    tokens, numbers = reading.tokens, reading.sentence_numbers
    phrases: list[list[int]] = []
    for at in positions:
        if at is not None and phrases and phrases[-1][-1] == at - 1 and numbers[at - 1] == numbers[at]:
            phrases[-1].append(at)
        elif at is not None:
            phrases.append([at])
    sizes = [sum(reading.kinds[at] == Kind.WORD for at in phrase) for phrase in phrases]
    quoted = {numbers[phrase[0]] for phrase, size in zip(phrases, sizes, strict=True) if size > 1}

    def is_source(phrase: list[int], size: int) -> bool:
        """A lone "the" from a far sentence is chance, but a word that stands only there is not."""
        if size != 1 or numbers[phrase[0]] in quoted:
            return size > 0
        word = next(tokens[at].word for at in phrase if reading.kinds[at] == Kind.WORD)
        return sum(token[0] == word for token in tokens) == 1

    return [
        (tokens[phrase[0]].start, tokens[phrase[-1]].end)
        for phrase, size in zip(phrases, sizes, strict=True)
        if is_source(phrase, size)
    ]
