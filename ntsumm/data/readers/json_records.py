"""JSON and JSON Lines. One parser reads both, since either is often saved under the other's extension."""

import json
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ntsumm.data.readers.columns import Fields, holds_fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.limits import MAX_RECORD_SIZE, too_long
from ntsumm.data.readers.streams import first_line, text_blocks
from ntsumm.errors import UserError

_SPACE = re.compile(r"\s*")


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    cursor = _Cursor(path)
    if not cursor.peek():
        raise UserError(f"{path}: the file is empty")
    first = True
    while cursor.peek():
        if cursor.skip("["):
            yield from _array_rows(cursor)
        else:
            row = _row(*cursor.value())
            yield from _unwrap(row, fields) if first and not cursor.peek() else [row]
        first = False


class _Cursor:
    """A position in a JSON text of any size, of which about one value is in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._blocks = text_blocks(path)
        self._decoder = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
        self._text, self._index, self._line = "", 0, 1

    @property
    def place(self) -> str:
        return f"{self._path}, line {self._line}"

    def peek(self) -> str:
        """The next character that is not a space, or "" at the end."""
        while True:
            space = _SPACE.match(self._text, self._index)
            self._advance(space.end() if space else self._index)
            if self._index < len(self._text) or not self._read_more():
                return self._text[self._index : self._index + 1]

    def skip(self, character: str) -> bool:
        found = self.peek() == character
        self._index += found
        return found

    def value(self) -> tuple[str, object]:
        """The next value, after the place where it starts."""
        self.peek()
        place = self.place
        while True:
            try:
                value, end = self._decoder.raw_decode(self._text, self._index)
            except json.JSONDecodeError as error:
                # No token spans lines, so more text can mend only an error on the last line.
                if "\n" in self._text[error.pos :] or not self._read_more():
                    raise self._broken(error) from None
            except (ValueError, RecursionError) as error:
                raise UserError(f"{place}: unusable JSON: {first_line(error)}") from None
            else:
                self._advance(end)
                return place, value

    def _broken(self, error: json.JSONDecodeError) -> UserError:
        line = self._line + self._text.count("\n", self._index, error.pos)
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        near = self._text[max(self._index, error.pos - 20) : error.pos + 20]
        where = f" on line {line}" if line != self._line else ""
        return UserError(f"{self.place}: broken JSON: {cause}{where}, near {near!r}")

    def _advance(self, index: int) -> None:
        self._line += self._text.count("\n", self._index, index)
        self._index = index

    def _read_more(self) -> bool:
        """Doubles the unread text, so that parsing a long value again and again stays linear."""
        text = self._text[self._index :]
        unread = len(text)
        if unread > MAX_RECORD_SIZE:
            raise UserError(f"{too_long(self.place)}, or save it as JSON Lines if it is a whole corpus")
        for block in self._blocks:
            text += block
            if len(text) > min(2 * unread, MAX_RECORD_SIZE):
                break
        if len(text) > unread:
            self._text, self._index = text, 0
        return len(text) > unread


def _without_repeated_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    record: dict[str, object] = {}
    for key, value in pairs:
        if record.setdefault(key, value) is not value and record[key] != value:
            raise ValueError(f"the key {key!r} appears twice, with different values")
    return record


def _array_rows(cursor: _Cursor) -> Iterator[Row]:
    number = 0
    while not cursor.skip("]"):
        number += 1
        place, value = cursor.value()
        # A whole array is often on one line.
        yield _row(f"{place}, record {number}", value)
        if not cursor.skip(",") and cursor.peek() != "]":
            raise UserError(f"{cursor.place}: broken JSON: no ',' or ']' after record {number}")


def _row(place: str, value: object) -> Row:
    if not isinstance(value, dict):
        raise UserError(f"{place}: expected an object with named fields, found {reprlib.repr(value)}")
    return Row(place, value)


def _unwrap(whole: Row, fields: Fields) -> list[Row]:
    """The rows of a file that is a single object: a table in one of the usual shapes, or just one record."""
    records = _table_in(whole, fields)
    if records is None:
        return [whole]
    return [_row(f"{whole.place}, record {number}", record) for number, record in enumerate(records, 1)]


def _table_in(whole: Row, fields: Fields) -> list[Any] | None:
    keys = list(whole.values)
    values: list[Any] = list(whole.values.values())
    all_objects = bool(values) and all(isinstance(value, dict) for value in values)
    tables = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    if not holds_fields(keys, fields):
        if len(tables) == 1:  # {"data": [record, ...]}
            return tables[0]
        if all_objects and holds_fields(list(values[0]), fields):  # {id: record, ...}
            return [{"id": key} | record for key, record in zip(keys, values, strict=True)]
        return None
    if all_objects:  # pandas' default, {column: {index: value, ...}, ...}
        rows = dict.fromkeys(row for column in values for row in column)
        return [{key: column.get(row) for key, column in zip(keys, values, strict=True)} for row in rows]
    if all(isinstance(value, list) and len(value) == len(values[0]) > 1 for value in values):
        doubt = "these lists could be columns of documents or the sentences of one"
    elif any(holds_fields(list(table[0]), fields) for table in tables):
        # {"source": "Reuters", "data": [record, ...]}
        doubt = "both this object and those in its list could be the documents"
    else:
        return None
    raise UserError(f"{whole.place}: {doubt}; write an array with one object for each document")
