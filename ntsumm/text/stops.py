"""Which stops end a sentence, and where to cut text that has none."""

import functools
import itertools
import re
from collections.abc import Iterator

import regex

from ntsumm.text.tokens import SPACED_STOPS, STOPS, TOKEN

CLOSERS = "\"')]」』）”’»"
_ANY_STOP = re.escape("".join(sorted(STOPS)))
# A stop with the marks that close after it. French sets its closing quote apart.
_STOP = re.compile(rf"[{_ANY_STOP}](?:[{_ANY_STOP}{re.escape(CLOSERS)}]|[ \xa0\u202f][»!?]| \.(?!\S))*+")
_NEXT_WORD = re.compile(r"\s*+((?:[(\[](?=\S))?+)(\S{0,20})")
_CASED = regex.compile(r"\p{Lu}\p{Ll}")
_NO_VOWEL = re.compile(r"[B-DF-HJ-NP-TV-XZb-df-hj-np-tv-xz][b-df-hj-np-tv-xz]++")
_SCRIPT_STOPS = (
    (regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"), "。"),
    (regex.compile(r"[\p{Devanagari}\p{Bengali}]"), "।"),
)
LONGEST_ABBREVIATION = 6
# Enough of a word to tell how it ends.
_TAIL = 24

# Words that often open a sentence and are no names, and words that want another after them.
OPENERS = frozenset(
    re.findall(
        r"\w+",
        "the a an this these those that it he she we they i you there some his her our their its my "
        "but and so then however if when while after in on at as for what now",
    )
)
LEADERS = frozenset(
    re.findall(
        r"\w+",
        "the a an of to in on at by for from with as and or but that than into during about if when "
        "without between through over under against "
        "is are was were be been will would can has have had said its his her their our my",
    )
)

_PAUSE = re.compile(r"[,;:，；、،]")
# Text from the web often lacks the space between two paragraphs.
_GLUED = re.compile(r"[.!?](?=[\"“«]?[A-ZÀ-Þ][a-zß-ÿ'’ ])(?<![A-Z]\.)")
_PIECE_WORD = re.compile(r"\S{1,40}")
# In characters: unpunctuated text is cut past the first, and any text past the second.
UNPUNCTUATED, LONGEST_SENTENCE = 300, 1500
# In characters too, so that scripts without spaces are cut alike.
SHORTEST_PIECE, USUAL_PIECE, LONGEST_PIECE = 50, 110, 190


def is_cased(text: str) -> bool:
    """Whether capitals say anything about where the text's sentences begin."""
    return not text.islower() and bool(_CASED.search(text))


def script_stop(word: str) -> str:
    """The stop that the script of a word ends its sentences with."""
    return "." if word.isascii() else next((stop for at, stop in _SCRIPT_STOPS if at.match(word)), ".")


def _last_token(text: str, end: int) -> str:
    chunk = text[max(0, end - _TAIL) : end].rsplit(maxsplit=1)[-1:]
    return "".join(_tokens_of(chunk[0])[-1:]) if chunk else ""


_tokens_of = functools.lru_cache(maxsize=1 << 14)(TOKEN.findall)


def missing_stop(sentence: str) -> str:
    """The stop to add to a sentence, if any. The dot of "U.S." is part of a word, and so is none."""
    bare = sentence.rstrip(CLOSERS + " \t\r\xa0\u202f")
    last = _last_token(bare, len(bare))
    return script_stop(last) if last and last not in STOPS else ""


@functools.lru_cache(maxsize=1 << 14)
def _is_one_sentence(before: str, after: str = "Word") -> bool:
    """Whether sentencex reads on past a dot. Its German rules hold the English ones too."""
    import sentencex

    return len(sentencex.segment("de", f"Some words {before}. {after} here.")) == 1


def is_abbreviation(word: str) -> bool:
    """Whether a word may be one, if a dot follows. Capitals take no dot, and May is the whole month."""
    if not word.isalpha() or len(word) > LONGEST_ABBREVIATION or word.isupper() or word == "May":
        return False
    return bool(_NO_VOWEL.fullmatch(word)) or _is_one_sentence(word)


def _dot_ends(before: str, bracket: str, after: str, cased: bool) -> bool:
    """Whether a dot ends its sentence, from the words on its two sides."""
    if before.isdigit():  # "14. März"
        return not (len(before) <= 2 and after.istitle() and _is_one_sentence(before, after))
    if len(before) > LONGEST_ABBREVIATION or not before.isalpha():
        return True
    if cased and (after[0].isdigit() or (after[0].islower() and after.islower())):
        return False
    if not cased or bracket:
        return not is_abbreviation(before)
    # Before a capital, a short word such as "art" or "no" is more often itself.
    return (
        not after[0].isupper()
        or after.lower().rstrip(",") in OPENERS
        or not (before[0].isupper() or _NO_VOWEL.fullmatch(before) or before == "ca")
        or not is_abbreviation(before)
    )


def sentence_ends(text: str, cased: bool, start: int = 0, end: int | None = None) -> Iterator[int]:
    """The offset after each stop, and its closing marks, that ends a sentence before the last."""
    for stop in _STOP.finditer(text, start, len(text) if end is None else end):
        at, after_stop = stop.span()
        following = _NEXT_WORD.match(text, after_stop)
        assert following
        bracket, after = following.groups()
        if not after or after[0] == ",":
            continue
        marks = stop[0].rstrip(CLOSERS + " \xa0\u202f")
        if marks[-1] in SPACED_STOPS:
            if following.start(1) == after_stop:  # example.org
                continue
            if marks[0] == "." and _last_token(text, at + len(marks)) not in STOPS:  # "Mr.", "..."
                continue
            if after[0].isdigit() and _last_token(text, at).lower() == "no":
                continue
            if stop[0] == ".":
                before = "" if text[at - 1 : at].isspace() else _last_token(text, at)
                if not _dot_ends(before, bracket, after, cased):
                    continue
            elif cased and stop[0] != marks and after.islower() and after[0].islower():  # "Why?" he asked.
                continue
        yield after_stop


def _needs_cutting(sentence: str) -> bool:
    """Whether what lies between two stops is really several sentences, as in a transcript."""
    if len(sentence) <= UNPUNCTUATED:
        return False
    if len(sentence) > LONGEST_SENTENCE:
        return True
    pauses = len(_PAUSE.findall(sentence))
    return pauses * UNPUNCTUATED < len(sentence) and (
        len(sentence) > 2 * UNPUNCTUATED or bool(missing_stop(sentence))
    )


def piece_ends(text: str, start: int, end: int) -> Iterator[int]:
    """Where to cut what lies between two sentence ends, if it is too long to be one sentence."""
    if not _needs_cutting(text[start:end]):
        return
    for cut in [*(glued.end() for glued in _GLUED.finditer(text, start, end)), end]:
        if _needs_cutting(text[start:cut]):
            yield from _even_cuts(text, start, cut)
        if cut < end:
            yield cut
        start = cut


def _even_cuts(text: str, start: int, end: int) -> Iterator[int]:
    """Pieces of about a sentence's length."""
    while end - start > LONGEST_PIECE:
        words = list(_PIECE_WORD.finditer(text, start, min(start + LONGEST_PIECE, end - SHORTEST_PIECE)))
        cuts = [
            (_cut_cost(word[0], after[0]) + abs(word.end() - start - USUAL_PIECE), word.end())
            for word, after in itertools.pairwise(words)
            if word.end() - start >= SHORTEST_PIECE
        ]
        start = min(cuts)[1] if cuts else start + USUAL_PIECE
        yield start


def _cut_cost(word: str, after: str) -> int:
    """How many characters off the usual length a cut is worth moving, to avoid this place."""
    opens = after.lower() in OPENERS
    if word.lower() in LEADERS:
        return 300
    if _PAUSE.match(word[-1]) or (opens and after.lower() not in LEADERS) or after == "the":
        return 0
    return 30 if after in ("a", "and", "but") else 150
