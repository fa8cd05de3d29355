"""JSON and JSON Lines. The text tells which, since either is often saved under the other's extension."""

import itertools
import json
import re
import reprlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ntsumm.data.readers.columns import Fields, holds_fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.limits import MAX_RECORD_SIZE, too_long
from ntsumm.data.readers.streams import TextFile, first_line, numbered_lines
from ntsumm.errors import UserError

# Python writes NaN for a missing value, and half an emoji as an escape. ijson reads neither.
_NOT_A_NUMBER = re.compile(r'":(?<!\\":)\s*(?:NaN|-?Infinity)(?=\s*[,}])')
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


def read_rows(file: TextFile, fields: Fields) -> Iterator[Row]:
    blocks = file.blocks()
    opening = next((block for block in blocks if block.strip()), "")
    if not opening:
        raise UserError(f"{file.path}: the file is empty")
    blocks, start = itertools.chain([opening], blocks), opening.lstrip()
    if start.startswith("["):
        yield from _parsed_rows(blocks, file.path, record_depth=1)
        return
    by_line = re.match(r"\{.*(\}\s*?\n|\Z)", start)
    rows = _line_rows(blocks, file.path) if by_line else _parsed_rows(blocks, file.path, record_depth=0)
    first = list(itertools.islice(rows, 2))
    yield from _unwrap(first[0], fields, file.path) if len(first) == 1 else itertools.chain(first, rows)


class _Record(dict[str, object]):
    """Refuses a repeated key, one of whose values would be lost."""

    def __init__(self, pairs: Iterable[tuple[str, object]] = ()) -> None:
        for key, value in pairs:
            self[key] = value

    def __setitem__(self, key: str, value: object) -> None:
        if self.setdefault(key, value) is not value and self[key] != value:
            raise ValueError(f"the key {key!r} appears twice, with different values")


def _line_rows(blocks: Iterable[str], path: Path) -> Iterator[Row]:
    decode = json.JSONDecoder(object_pairs_hook=_Record).decode
    for number, line in numbered_lines(blocks, path):
        if line.strip():
            try:
                value = decode(line)
            except (ValueError, RecursionError) as error:
                cause = first_line(error).replace("line 1 column", "column")
                raise UserError(f"{path}, line {number}: broken JSON: {cause}") from None
            yield _row(f"{path}, line {number}", value)


def _parsed_rows(blocks: Iterable[str], path: Path, record_depth: int) -> Iterator[Row]:
    """By ijson's events, since its `items` needs memory for the square of a text's depth."""
    import ijson

    events, record = ijson.sendable_list(), ijson.ObjectBuilder(_Record)
    parser = ijson.basic_parse_coro(events, multiple_values=record_depth == 0)
    line, number, depth, size = 1, 1, 0, 0
    for piece in itertools.chain(_mended_lines(blocks), [b""]):
        if (size := size + len(piece)) > MAX_RECORD_SIZE:
            raise UserError(f"{too_long(f'{path}, line {line}')}, or save a whole corpus as JSON Lines")
        failure = None
        try:
            parser.send(piece) if piece else parser.close()
        except (ijson.JSONError, ValueError) as error:
            failure = error  # Told after the records before it.
        for event, value in events:
            before, depth = depth, depth + _DEPTH_CHANGE.get(event, 0)
            if min(before, depth) < record_depth:
                continue
            try:
                record.event(event, value)
            except ValueError as error:
                failure = error
                break
            if depth == record_depth:
                yield _row(f"{path}, line {line}, record {number}", record.value)
                record, number, size = ijson.ObjectBuilder(_Record), number + 1, 0
        if failure:
            raise UserError(f"{path}, line {line}, record {number}: broken JSON: {first_line(failure)}")
        events.clear()
        line += piece.endswith(b"\n")


def _mended_lines(blocks: Iterable[str]) -> Iterator[bytes]:
    """Lines, so that errors can name one, or parts of a long line."""
    waiting = ""
    for block in itertools.chain(blocks, [None]):
        text = waiting + (block or "")
        # Nothing that is mended holds a brace, so it is safe to cut after one.
        end = len(text) if block is None or len(text) > MAX_RECORD_SIZE else text.rfind("}") + 1
        text, waiting = _NOT_A_NUMBER.sub('":null', text[:end]), text[end:]
        text = _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)
        yield from text.encode().splitlines(keepends=True)


def _row(place: str, value: object) -> Row:
    if not isinstance(value, dict):
        raise UserError(f"{place}: expected an object with named fields, found {reprlib.repr(value)}")
    return Row(place, value)


def _unwrap(whole: Row, fields: Fields, path: Path) -> list[Row]:
    """The rows of a file that is a single object: a table in one of the usual shapes, or just one record."""
    records = _table_in(whole, fields)
    if records is None:
        return [whole]
    return [_row(f"{path}, record {number}", record) for number, record in enumerate(records, 1)]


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
