"""Summaries that some system wrote, to be scored."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ntsumm.data.readers.columns import ID, PREDICTION
from ntsumm.data.readers.documents import Row, row_id, row_text, with_columns
from ntsumm.data.readers.formats import TABLES, file_part
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.streams import TextFile, numbered_lines
from ntsumm.data.readers.text_files import format_shown_by
from ntsumm.errors import UserError

# A spreadsheet would run such a cell, so it is written with one more apostrophe in front.
FORMULA = re.compile(r"'*[=+\-@]")
_FIELDS = (PREDICTION, ID._replace(remedy="keep only one"))


def read_predictions(
    path: str | os.PathLike[str], encoding: str | None = None
) -> Iterator[tuple[str | None, str]]:
    """Yields (id or None, summary) from a table, or from any other file as one summary a line."""
    file = Path(os.path.expanduser(path))
    form, rows = _rows(file, encoding)

    def unguarded(cell: str) -> str:
        return cell.removeprefix("'") if form in ("csv", "tsv") and FORMULA.match(cell) else cell

    row = None
    for row, matched in with_columns(rows, _FIELDS):
        id_ = row_id(row, *matched.get("id", []))
        yield id_ and unguarded(id_), unguarded(row_text(row, *matched["prediction"]))
    if row is None:
        raise UserError(f"{file} holds no summaries")


def _rows(file: Path, encoding: str | None) -> tuple[str, Iterable[Row]]:
    form = extension(file)
    if form not in TABLES:
        blocks = list(TextFile(file, encoding).blocks())
        if (form := format_shown_by(blocks[0]) or "") != "jsonl":  # JSON is never scored as if it were prose.
            lines = numbered_lines(blocks, file)
            return "txt", (Row(f"{file}, line {number}", {"summary": line}) for number, line in lines)
    return form, file_part(file, encoding, form).read_rows(_FIELDS)
