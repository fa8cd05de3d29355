"""PDF, through pypdfium2. It holds only lines, so paragraphs are found from where the lines stand."""

import collections
import ctypes
import functools
import itertools
import re
import statistics
import threading
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

import pypdfium2
import pypdfium2.raw as pdfium

from ntsumm.errors import UserError
from ntsumm.text.blocks import MARKER, has_stop, is_row_or_code
from ntsumm.text.documents.limits import MAX_PAGES
from ntsumm.text.documents.plain import Decode
from ntsumm.text.gaps import rejoined


class Line(NamedTuple):
    text: str
    left: float
    right: float
    baseline: float
    size: float
    monospaced: bool


# PDFium must not be called from two threads at once.
_LOCK = threading.Lock()
# PDFium writes a hyphen at a line's end as one of these, with no break after it.
_LINE = re.compile(r"[^\s\x02\ufffe][^\r\n\x02\ufffe]*+[\x02\ufffe]?")
_LIGATURE = re.compile("[ﬀ-ﬆ]")
_MONOSPACED = re.compile(rb"(?i)mono(?!type)|courier|consol|menlo|typewriter|cmtt|sftt|nimbusmon")
_DIGITS = re.compile(r"\d++")
_PAGE_NUMBER = re.compile(r"(?i)\W*+(?:page )?(?:\d{1,4}|[ivxl]{1,6})(?: ?(?:of|/) ?\d{1,4})?\W*+")
# Running heads are looked for among this many lines at the top and the foot of a page.
EDGE_LINES = 2


def _lines(textpage: pypdfium2.PdfTextPage) -> list[Line]:
    """Only three characters of a line are measured, since all would take many times as long."""
    text, raw = textpage.get_text_range(errors="replace"), textpage.raw
    x, y, right, unused = (ctypes.c_double() for _ in range(4))
    origin = ctypes.pointer(x), ctypes.pointer(y)
    box = tuple(map(ctypes.pointer, (unused, right, unused, unused)))
    font, matrix = ctypes.create_string_buffer(64), pdfium.FS_MATRIX()
    aligned = len(text) == textpage.count_chars()

    def is_monospaced(character: int) -> bool:
        pdfium.FPDFText_GetFontInfo(raw, character, font, 64, None)
        return _is_monospaced(font.value)

    lines, points, size = [], 0.0, 0.0
    for match in _LINE.finditer(text):
        line, first = match[0].rstrip(), match.start()
        middle = len(line) // 2
        inner, last = first + middle - (line[middle] == " "), first + len(line) - 1
        if not aligned:
            first, inner, last = (
                max(0, pdfium.FPDFText_GetCharIndexFromTextIndex(raw, at)) for at in (first, inner, last)
            )
        pdfium.FPDFText_GetCharOrigin(raw, first, *origin)
        left = x.value
        if not line[0].isalpha():  # A bullet or a footnote's number has a height of its own.
            pdfium.FPDFText_GetCharOrigin(raw, inner, *origin)
        pdfium.FPDFText_GetCharBox(raw, last, *box)
        # Some programs set all type in one point, and scale it.
        if (found := pdfium.FPDFText_GetFontSize(raw, inner)) != points or found <= 1:
            pdfium.FPDFText_GetMatrix(raw, inner, matrix)
            points, size = found, found * (abs(matrix.d) or abs(matrix.c))
        monospaced = is_monospaced(inner) and is_monospaced(first) and is_monospaced(last)
        if line[-1] in "\x02\ufffe":
            line = line[:-1] + "-"
        lines.append(Line(line, left, right.value, y.value, size, monospaced))
    return lines


@functools.lru_cache(maxsize=256)
def _is_monospaced(font: bytes) -> bool:
    return bool(_MONOSPACED.search(font))


def _pages(data: bytes, name: str) -> list[list[Line]]:
    pages = []
    try:
        with _LOCK, pypdfium2.PdfDocument(data) as document:
            if len(document) > MAX_PAGES:
                raise UserError(
                    f"{name} is too long: it has {len(document):,} pages, and the limit is {MAX_PAGES:,}"
                )
            for page in document:
                pages.append(_lines(page.get_textpage()))
                page.close()
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pdfium.FPDF_ERR_PASSWORD, pdfium.FPDF_ERR_SECURITY):
            raise UserError(f"{name} is locked with a password; save a copy without it") from error
        raise UserError(f"{name} is damaged, or is not a PDF") from error
    return pages


def _pattern(line: Line) -> tuple[str, int]:
    return _DIGITS.sub("", line.text).strip(), round(line.baseline)


def _without_running_heads(pages: list[list[Line]]) -> list[list[Line]]:
    """Page numbers go, and lines at a page's edge that other pages have at the same height but for digits."""
    by_height = [sorted(page, key=lambda line: line.baseline) for page in pages]
    edges = [{*lines[:EDGE_LINES], *lines[-EDGE_LINES:]} for lines in by_height]
    counts = collections.Counter(key for lines in edges for key in set(map(_pattern, lines)))
    # A chapter of one page has a head of its own, but at the height of the others.
    heights = collections.Counter[int]()
    for (_, height), count in counts.items():
        heights[height] += count * (count > 1)
    most = max(2, len(pages) / 2)

    def is_running(line: Line, page: list[Line]) -> bool:
        count = counts[_pattern(line)]
        distances = [other.baseline - line.baseline for other in page]
        outermost = min(distances) > -line.size / 2 or max(distances) < line.size / 2
        apart = not any(line.size / 2 < abs(distance) < 1.7 * line.size for distance in distances)
        if _PAGE_NUMBER.fullmatch(line.text):
            return apart or count > 1
        smaller = count > most and line.size < 0.95 * statistics.median(other.size for other in page)
        recurs = count > most if has_stop(line.text) else count > 1 or heights[round(line.baseline)] > most
        return smaller or (outermost and apart and recurs)

    running = [
        {line for line in lines if is_running(line, page)} for page, lines in zip(pages, edges, strict=True)
    ]
    return [[line for line in page if line not in gone] for page, gone in zip(pages, running, strict=True)]


def _commonest(values: Iterator[float]) -> float:
    return next(iter(collections.Counter(values).most_common(1)), (0.0, 0))[0]


def _without_asides(pages: list[list[Line]]) -> list[Line]:
    """Code goes, unless all is typewritten. So do footnotes, which would split a sentence."""
    long = [line for page in pages for line in page if len(line.text) > 40]
    size = _commonest(round(line.size, 1) for line in long)
    typewritten = 5 * sum(line.monospaced for line in long) >= 4 * len(long)
    lines = []
    for page in pages:
        foot = min((line.baseline for line in page if line.size > 0.92 * size), default=0)
        lines += [line for line in page if line.baseline >= foot - 1 and (typewritten or not line.monospaced)]
    return lines


def _goes_on(lines: list[Line], i: int, leading: float) -> bool:
    """Whether line i's paragraph goes on. `leading` is the usual step down, over the type's size."""
    line, after = lines[i], lines[i + 1]
    step = line.baseline - after.baseline
    if abs(step) < 0.6 * line.size and after.left >= line.right - line.size:  # A raised mark broke the line.
        return True
    # A heading is larger. A line of prose may only seem so, for a word in another type.
    if abs(line.size - after.size) > 0.12 * line.size and not (
        after.text[0].islower() and len(line.text) > 50
    ):
        return False
    stopped = has_stop(line.text.rstrip("0123456789[]")) or line.text[-1] == ":"
    if after.text[0].islower() and not stopped and not MARKER.match(after.text):
        return 0 < step < 1.3 * leading * line.size or len(line.text) > (60 if step > 0 else 20)
    if step > 1.2 * leading * line.size:
        return False
    column = [
        other for other in lines[max(0, i - 3) : i + 4] if other.left < line.right and other.right > line.left
    ]
    margin = max((other.right for other in column), default=line.right)
    word = after.text.split(maxsplit=1)[0]
    room = (len(word) + 2) * 1.2 * (after.right - after.left) / len(after.text)
    full = margin - line.right < room + 0.05 * (margin - line.left) and len(line.text) > 20
    if MARKER.match(after.text):
        return full and not stopped and after.text[0] in "–—" and not MARKER.match(line.text)
    indented = step > 0 and after.left > line.left + line.size / 2 and not MARKER.match(line.text)
    if stopped and indented:
        return False
    return full and not (is_row_or_code(line.text) and is_row_or_code(after.text))


def paragraphs(data: bytes, name: str, decode: Decode) -> Iterator[str]:
    lines = _without_asides(_without_running_heads(_pages(data, name)))
    if not any(any(map(str.isalpha, line.text)) for line in lines):
        raise UserError(f"{name} has no text: it may be scanned, and need OCR first")
    steps = (
        round((line.baseline - after.baseline) / line.size, 1)
        for line, after in itertools.pairwise(lines)
        if line.size and after.text[0].islower() and line.baseline - after.baseline > 0.8 * line.size
    )
    leading = _commonest(steps) or 1.2
    first = 0
    for i in range(len(lines)):
        if i + 1 == len(lines) or not _goes_on(lines, i, leading):
            text = "\n".join(line.text for line in lines[first : i + 1])
            text = rejoined(_LIGATURE.sub(lambda match: unicodedata.normalize("NFKC", match[0]), text))
            if text and not is_row_or_code(text):
                yield text
            first = i + 1
