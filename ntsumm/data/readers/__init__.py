"""Readers that turn whatever `--data` names into a stream of documents. See docs/formats.md."""

from ntsumm.data.readers.columns import Columns
from ntsumm.data.readers.documents import Document
from ntsumm.data.readers.formats import holds_one_document
from ntsumm.data.readers.limits import MAX_DOCUMENT_CHARS
from ntsumm.data.readers.locate import open_source
from ntsumm.data.readers.plain_text import read_text
from ntsumm.data.readers.predictions import read_predictions
from ntsumm.data.readers.source import Source

__all__ = [
    "MAX_DOCUMENT_CHARS",
    "Columns",
    "Document",
    "Source",
    "holds_one_document",
    "open_source",
    "read_predictions",
    "read_text",
]
