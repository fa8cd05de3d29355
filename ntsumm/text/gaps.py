"""What a reader passes over in a paragraph: footnote marks, and the hyphens and breaks of wraps."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import regex

from ntsumm.text.stops import is_abbreviation
from ntsumm.text.tokens import UNSPACED

Span = tuple[int, int]

_BRACKETED = re.compile(
    r"\[ ?(?:[1-9]\d{0,2}(?: ?[,–-] ?\d{1,3}){0,20}|\^[\w-]{1,20}|note \d{1,3}|citation needed|edit) ?\]"
    r"(?![A-Za-z0-9])"
)
_RAISED = re.compile(r"[¹²³⁴-⁹](?:(?<=[.,;:!?\"”)].)|(?<=[a-z]{4}.))[⁰¹²³⁴-⁹]{0,2}(?:,[⁰¹²³⁴-⁹]{1,3}){0,9}")
# A mark that lost its raising, as text from a PDF has: "by next spring.12 The".
_BARE = re.compile(r"\.(?<=[a-z)”]{2}\.)([\"”]?)([1-9]\d{0,2}(?:[,–-]\d{1,3}){0,9})(?=\s{1,9}[A-Z\"“]|\Z)")
_SOFT_HYPHEN = re.compile(r"\xad(?:[ \t\r]*+\n\s*+)?")
_WRAPPED_HYPHEN = re.compile(r"[-‐](?<=\w.)([ \t\r]*+\n\s*+)(\w{1,40})")
_UNSPACED_BREAK = regex.compile(rf"(?<={UNSPACED}|[，、。])\r?\n(?={UNSPACED})")
_WORD_BEFORE = regex.compile(r"(?r)[\w-]{1,40}\Z")
# How far to look for the same word unwrapped, in characters.
_NEARBY = 10_000
# Counts in pyspellchecker's English list: a word that anyone knows, and one that is hardly written closed.
_COMMON, _RARE = 1000, 150


@functools.cache
def _english() -> Any:
    """Loaded only for a text with a hyphen at a line's end, since it takes a quarter of a second."""
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


def _is_compound(left: str, right: str, text: str, at: int) -> bool:
    """Whether a hyphen at a line's end is the word's ("quarter-finals") or only the wrap's ("elec-tric")."""
    if len(left) < 2 or not (left + right).isalpha() or (right[0].isupper() and not left.isupper()):
        return True
    start, end = max(0, at - _NEARBY), at + _NEARBY
    if text.find(left + right, start, end) >= 0:
        return False
    if text.find(f"{left}-{right}", start, end) >= 0:
        return True
    left, right, counts = left.lower(), right.lower(), _english()
    if min(len(left), len(right)) < 3 or min(counts.get(left, 0), counts.get(right, 0)) < _COMMON:
        return False
    closed = counts.get(left + right, 0)
    return right != "ing" and (closed == 0 or (closed < _RARE and len(left + right) > 10))


def wrap_gaps(text: str, start: int, end: int) -> list[Span]:
    """What to take out so that words which a line's end split are whole again."""
    paragraph = text[start:end]
    gaps = [match.span() for match in _SOFT_HYPHEN.finditer(text, start, end)] if "\xad" in paragraph else []
    if "\n" not in paragraph:
        return gaps
    for match in _WRAPPED_HYPHEN.finditer(text, start, end):
        at, right = match.start(), match[2]
        left = _WORD_BEFORE.search(text[max(start, at - 40) : at])
        if left and right not in ("and", "or", "und", "oder"):  # "pre- and post-war"
            gaps.append((at + _is_compound(left[0], right, text, at), match.end(1)))
    if not paragraph.isascii():
        gaps += [match.span() for match in _UNSPACED_BREAK.finditer(text, start, end)]
    return sorted(gaps)


def mark_gaps(text: str, start: int, end: int) -> list[Span]:
    """Footnote marks and numbered citations."""
    paragraph = text[start:end]
    gaps = []
    if "[" in paragraph:
        for match in _BRACKETED.finditer(text, start, end):
            at = match.start()
            gaps.append((at - (at > start and text[at - 1] in " \xa0"), match.end()))
    if not paragraph.isascii():
        gaps += [match.span() for match in _RAISED.finditer(text, start, end)]
    for match in _BARE.finditer(text, start, end):
        word = _WORD_BEFORE.search(text[max(start, match.start() - 40) : match.start()])
        if not (word and is_abbreviation(word[0])):  # "Fig.2"
            gaps.append(match.span(2))
    return sorted(gaps)


def find_gaps(text: str, start: int, end: int) -> list[Span]:
    """All that is passed over in a paragraph, in order."""
    return sorted(wrap_gaps(text, start, end) + mark_gaps(text, start, end))


def without(text: str, start: int, end: int, gaps: Sequence[Span]) -> str:
    """A stretch of text less its gaps."""
    parts = []
    for gap_start, gap_end in gaps:
        parts.append(text[start:gap_start])
        start = gap_end
    return "".join(parts) + text[start:end]


def rejoined(paragraph: str) -> str:
    """A wrapped paragraph on one line."""
    return " ".join(without(paragraph, 0, len(paragraph), wrap_gaps(paragraph, 0, len(paragraph))).split())
