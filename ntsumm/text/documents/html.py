"""HTML, whose main text trafilatura finds. Nothing is fetched."""

import re
import warnings
from collections.abc import Iterable, Iterator

import lxml.etree
import lxml.html
from lxml.html import HtmlElement

from ntsumm.text.blocks import has_stop
from ntsumm.text.documents.plain import Decode, item, one_line, raised

_BLOCKS = frozenset(
    re.findall(
        r"\w+",
        "p div h1 h2 h3 h4 h5 h6 li ul ol dl dt dd blockquote section article main header footer address "
        "body center hr table tr td th details summary",
    )
)
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_NEVER_READ = re.findall(
    r"\w+",
    "head script style noscript template svg math iframe object video audio "
    "nav aside footer figure button select textarea dialog rt del s",
)
_HIDDEN = lxml.etree.XPath(
    "descendant::*[@hidden or @aria-hidden='true' or contains(translate(@style, ' ', ''), 'display:none')"
    " or @role='navigation' or @role='banner' or @role='contentinfo' or @role='doc-noteref'"
    " or contains(@class, 'headerlink') or @class='toc']"
)
_NO_LETTERS = re.compile(r"\W++")
_PARSER = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
# trafilatura is trusted if it keeps this share of the text that stands in long paragraphs.
TRUSTED_SHARE, LONG_PARAGRAPH = 0.5, 100
# How much of its text, in letters, may lie between two paragraphs of ours.
LONGEST_SKIP = 20_000


def parse(source: str) -> HtmlElement:
    """A page without the parts that are never its main text."""
    try:
        root = lxml.html.document_fromstring(source.replace("\0", "").encode("utf-8", "replace"), _PARSER)
    except lxml.etree.ParserError:  # It holds no element and no text.
        return lxml.html.Element("html")
    for element in _HIDDEN(root):
        if element.tag != "body":
            element.tag = "template"
    for table in root.iter("table"):
        # Older pages and mail are laid out with tables. One of data has several cells, all short.
        cells = table.xpath("tr/*|*/tr/*")
        is_layout = len(cells) < 2 or any(len(cell.text_content()) > 3 * LONG_PARAGRAPH for cell in cells)
        if table.xpath("tr/th|*/tr/th") or not (is_layout or table.get("role") == "presentation"):
            table.tag = "pre"
    for raised_text in root.iter("sup"):
        raised_text.text, raised_text[:] = raised(raised_text.text_content()), []
    lxml.etree.strip_elements(root, *_NEVER_READ, with_tail=False)
    return root


def _letters(text: str) -> str:
    return _NO_LETTERS.sub("", text)


def _is_menu(text: str, linked: int) -> bool:
    """Whether a block is no sentence, and has most of its letters in links."""
    return linked > 0 and linked >= (0.95 if has_stop(text) else 0.6) * len(_letters(text))


def element_paragraphs(root: HtmlElement) -> Iterator[tuple[HtmlElement, str]]:
    """Each block's text with the element that it ends in, without code, tables and menus."""
    parts: list[str] = []
    linked = links = 0
    opens_item = False
    walk = lxml.etree.iterwalk(root, events=("start", "end"))
    for event, element in walk:
        tag, starts = element.tag, event == "start"
        # One line break is a wrap, and two are a paragraph's end.
        blank_line = tag == "br" and starts and "".join(parts[-2:]).strip(" \n\t") == "\v"
        if tag in _BLOCKS or tag == "pre" or blank_line or element is root:
            text = "\n".join(filter(None, map(one_line, "".join(parts).split("\v"))))
            if text and (tag in _HEADINGS or not _is_menu(text, linked)):
                yield element, item(text) if opens_item else text
            opens_item = starts if tag == "li" else opens_item and not text
            parts, linked = [], 0
        if tag == "a" and element.get("href"):
            links += 1 if starts else -1
        if starts and tag == "pre":
            walk.skip_subtree()
            continue
        piece = ("\v" if tag == "br" and starts else element.text if starts else element.tail) or ""
        parts.append(piece)
        linked += len(_letters(piece)) if links else 0


def fragment_paragraphs(source: str) -> list[str]:
    """All the paragraphs of HTML that is known to be main text."""
    return [text for _, text in element_paragraphs(parse(source))]


def _found_in(whole: str, parts: Iterable[str]) -> Iterator[bool]:
    """Each part is looked for just after the last long one, since looking everywhere takes quadratic time."""
    start = 0
    for part in parts:
        at = whole.find(part[:LONG_PARAGRAPH], start, start + LONGEST_SKIP) if part else -1
        if at >= 0 and len(part) > LONG_PARAGRAPH // 2:
            start = at + len(part) // 2
        yield at >= 0


def _main_text(root: HtmlElement, found: list[tuple[HtmlElement, str]]) -> list[str]:
    """From the first to the last paragraph that trafilatura keeps, with the headings and lists among them.

    Its own output loses short items, repeated paragraphs and the headline, so it only says which are kept.
    """
    with warnings.catch_warnings(action="ignore"):  # Of a missing proxy library, which only fetching needs.
        import trafilatura

    extracted = trafilatura.extract(
        lxml.html.tostring(root, encoding="unicode"), fast=True, include_comments=False
    )
    kept = list(_found_in(_letters(extracted or ""), (_letters(text) for _, text in found)))
    long = [
        (len(text), keep) for (_, text), keep in zip(found, kept, strict=True) if len(text) > LONG_PARAGRAPH
    ]
    if sum(size for size, keep in long if keep) < TRUSTED_SHARE * sum(size for size, _ in long) or not any(
        kept
    ):
        return [text for _, text in found]
    sure = [i for i, (_, text) in enumerate(found) if kept[i] and len(text) > 20] or [kept.index(True)]
    first, last = sure[0], sure[-1]
    while last + 1 < len(found) and kept[last + 1]:
        last += 1
    headlines = [text for element, text in found[:first] if element.tag == "h1"]
    while first and kept[first - 1] and found[first - 1][0].tag != "h1":
        first -= 1
    return headlines[-1:] + [
        text
        for (element, text), keep in zip(found[first : last + 1], kept[first:], strict=False)
        if keep or element.tag in _HEADINGS or text.startswith("- ")
    ]


def paragraphs(data: bytes, name: str, decode: Decode) -> list[str]:
    root = parse(decode(data))
    found = list(element_paragraphs(root))
    return _main_text(root, found) if found else []
