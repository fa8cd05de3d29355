"""A summary's words back to real text, spelt and spaced as in the article."""

import itertools
from collections import defaultdict
from collections.abc import Callable

import regex

from ntsumm.ids import Kind
from ntsumm.text.sentences import sentence_starts
from ntsumm.text.tokens import BRACKETS, STOPS, UNSPACED, Token, kind

_NO_SPACE = rf"{UNSPACED}|[\u3000-\u303f\uff00-\uffef]"
_JOINS_LEFT = regex.compile(rf"[;:!?%)\]}}/\-،؛؟।॥۔]$|\.\.\.|n't$|'\w|{_NO_SPACE}")
_JOINS_RIGHT = regex.compile(rf"[(\[{{$£/\-¿¡]$|\w+'$|{_NO_SPACE}")
_FIRST_LETTER = regex.compile(r"^(\W*)(\p{Ll})(?!\p{Lu})")  # But "iPhone" stays.


def render(
    words: list[str], article: str, tokens: list[Token], spelling: Callable[[str], str], complete: bool = True
) -> str:
    """The text of `lay_out`."""
    return lay_out(words, article, tokens, spelling, complete)[0]


def lay_out(
    words: list[str], article: str, tokens: list[Token], spelling: Callable[[str], str], complete: bool = True
) -> tuple[str, list[Token]]:
    """One capitalized sentence a line, and where each word stands in that text.

    `tokens` are the article's, and `spelling` gives the usual form of a word that it does not hold.
    A summary that is not `complete` was cut at the length limit, and loses its unfinished sentence.
    """
    openers = set(sentence_starts(tokens))
    positions = align(words, tokens, openers)
    text, written = "", []
    open_quotes: set[str] = set()
    joins_right = True
    for i, (word, position) in enumerate(zip(words, positions, strict=True)):
        joins_left, opens = bool(_JOINS_LEFT.match(word)), False
        if word in ('"', "'"):
            possessive = word == "'" and i > 0 and words[i - 1].endswith("s")
            opens = word not in open_quotes and not possessive and i < len(words) - 1
            joins_left = not opens
            open_quotes = open_quotes | {word} if opens else open_quotes - {word}
        if position is not None and i > 0 and positions[i - 1] == position - 1:
            spaced = tokens[position - 1].end < tokens[position].start
        else:
            spaced = not (joins_left or joins_right)
        text += " " * (spaced and (word not in (",", ".") or _opens_number(positions[i : i + 2], tokens)))
        form = spelling(word) if position is None else article[tokens[position].start : tokens[position].end]
        if position in openers and i > 0 and words[i - 1] not in STOPS and form.istitle():
            form = _inside_sentence(form, word, article, tokens, openers)
        form = "" if word == "." and text.endswith(".") else BRACKETS.get(form.lower(), form)  # Not "U.S.."
        written.append(Token(word, len(text), len(text) + len(form)))
        text += form
        joins_right = opens or bool(_JOINS_RIGHT.match(word))

    starts = sentence_starts(written)
    # Only a stop after the last word counts, not that of "example.org".
    last_marks = itertools.takewhile(lambda word: kind(word) != Kind.WORD, reversed(words))
    if not complete and len(starts) > 1 and not STOPS.intersection(last_marks):
        written = written[: starts.pop()]
    return _in_lines(text, written, set(starts))


def _opens_number(positions: list[int | None], tokens: list[Token]) -> bool:
    """Whether two words are copied from a number such as ".45"."""
    pair = [tokens[position] for position in positions if position is not None]
    return len(pair) == 2 and pair[0].end == pair[1].start and pair[1].word[0].isdigit()


def _in_lines(running: str, tokens: list[Token], starts: set[int]) -> tuple[str, list[Token]]:
    """Running text, with a new line and a capital for each sentence that `starts` at one of its tokens."""
    text, placed, opening = "", [], False
    for i, token in enumerate(tokens):
        if i > 0:
            text += "\n" if i in starts else running[tokens[i - 1].end : token.start]
        form = running[token.start : token.end]
        if opening or i in starts:
            form = _FIRST_LETTER.sub(lambda match: match[1] + match[2].title(), form)
            opening = not regex.search(r"\w", form)  # The capital waits for what follows a quote or bracket.
        placed.append(Token(token.word, len(text), len(text) + len(form)))
        text += form
    return text, placed


def _inside_sentence(form: str, word: str, article: str, tokens: list[Token], openers: set[int]) -> str:
    """A capital that only marked a sentence's start goes, if the article also has the word without it."""
    others = (article[t.start : t.end] for i, t in enumerate(tokens) if t.word == word and i not in openers)
    return next(others, form)


def align(words: list[str], tokens: list[Token], openers: set[int]) -> list[int | None]:
    """Where each word stands in the article, if it does, taking the longest phrases first."""
    places = defaultdict(list)
    for position, token in enumerate(tokens):
        places[token.word].append(position)

    def phrase_length(i: int, position: int) -> int:
        length, most = 0, min(len(words) - i, len(tokens) - position)
        while length < most and words[i + length] == tokens[position + length].word:
            length += 1
        return length

    positions: list[int | None] = []
    while (i := len(positions)) < len(words):
        if words[i] in places:
            best = max(places[words[i]], key=lambda at: (phrase_length(i, at), at not in openers))
            positions.extend(range(best, best + phrase_length(i, best)))
        else:
            positions.append(None)
    return positions
