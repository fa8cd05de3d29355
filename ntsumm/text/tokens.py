"""Text to tokens, in any script, such that raw and pre-tokenized text give the same tokens."""

import functools
import itertools
import unicodedata
from typing import NamedTuple

import regex

from ntsumm.ids import Kind

# Scripts that are written without spaces are read one character, with its marks, at a time.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
CHARACTER = rf"[{UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*"
LETTER = rf"[[\p{{L}}\p{{M}}\p{{Nd}}]--{UNSPACED}]"

_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|st|jr|sr|sen|rep|gov|gen|lt|col|sgt|capt|maj|adm|rev|mt|vs|inc|corp|ltd|co"
    "|jan|feb|aug|sept|oct|nov|dec"
)
_CLITIC = rf"(?i:s|re|ve|ll|d|m)(?!{LETTER})"
_NOT = rf"[nN]['’][tT](?!{LETTER})"
# No token holds white space, so a text can be cut at any space and its parts tokenized apart.
# Repeats are possessive or bounded: backtracking through a long run of letters takes minutes.
TOKEN = regex.compile(
    "|".join(
        [
            r"(?!(?i:cannot|gonna|wanna|gotta))[A-Za-z]++(?![^\s,])",  # Most words, found quickly.
            r"-(?i:[lr][rsc]b)-",
            r"(?:[A-Za-z]\.){2,9}",
            rf"(?i:{_ABBREVIATIONS})\.",
            rf"(?<![.'’/])[[\p{{Latin}}\p{{Cyrillic}}]--[iIяЯ]]\.(?!\.|{LETTER})",  # An initial.
            rf"\d++(?:[.,:]\d++){{1,9}}{LETTER}*+",
            rf"{_NOT}|['’]{_CLITIC}",
            rf"(?i:[cdjlmnst]|(?:jus|lors|puis)?qu)['’](?!{_CLITIC})",  # French elision.
            r"(?i:can(?=not\b)|(?:gon|wan)(?=na\b)|got(?=ta\b))",
            rf"[A-Za-z]{{1,6}}(?={_NOT})",
            rf"{LETTER}++(?:(?:['’](?!{_CLITIC})|[\u200c\u200d]){LETTER}++){{0,9}}",
            CHARACTER,
            r"--++|\.\.++|``|''|[^\s\p{Cc}\p{Cf}\p{Cs}]",
        ]
    ),
    regex.V1,
)

_WORD = regex.compile(rf"{UNSPACED}|[\S--{UNSPACED}]+", regex.V1)

BRACKETS = {"-lrb-": "(", "-rrb-": ")", "-lsb-": "[", "-rsb-": "]", "-lcb-": "{", "-rcb-": "}"}
_SAME_MARK = {
    **BRACKETS,
    **dict.fromkeys(["``", "''", "“", "”", "„", "«", "»"], '"'),
    **dict.fromkeys(["`", "‘"], "'"),
    **dict.fromkeys(["–", "—", "---"], "--"),
    "…": "...",
}
SPACED_STOPS = frozenset(".!?")
STOPS = SPACED_STOPS | frozenset("。！？｡।॥؟۔։።")
_PAUSES = frozenset([*",;:，；：、،؛", "--"])


class Token(NamedTuple):
    word: str
    start: int
    end: int


def compose(text: str) -> str:
    """One spelling for each accent, however the text was saved."""
    return unicodedata.normalize("NFC", text)


@functools.lru_cache(maxsize=1 << 16)
def normalize(form: str) -> str:
    """The word that the model sees for a token as written."""
    word = form.lower().replace("’", "'")
    return _SAME_MARK.get(word, word)


@functools.lru_cache(maxsize=2**16)
def kind(word: str) -> Kind:
    if word in STOPS:
        return Kind.STOP
    if word in _PAUSES:
        return Kind.PAUSE
    return Kind.WORD if any(map(str.isalnum, word)) else Kind.MARK


def is_number(word: str) -> bool:
    """Names such as "q4" and "h1n1" are not."""
    return word[0].isdigit()


def tokenize(text: str, limit: int | None = None) -> list[Token]:
    """The first `limit` tokens, with their offsets in `text`."""
    matches = itertools.islice(TOKEN.finditer(text), limit)
    return [Token(normalize(match[0]), *match.span()) for match in matches]


def word_count(text: str) -> int:
    """Runs of text between spaces; in a script that has none, characters."""
    return len(text.split() if text.isascii() else _WORD.findall(text))
