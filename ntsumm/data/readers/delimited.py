"""CSV and TSV, as spreadsheets and scripts save them."""

import ast
import csv
import importlib.util
import itertools
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ntsumm.data.readers.columns import Fields, holds_fields, match_columns
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.limits import MAX_DOCUMENT_CHARS, too_long
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.streams import TextFile, numbered_lines
from ntsumm.errors import UserError

_HEADER_SEARCH_LINES = 100
_SNIFFED_CHARS = 4096
_MAX_NAME_CHARS = 100
# A cell such as `"No," she said`, which no writer that quotes its cells can produce.
_OPENS_WITH_QUOTATION = re.compile(r'"(?:[^"]++|"")*+" *+[^ ]')
_LITERAL = r"""'(?:[^'\\]++|\\.)*+'|"(?:[^"\\]++|\\.)*+\""""
_LIST = re.compile(rf"\[(?:(?:{_LITERAL}),?\s*+)*+\]")

Lines = Iterator[tuple[int, str]]


def _own_parser() -> Any:
    """`csv.field_size_limit` holds for the whole process, but a second instance of the module has its own."""
    spec = importlib.util.find_spec(csv.reader.__module__)
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(MAX_DOCUMENT_CHARS)
    return module


_CSV = _own_parser()


def read_rows(file: TextFile, fields: Fields) -> Iterator[Row]:
    path, lines = file.path, numbered_lines(file.blocks(), file.path)
    header_place, titles, delimiter = _find_header(lines, fields, path)
    header = _names(titles)
    wanted = match_columns(header, fields, header_place).values()
    indices = {name: header.index(name) for name in itertools.chain(*wanted)}
    width = len(header)
    for number, line in lines:
        place = f"{path}, line {number}"
        cells = _record(line, lines, delimiter, width, place)
        # In a table of one column, `""` is how an empty value differs from a blank row.
        blank = not any(map(str.strip, cells)) and (width > 1 or '"' not in line)
        repeated_header = width > 1 and _names(cells) == header
        if blank or repeated_header:
            continue
        # Past the last name there may be row numbers, but text there has slipped out of its cell.
        unnamed = "".join(cells[width:]).strip()
        if len(cells) < width or (unnamed and not (unnamed.isdigit() and len(cells) <= len(titles))):
            count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
            raise UserError(
                f"{place}: {count} where the header has {width}; give every row all its cells, "
                f"and put text that holds {delimiter!r} or a line break in double quotes"
            )
        yield Row(place, {name: _list_or_text(cells[index]) for name, index in indices.items()})


def _find_header(lines: Lines, fields: Fields, path: Path) -> tuple[str, list[str], str]:
    """The place, cells and delimiter of the first row that holds the wanted columns.

    Failing that it is the likeliest row, for the caller to say which column it lacks.
    """
    seen: list[tuple[str, list[str], str]] = []
    filled = ((number, line) for number, line in lines if line.strip())
    for number, line in itertools.islice(filled, _HEADER_SEARCH_LINES):
        try:
            delimiter = csv.Sniffer().sniff(line[:_SNIFFED_CHARS], ",;\t|").delimiter
        except csv.Error:  # a single column
            delimiter = "\t" if extension(path) == "tsv" else ","
        reader = _CSV.reader([line[:MAX_DOCUMENT_CHARS]], delimiter=delimiter, skipinitialspace=True)
        cells = [cell.strip() for cell in next(reader)]
        # Under a row as wide, `7,story,It was a dark night…` is data, though `story` is a usual name.
        holds_prose = any(len(cell) > _MAX_NAME_CHARS for cell in cells)
        if holds_prose and any(len(_names(above)) >= len(_names(cells)) for _, above, _ in seen):
            continue
        seen.append((f"{path}, line {number}", cells, delimiter))
        if holds_fields(cells, fields):
            return seen[-1]
    if not seen:
        raise UserError(f"{path}: the file is empty")
    return max(seen, key=lambda row: sum(holds_fields(row[1], (field,)) for field in fields))


def _names(cells: list[str]) -> list[str]:
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    return names


def _record(line: str, following: Lines, delimiter: str, width: int, place: str) -> list[str]:
    """The cells of the record that starts at `line`; a quoted line break takes more of `following`."""
    if delimiter == "\t":
        # Many TSV files are joined with tabs and quote nothing.
        cells = line.split("\t")
        if len(cells) == width and any(map(_OPENS_WITH_QUOTATION.match, cells)):
            return cells
    texts = (text + "\n" for text in itertools.chain([line], (text for _, text in following)))
    try:
        return next(_CSV.reader(texts, delimiter=delimiter, skipinitialspace=True, strict=True))
    except _CSV.Error as error:
        if "field limit" in str(error):
            raise UserError(f"{too_long(place)}, or close its quote") from None
        raise UserError(
            f'{place}: a quote in this row is not closed, or not doubled ("") inside a quoted cell'
        ) from None


def _list_or_text(cell: str) -> str | list[str]:
    """Reads back a list of texts that pandas wrote into a cell: `['A.', 'B.']`, or NumPy's `['A.' 'B.']`."""
    if not _LIST.fullmatch(cell):
        return cell
    try:
        with warnings.catch_warnings(action="ignore"):  # about stray backslashes
            return list(map(ast.literal_eval, re.findall(_LITERAL, cell)))
    except (ValueError, SyntaxError):
        return cell
