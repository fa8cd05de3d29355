"""Readers that turn whatever `--data` names into a stream of documents. See docs/formats.md."""

from ntsumm.data.sources.columns import Columns
from ntsumm.data.sources.documents import Document
from ntsumm.data.sources.formats import holds_one_document
from ntsumm.data.sources.limits import MAX_DOCUMENT_CHARS
from ntsumm.data.sources.opening import open_source
from ntsumm.data.sources.plain_text import read_text
from ntsumm.data.sources.predictions import read_predictions
from ntsumm.data.sources.source import Source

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
