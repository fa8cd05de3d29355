"""A summary's words back to real text, spelt and spaced as in the article."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import regex

from ntsumm.ids import Kind
from ntsumm.text.align import address_at, align, opens_sentence, source_spans
from ntsumm.text.gaps import Span, wrap_gaps
from ntsumm.text.stops import script_stop
from ntsumm.text.structure import Reading
from ntsumm.text.tokens import BRACKETS, STOPS, UNSPACED, Token

_NO_SPACE = rf"{UNSPACED}|[\u3000-\u303f\uff00-\uffef]"
_JOINS_LEFT = regex.compile(rf"[.,;:!?%)\]}}/\-،؛؟।॥۔]$|\.\.\.|n't$|'\w|{_NO_SPACE}")
_JOINS_RIGHT = regex.compile(rf"[(\[{{$£/\-¿¡]$|\w+'$|{_NO_SPACE}")
_FIRST_LETTER = regex.compile(r"^(\W*+)(\p{Ll})(?!\p{Lu})")  # But "iPhone" stays.
_WRAP = re.compile(r"\xad\s*+|[-‐]\s++|\s++")
_OPENS_NUMBER = re.compile(r"\s\.\d")
_QUOTES = ('"', "'")
_OPENED_BY = {'"': '"', "'": "'", ")": "(", "]": "[", "）": "（", "」": "「", "』": "『"}
_CLOSED_BY = {"“": "”", "‘": "’", "«": "»", "»": "«", "„": "“", "``": "''"}
_OPENERS = frozenset(_OPENED_BY.values())


class Summary(NamedTuple):
    text: str  # A sentence a line.
    tokens: list[Token]  # Where each word stands in `text`.
    sources: list[list[Span]]  # For each line, the stretches of the article that it was copied from.


@dataclass(slots=True)
class _Word:
    word: str
    at: int | None  # The article's token that it copies.
    follows: bool  # Whether the word before copies the token before.
    form: str = ""
    spaced: bool = True
    opens: bool | None = None  # For a quote or bracket, whether it opens or closes.
    in_address: bool = False


def write(
    words: list[str],
    reading: Reading,
    spelling: Callable[[str], str],
    complete: bool = True,
) -> Summary:
    """One capitalized sentence a line, and where each comes from.

    `spelling` gives the usual form of a word, and may raise KeyError for one that the article holds.
    A summary that is not `complete` was cut at the length limit, and loses its unfinished sentence.
    """
    positions = align(words, reading)
    numbers = reading.sentence_numbers
    written = [
        _Word(word, at, at is not None and before == at - 1 and numbers[at - 1] == numbers[at])
        for word, at, before in zip(words, positions, [None, *positions], strict=False)
    ]
    _find_pairs(written, reading)
    lines, finished = _in_lines(written, reading)
    if not (complete or finished) and len(lines) > 1:
        lines.pop()
    for line in lines:
        _spell(line, reading, spelling)
        _space(line, reading)
        _keep_addresses_whole(line, reading)
        _balance(line)
        _capitalize(line)
    sources = [source_spans([word.at for word in line], reading) for line in lines]
    text, placed = _joined(lines)
    return Summary(text, placed, sources if text else [])


def _opens_in_article(reading: Reading, at: int) -> bool | None:
    """Whether a quote opens, if the spaces around it tell. In tokenized text they do not."""
    _, start, end = reading.tokens[at]
    text = reading.text
    if text[start:end] in ("``", "`", "„", "''"):
        return text[start:end] != "''"
    free_before = start == 0 or text[start - 1].isspace() or text[start - 1] in "([—–-"
    free_after = not text[end : end + 1].strip()
    if free_before != free_after and (free_before or text[end : end + 1] != "."):
        return free_before
    if not free_before and not text[end : end + 1].isalnum():
        return False
    return {"“": True, "‘": True, "«": True, "”": False, "’": False, "»": False}.get(text[start:end])


def _find_pairs(written: list[_Word], reading: Reading) -> None:
    """Say of each quote and bracket whether it opens. An apostrophe or an inch mark does neither."""
    open_quotes: set[str] = set()
    for i, word in enumerate(written):
        if word.word not in _QUOTES:
            if word.word in _OPENERS or word.word in _OPENED_BY:
                word.opens = word.word in _OPENERS
            continue
        before = written[i - 1].word if i else ""
        after = written[i + 1] if i + 1 < len(written) else None
        in_phrase = word.at is not None and (word.follows or (after is not None and after.follows))
        opens = _opens_in_article(reading, word.at) if in_phrase and word.at is not None else None
        if word.word not in open_quotes:
            is_mark = before[-1:].isdigit() if word.word == '"' else before.endswith(("s", "in"))
            if (is_mark and not opens) or (word.word == "'" and after and after.word[0].isdigit()):  # '90s
                continue
        word.opens = (word.word not in open_quotes and after is not None) if opens is None else opens
        open_quotes = open_quotes | {word.word} if word.opens else open_quotes - {word.word}


def _in_lines(written: list[_Word], reading: Reading) -> tuple[list[list[_Word]], bool]:
    """The words of each sentence, and whether the last one has its stop."""
    lines: list[list[_Word]] = []
    stopped = False
    for word, after in itertools.zip_longest(written, written[1:]):
        closes = word.opens is False or word.word in STOPS or word.word in (",", ";", ":")
        if not lines or (stopped and not closes):
            lines.append([])
            stopped = False
        lines[-1].append(word)
        if word.word in STOPS:
            # A dot that ends no sentence of the article ends none here, where it is copied with what follows.
            inner = word.at is not None and reading.kinds[word.at] != Kind.STOP and word.follows
            stopped = not (inner and after and after.follows)
        elif word.opens is not False:
            stopped = False
    if len(lines) > 1 and not stopped and not any(word.word[0].isalnum() for word in lines[-1]):
        marks, stopped = lines.pop(), True
        lines[-1] += marks
    return lines, stopped


def _spell(line: list[_Word], reading: Reading, spelling: Callable[[str], str]) -> None:
    tokens, text = reading.tokens, reading.text
    opening = True
    for i, word in enumerate(line):
        if word.at is None:
            word.form = spelling(word.word)
        else:
            word.form = text[tokens[word.at].start : tokens[word.at].end] or word.word
            if len(word.form) > len(word.word):
                word.form = BRACKETS.get(word.form.lower()) or _WRAP.sub("", word.form)
            in_place = word.follows and line[i - 1].follows and reading.quotable[word.at]
            if not (opening or in_place) and word.form.istitle() and opens_sentence(reading, word.at):
                word.form = _inside_sentence(word, line[i + 1 : i + 2], reading, spelling)
        if word.word in STOPS and i:
            before = line[i - 1]
            if word.word == "." and not word.follows:
                word.form = script_stop(next((w.word for w in line[i::-1] if w.word[0].isalnum()), ""))
            if (word.word == "." and before.form.endswith((".", "…"))) or (
                before.word in STOPS and not word.follows
            ):
                word.form = ""  # Not "U.S.."
        opening = opening and not word.word[0].isalnum()


def _inside_sentence(
    word: _Word, after: list[_Word], reading: Reading, spelling: Callable[[str], str]
) -> str:
    """A capital that only marked a sentence's start goes, if the word is also known without it."""
    tokens, text = reading.tokens, reading.text
    assert word.at is not None
    next_start = tokens[word.at + 1].start if after and after[0].follows else len(text)
    if reading.quotable[word.at] and text[next_start : next_start + 1].isupper():
        return word.form if word.word not in ("the", "a", "an") else word.word  # "New York", but "the Times"
    for at, token in enumerate(tokens):
        if token[0] == word.word and not opens_sentence(reading, at):
            return _WRAP.sub("", text[token.start : token.end])
    try:
        return word.form if word.word == "i" or spelling(word.word) != word.word else word.word
    except KeyError:
        return word.form


def _space(line: list[_Word], reading: Reading) -> None:
    tokens, text = reading.tokens, reading.text
    for i, (before, word) in enumerate(itertools.pairwise(line), 1):
        if word.word in (",", "."):  # Also in tokenized text. But ".45" is a number.
            at = (
                tokens[word.at].start
                if word.at is not None and i + 1 < len(line) and line[i + 1].follows
                else 0
            )
            word.spaced = at > 0 and bool(_OPENS_NUMBER.match(text, at - 1))
        elif word.follows and word.at is not None:
            word.spaced = _is_spaced(text, tokens[word.at - 1], tokens[word.at])
        else:
            joins_left = word.opens is False or (word.word in _QUOTES and word.opens is None)
            joins_right = before.opens or _JOINS_RIGHT.match(before.word)
            word.spaced = not (joins_left or joins_right or _JOINS_LEFT.match(word.word))
    words = [word.word for word in line]
    i = 0
    while "#" in words[i:-2]:  # "#Person1#" is one name, wherever its parts were copied from.
        i = words.index("#", i)
        if words[i + 2] == "#" and words[i + 1].isalnum():
            line[i].spaced = i > 0 and not line[i - 1].opens
            line[i + 1].spaced = line[i + 2].spaced = False
            for after in line[i + 3 : i + 4]:
                after.spaced = not (after.opens is False or _JOINS_LEFT.match(after.word))
            i += 2
        i += 1


def _is_spaced(text: str, before: Token, token: Token) -> bool:
    """Whether a space stands between two tokens once footnote marks and wraps are gone."""
    between = text[before.end : token.start]
    if "\n" in between:
        gaps = wrap_gaps(text, max(0, before.start - 40), token.end)
        return not any(end == token.start for _, end in gaps)
    return between[-1:].isspace()


def _keep_addresses_whole(line: list[_Word], reading: Reading) -> None:
    """Words that copy most of an address stand for all of it. One or two may match it by chance."""
    if not any(word.word in (".", "@", "/") for word in line[:-1]):
        return

    def address(word: _Word) -> Span | None:
        return None if word.at is None else address_at(reading.text, reading.tokens[word.at].start)

    for span, group in itertools.groupby(line, address):
        parts = list(group)
        if parts[-1] is line[-1] and parts[-1].word == ".":
            parts.pop()
        if span is None or len(parts) < 3:
            continue
        whole = reading.text[span[0] : span[1]]
        for part in parts:
            part.in_address = True
            part.spaced &= part is parts[0]
        if "".join(part.form for part in parts) != whole:
            for part in parts:
                part.form = whole * (part is parts[0])


def _balance(line: list[_Word]) -> None:
    """A quote left open is closed if all that follows was inside it. Other marks without a partner go."""
    unclosed: list[int] = []
    for i, word in enumerate(line):
        if word.opens:
            unclosed.append(i)
        elif word.opens is False:
            match = next((j for j in reversed(unclosed) if line[j].word == _OPENED_BY[word.word]), None)
            if match is None:
                word.form, word.spaced = "", False
            else:
                unclosed.remove(match)
    for i in reversed(unclosed):
        opener, inside = line[i], line[i + 1 :]
        hugs = (
            inside
            and not inside[0].spaced
            and all(word.follows for word in inside[: max(1, len(inside) - 1)])
        )
        if hugs and opener.word in _QUOTES:
            line[-1].form += _CLOSED_BY.get(opener.form, opener.word)
            continue
        opener.form = ""
        for word in inside[:1]:
            word.spaced, opener.spaced = opener.spaced or word.spaced, False


def _capitalize(line: list[_Word]) -> None:
    """The capital waits for what follows a quote or bracket. An address takes none."""
    first = next((word for word in line if any(map(str.isalnum, word.form))), None)
    if first and not first.in_address:
        first.form = _FIRST_LETTER.sub(lambda match: match[1] + match[2].title(), first.form)


def _joined(lines: list[list[_Word]]) -> tuple[str, list[Token]]:
    text, placed = "", []
    for i, line in enumerate(lines):
        text += "\n" * (i > 0)
        start = len(text)
        for word in line:
            text += " " * (word.spaced and len(text) > start and word.form != "")
            placed.append(Token(word.word, len(text), len(text) + len(word.form)))
            text += word.form
    return text, placed
