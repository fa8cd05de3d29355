"""Summaries that some system wrote, to be scored."""

import os
from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import ID, PREDICTION
from ntsumm.data.readers.documents import Row, row_id, row_text, with_columns
from ntsumm.data.readers.formats import TABLE_READERS
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.streams import numbered_lines
from ntsumm.errors import UserError

_FIELDS = (PREDICTION, ID._replace(remedy="keep only one"))


def read_predictions(path: str | os.PathLike[str]) -> Iterator[tuple[str | None, str]]:
    """Yields (id or None, summary) from a table, or from any other file as one summary a line."""
    file = Path(os.path.expanduser(path))
    if reader := TABLE_READERS.get(extension(file)):
        rows = reader(file, _FIELDS)
    else:
        rows = (Row(f"{file}, line {number}", {"summary": line}) for number, line in numbered_lines(file))
    row = None
    for row, matched in with_columns(rows, _FIELDS):
        yield row_id(row, matched.get("id")), row_text(row, matched["prediction"])
    if row is None:
        raise UserError(f"{file} holds no summaries")
