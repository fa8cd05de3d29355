"""A document file's main text, as plain text with a blank line between paragraphs."""

import importlib
from collections.abc import Callable

from ntsumm.errors import UserError
from ntsumm.text.documents.limits import check_size
from ntsumm.text.tokens import compose

# By extension, in lower case. Each format but "text" has a module here, imported when it is first needed.
FORMATS = {
    ".txt": "text",
    ".text": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".html": "html",
    ".htm": "html",
    ".xhtml": "html",
    ".pdf": "pdf",
    ".docx": "docx",
    ".eml": "eml",
}


def document_text(data: bytes, format: str, name: str, decode: Callable[[bytes], str]) -> str:
    """The text that is summarized. `name` is for messages, and `decode` reads bytes that name no encoding."""
    if format not in FORMATS.values():
        raise UserError(
            f"{name}: the format {format!r} is none of {', '.join(dict.fromkeys(FORMATS.values()))}"
        )
    check_size(len(data), format, name)

    def decoded(encoded: bytes) -> str:
        return decode(encoded).removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")

    if format == "text":
        return compose(decoded(data))
    paragraphs = importlib.import_module(f"{__name__}.{format}").paragraphs(data, name, decoded)
    return compose("\n\n".join(filter(None, (paragraph.strip() for paragraph in paragraphs))))
