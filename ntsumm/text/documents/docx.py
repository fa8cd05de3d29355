"""Word documents, through python-docx."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

import docx
from docx.oxml.ns import qn

from ntsumm.errors import UserError
from ntsumm.text.documents.limits import MAX_UNPACKED_BYTES, MIB
from ntsumm.text.documents.plain import Decode, item, raised

# Word keeps a locked document, like the older .doc, in this container instead of a ZIP archive.
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
# How the names of styles begin, which are English in every language.
_LEFT_OUT = ("toc", "table of", "index", "bibliography", "source code", "code", "html preformatted", "macro")
_LISTS = ("list bullet", "list number")
_HEADINGS = ("heading", "title")
_PARAGRAPH, _RUN, _VALUE = qn("w:p"), qn("w:r"), qn("w:val")
_STYLE, _NUMBERED = f"{qn('w:pPr')}/{qn('w:pStyle')}", f"{qn('w:pPr')}/{qn('w:numPr')}"
_POSITION, _HIDDEN = f"{qn('w:rPr')}/{qn('w:vertAlign')}", f"{qn('w:rPr')}/{qn('w:vanish')}"
# Tables and text boxes are not read, nor what a tracked change took out.
_PASSED_OVER = {qn(f"w:{tag}") for tag in ("tbl", "del", "moveFrom", "pPr", "sdtPr")}


def _open(data: bytes, name: str) -> Any:
    if data.startswith(_COMPOUND_FILE):
        raise UserError(f"{name} is locked with a password, or is an older .doc; save it as a plain .docx")
    try:
        # zipfile reads no more of a member than its stated size, so the sum can be trusted.
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked <= MAX_UNPACKED_BYTES:
            return docx.Document(io.BytesIO(data))
    except Exception as error:  # zipfile, zlib, lxml and python-docx each raise several kinds.
        raise UserError(f"{name} is damaged, or is not a Word document") from error
    raise UserError(
        f"{name} is too large: it unpacks to {unpacked / MIB:,.0f} MiB, "
        f"and the limit is {MAX_UNPACKED_BYTES // MIB} MiB"
    )


def _outermost(element: Any, tag: str) -> Iterator[Any]:
    """Also inside links, tracked insertions and content controls, which python-docx's own lists skip."""
    for child in element:
        if child.tag == tag:
            yield child
        elif child.tag not in _PASSED_OVER:
            yield from _outermost(child, tag)


def _run_text(run: Any) -> str:
    if (hidden := run.find(_HIDDEN)) is not None and hidden.get(_VALUE) not in ("0", "false"):
        return ""
    position = run.find(_POSITION)
    return raised(run.text) if position is not None and position.get(_VALUE) == "superscript" else run.text


def paragraphs(data: bytes, name: str, decode: Decode) -> Iterator[str]:
    document = _open(data, name)
    styles = {style.style_id: (style.name or "").lower() for style in document.styles}
    for paragraph in _outermost(document.element, _PARAGRAPH):
        style_id = paragraph.find(_STYLE)
        style = "" if style_id is None else styles.get(style_id.get(_VALUE), "")
        if not style.startswith(_LEFT_OUT):
            text = "".join(map(_run_text, _outermost(paragraph, _RUN)))
            numbered = paragraph.find(_NUMBERED) is not None and not style.startswith(_HEADINGS)
            yield item(text) if numbered or style.startswith(_LISTS) else text
