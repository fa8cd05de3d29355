"""A text file, or standard input, that holds one article."""

import io
from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Document, Row, row_text
from ntsumm.data.readers.names import stem
from ntsumm.data.readers.streams import decode_blocks, text_blocks, whole_text
from ntsumm.errors import UserError


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    if any(field.role == "summary" for field in fields):
        raise UserError(f"{path}: a .txt file is one article with no summary, so it can only be summarized")
    yield Row(str(path), {"id": stem(path), "article": whole_text(text_blocks(path), str(path))})


def read_text(data: bytes, name: str) -> Document:
    """Reads one article from raw bytes. `name` is its id, and stands for it in errors."""
    text = whole_text(decode_blocks(io.BytesIO(data), name), name)
    return Document(name, row_text(Row(name, {"article": text}), "article"), ())
