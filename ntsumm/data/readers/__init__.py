"""Readers that turn whatever `--data` names into a stream of documents. See docs/formats.md."""

from ntsumm.data.readers.columns import Columns
from ntsumm.data.readers.documents import Document
from ntsumm.data.readers.locate import open_source, open_stdin
from ntsumm.data.readers.predictions import read_predictions
from ntsumm.data.readers.source import Source

__all__ = ["Columns", "Document", "Source", "open_source", "open_stdin", "read_predictions"]
