"""Plain text as paragraphs, headings and list items, told apart by the look of their lines."""

import enum
import re
from collections.abc import Iterator
from typing import NamedTuple

import regex

from ntsumm.text.gaps import mark_gaps, without
from ntsumm.text.stops import CLOSERS, LEADERS, OPENERS, is_cased, sentence_ends
from ntsumm.text.tokens import STOPS, UNSPACED


class Role(enum.IntEnum):
    """What a summary may do with a sentence."""

    OMITTED = 0  # Contents, code, tables and references are not read.
    HEADING = 1  # Headings, bylines and captions are read, but not quoted.
    PROSE = 2


class Block(NamedTuple):
    """A paragraph, heading or list item, without its marker."""

    start: int
    end: int
    role: Role
    cased: bool


class _Lines(NamedTuple):
    """Lines that read as one."""

    start: int
    end: int
    marker: str
    omitted: bool


# Text is taken about this many characters at a time, so that a book's opening costs what an article's does.
PASSAGE = 3000
# Wrapped lines are no narrower and no wider than this, in characters.
NARROWEST, WIDEST = 30, 130
# In words. A headline runs longer than other headings.
LONGEST_HEADING, LONGEST_HEADLINE, LONGEST_DOUBTFUL = 16, 25, 7
SHORTEST_ITEM, SHORTEST_LEAD_IN = 4, 8

_VISIBLE = re.compile(r"[^\s\ufeff]")
_BLANK_LINE = re.compile(r"\n[^\S\n]*+\n")
_LINE = re.compile(r"\S[^\n\r\f\u2028\u2029]*+")
MARKER = re.compile(
    r"(?:[-*+–—] |[•◦▪▫■□●○‣⁃·►✓\uf0b7]|#{1,6} |\d{1,3}(?:\.\d{1,2}){0,4}[.)]\s"
    r"|\d{1,2}(?:\.\d{1,2}){1,4}\s++(?=[A-Z])"
    r"|\(?(?:[a-z]|[ivx]{2,4}|\d{1,3})\)\s|[a-h]\.\s(?=\s*+[A-Z]))\s*+(?:\[[ xX]\] )?(?=\S)"
)
_NUMBER = re.compile(r"\s{0,20}\d{1,3}[.)]\s")
SPEAKER = re.compile(r"(?:#\w{1,20}#|[A-Z][\w.'-]{0,20}(?: [A-Z0-9][\w.'-]{0,20}){0,2}) ?: ")
_FENCE = re.compile(r"(?:```|~~~)[^`]{0,40}$")
_CODE = re.compile(
    r"(?:\$ [a-z./]|>>> |#include\b|#!/|//|/\*|(?:def|class) \w++[(:]"
    r"|import [\w.]++(?:$| as |,)|from \S++ import "
    r"|[\w.\[\]]++ [-+*:]?= \S|[\w.]++\(.*+(?<=[);,(]))"
)
_CODE_SIGN = re.compile(r"[=(){}\[\]<>_\\$/]")
_COLUMN_GAP = re.compile(r"\S(?: {3,}+| *+\t\s*+| ?\| ?)(?=\S)")
_LEADER_DOTS = re.compile(r"(?:\. ?){4}\s{0,9}\w{1,5}$")
_PAGE_NUMBER = re.compile(r"\s\d{1,4}$")
_FOOTNOTE = re.compile(r"\[\^?\w{1,20}\]:\s|\[\d{1,3}\]\s|[¹²³⁴-⁹]|[\^↑] ")
_WORD = regex.compile(rf"[\p{{L}}\p{{N}}](?:(?<={UNSPACED}).?|\S*+)")
_LETTER = re.compile(r"[^\W\d_]")
_UNSPACED = regex.compile(rf"{UNSPACED}|[，、]")
_CONTENTS = re.compile(
    r"(?i)(?:table of )?contents|index|inhalt(?:sverzeichnis)?|sommaire|table des matières"
)
_REFERENCES = re.compile(
    r"(?i)(?:\d{1,2} )?(?:references|bibliograph(?:y|ie)|works cited|literature cited|(?:foot|end)notes"
    r"|sources|further reading|external links|literatur(?:verzeichnis)?|références):?"
)
_CITES = re.compile(r"\b(?:1[5-9]|20)\d\d[a-z]?(?:[.);:,]|$)|https?:|doi:|ISBN|\bpp\. ", re.MULTILINE)
_CAPTION = re.compile(
    r"(?:Fig(?:ure|\.)|Table|Chart|Exhibit|Listing) \d[\d.]{0,5}+(?:(?<=\.) |:| [–—-])"
    r"|(?:Photo(?:graph)?|Image|Picture|Source|Credit|Related|Read more|See also): |(?:Image|Media) caption"
    r"|Copyright (?:©|\([cC]\)|\d{4})|©|By(?:,? (?:[A-Z][\w.'’-]*+|and)){2,9}+$"
)
_UNFINISHED = LEADERS | {
    "follows",
    "following",
    "include",
    "includes",
    "including",
    "this",
    "example",
    "below",
}


def has_stop(line: str) -> bool:
    return line.rstrip(CLOSERS + " \xa0\u202f")[-1:] in STOPS


def _passages(text: str) -> Iterator[tuple[int, int]]:
    """Stretches between blank lines, with long ones cut where a sentence ends."""
    end = 0
    while visible := _VISIBLE.search(text, end):
        start = visible.start()
        near, far = start + PASSAGE, start + 2 * PASSAGE
        if blank := _BLANK_LINE.search(text, start, far):
            end = blank.start()
        elif far >= len(text):
            end = len(text)
        else:
            end = _passage_end(text, near, far)
        yield start, end


def _passage_end(text: str, near: int, far: int) -> int:
    """Best where a line ends too, since a line that is seen in part may look like something else."""
    line_end = text.find("\n", near, far)
    first = None
    for end in sentence_ends(text, is_cased(text[near:far]), near, far - 100):
        if line_end < 0 or text[end] in "\r\n":
            return end
        first = first or end
    return first or (line_end if line_end >= 0 else max(text.rfind(" ", near, far), near))


def is_row_or_code(line: str) -> bool:
    """Whether a line is one of a table, of contents or of a program."""
    if line[0] == "|" or not (line[0].isalnum() or _WORD.search(line)):
        return True
    if has_stop(line):
        return False
    if _LEADER_DOTS.search(line[-30:]):
        return True
    if line[-1] in "{}" or line.endswith(");") or _CODE.match(line):
        return True
    chunks = line.split()
    numbers = sum(not _LETTER.search(chunk) and any(map(str.isdigit, chunk)) for chunk in chunks)
    gaps = len(_COLUMN_GAP.findall(line))
    return gaps >= 2 or (gaps == 1 and len(chunks) <= 8) or (numbers >= 2 and 2 * numbers > len(chunks))


def _is_full(lines: list[str], i: int, opens_block: bool) -> bool:
    """Whether the word after line i would hardly have fitted on it, as is so where text is wrapped."""
    line, word = lines[i], lines[i + 1].split(maxsplit=1)[0]
    width = max(map(len, lines[max(0, i - 2) : i] + lines[i + 1 : i + 3]))
    if _UNSPACED.match(line[-1]):
        return NARROWEST // 2 <= len(line) <= WIDEST // 2 and len(line) >= 0.9 * width
    if len(line) > WIDEST or width > WIDEST:
        # Lines so long are paragraphs, unless the one beside is as long and lacks its stop too.
        beside = (lines[i - 1] if i else "", lines[i + 1])
        return (
            any(abs(len(other) - len(line)) < 15 and not has_stop(other) for other in beside)
            and len(line) > width - 20
        )
    if opens_block and len(line) > 1.2 * width and word.istitle() and word.lower() in OPENERS:
        return False  # A title that is longer than what follows it.
    return len(line) + 1 + len(word) > max(NARROWEST, (0.9 if opens_block else 0.75) * width)


def _runs_on(lines: list[str], i: int, opens_block: bool, cased: bool) -> bool:
    """Whether line i's sentence goes on in the next line."""
    line, after = lines[i], lines[i + 1]
    if has_stop(line):
        return (
            len(line) <= WIDEST
            and len(after) <= WIDEST
            and _is_full(lines, i, opens_block)
            and not SPEAKER.match(after)
            and len(line[-30:]) not in sentence_ends(f"{line[-30:]} {after[:30]}", cased)
        )
    if line[-1] in "-‐\xad" and line[-2:-1].isalnum():
        return True
    if SPEAKER.match(after) and any(map(SPEAKER.match, lines[max(0, i - 5) : i + 1])):
        return False
    if _is_full(lines, i, opens_block):
        # Lines that all open with a capital are notes or a list, whatever their lengths.
        near = lines[max(0, i - 2) : i + 3]
        return len(near) < 4 or not all(other[0].isupper() for other in near) or _is_unfinished(line)
    if line.isupper() or line[-1] == ":" or is_row_or_code(after):
        return False
    if cased and after[0].islower():
        return len(line) > NARROWEST or len(after) <= WIDEST
    return len(line) > NARROWEST and _is_unfinished(line)


def _is_unfinished(line: str) -> bool:
    return line[-1] == "," or line.rsplit(maxsplit=1)[-1] in LEADERS


def _grouped(text: str, start: int, end: int, cased: bool) -> Iterator[_Lines]:
    """A passage's lines, with those that were wrapped put together."""
    matches = list(_LINE.finditer(text, start, end))
    lines = [match[0].rstrip() for match in matches]
    markers = list(map(MARKER.match, lines))
    is_list = len(markers) - markers.count(None) > 1
    paged = [not has_stop(line) and bool(_PAGE_NUMBER.search(line[-5:])) for line in lines]
    i = 0
    while i < len(lines):
        first, marker = i, markers[i]
        skipped = marker.end() if marker else 0
        contents = paged[i] and any(
            all(paged[j : j + 3]) for j in range(max(0, i - 2), min(i + 1, len(lines) - 2))
        )
        omitted = contents or is_row_or_code(lines[i][skipped:])
        while not omitted and i + 1 < len(lines) and _runs_on(lines, i, i == first, cased):
            # A lone dash or number at the start of a wrapped line is no marker.
            if markers[i + 1] and (is_list or lines[i][-1] == ":" or not _is_full(lines, i, i == first)):
                break
            if lines[first][0] == "#" and marker:
                break
            i += 1
        block_end = matches[i].start() + len(lines[i])
        yield _Lines(matches[first].start() + skipped, block_end, marker[0] if marker else "", omitted)
        i += 1


def _role(text: str, lines: _Lines, opens_text: bool, alone: bool, in_list: bool) -> Role:
    """The role of lines that are read. They are `alone` if blank lines stand on both sides."""
    block = text[lines.start : lines.end]
    if lines.marker.startswith("#") or (len(block) < 300 and _CAPTION.match(block)):
        return Role.HEADING
    if len(block) > 2 * WIDEST or (block[0] == "#" and SPEAKER.match(block)):
        return Role.PROSE
    stopped = has_stop(block) or block[-1] == "…" or _has_marked_stop(text, lines)
    if stopped and not (alone and block[-1] == "?"):
        return Role.PROSE
    words = _WORD.findall(block)
    if next(sentence_ends(block, True), None) and len(words) > SHORTEST_LEAD_IN:
        return Role.PROSE
    if block[-1] in ":：":
        finished = len(words) >= SHORTEST_LEAD_IN and words[-1].rstrip(":") not in _UNFINISHED
        return Role.PROSE if finished else Role.HEADING
    if lines.marker and (in_list or not lines.marker[0].isdigit()):
        return Role.PROSE if len(words) >= SHORTEST_ITEM and not block.istitle() else Role.HEADING
    if SPEAKER.match(block) and _has_turn_beside(text, lines):
        return Role.PROSE
    longest = LONGEST_HEADLINE if opens_text else LONGEST_HEADING
    if stopped or block.islower():  # Neither a question nor lower case is much of a sign.
        longest = LONGEST_DOUBTFUL
    return Role.HEADING if len(words) <= longest else Role.PROSE


def _has_marked_stop(text: str, lines: _Lines) -> bool:
    """Whether only footnote marks follow the last stop."""
    return has_stop(without(text, lines.start, lines.end, mark_gaps(text, lines.start, lines.end)))


def _has_turn_beside(text: str, lines: _Lines) -> bool:
    """Whether the line before or after opens with a speaker too."""
    before = text[max(0, lines.start - PASSAGE) : lines.start].rstrip().rpartition("\n")[2]
    return bool(SPEAKER.match(before) or SPEAKER.match(text[lines.end : lines.end + WIDEST].lstrip()))


def _is_indented_code(text: str, start: int, end: int) -> bool:
    return (
        text.endswith(("\n    ", "\n\t", "     "), 0, start)
        and not MARKER.match(text, start)
        and not has_stop(text[start:end].rstrip())
        and bool(_CODE_SIGN.search(text, start, end))
    )


def blocks(text: str) -> Iterator[Block]:
    """A text's blocks in order, found as they are asked for."""
    fenced = contents = references = after_number = False
    opens_text = True
    for start, end in _passages(text):
        cased = is_cased(text[start:end])
        references = references and bool(_CITES.search(text, start, end) or MARKER.match(text, start))
        apart = _is_indented_code(text, start, end)
        for lines in _grouped(text, start, end, cased):
            block = text[lines.start : lines.end]
            fence, numbered = _has_fence(block), bool(_NUMBER.match(lines.marker))
            apart = apart or bool(_FOOTNOTE.match(block))
            if fenced or fence or apart or references or lines.omitted:
                role = Role.OMITTED
            elif _REFERENCES.fullmatch(block) or _CONTENTS.fullmatch(block):
                role, contents = Role.OMITTED, bool(_CONTENTS.fullmatch(block))
                references = not contents
            else:
                in_list = numbered and (after_number or bool(_NUMBER.match(text, lines.end)))
                alone = lines.start - len(lines.marker) == start and lines.end >= end - 2
                role = _role(text, lines, opens_text, alone, in_list)
                contents = contents and not has_stop(block) and len(block) <= WIDEST
                if contents and (lines.marker or _PAGE_NUMBER.search(block[-5:]) or lines.end < end - 2):
                    role = Role.OMITTED
            fenced ^= fence
            after_number, opens_text = numbered, False
            yield Block(lines.start, lines.end, role, cased)


def _has_fence(block: str) -> bool:
    """Whether code begins or ends in these lines."""
    return ("```" in block or "~~~" in block) and sum(
        bool(_FENCE.match(line.strip())) and not line.strip().startswith("~" * 5)
        for line in block.split("\n")
    ) % 2 == 1
