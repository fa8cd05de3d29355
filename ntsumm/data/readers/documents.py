"""From the rows of any format to clean documents, so that all formats agree."""

import math
import re
import reprlib
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

from ntsumm.data.readers.columns import Columns, Fields, lists_are_alternatives, match_columns
from ntsumm.data.readers.limits import MAX_DOCUMENT_CHARS, too_long
from ntsumm.errors import UserError

_SENTENCE_TAG = re.compile(r"</?[st]>")


class Document(NamedTuple):
    """An article and its alternative reference summaries, each with one marked sentence a line."""

    id: str
    article: str
    references: tuple[str, ...]


class Row(NamedTuple):
    """What a reader yields: where a record is (`news.csv, line 7`) and its values by column name."""

    place: str
    values: Mapping[str, object]


def with_columns(rows: Iterable[Row], fields: Fields) -> Iterator[tuple[Row, dict[str, list[str]]]]:
    """Pairs each row with its columns for each role, matching anew only when the names change."""
    names, matched = None, {}
    for row in rows:
        if tuple(row.values) != names:
            names = tuple(row.values)
            matched = match_columns(names, fields, row.place)
        yield row, matched


def to_document(row: Row, matched: dict[str, list[str]], columns: Columns, id_: str) -> Document:
    references = (
        reference
        for column in matched.get("summary", [])
        for reference in _references(row, column, lists_are_alternatives(column, columns.summary))
    )
    return Document(id_, row_text(row, *matched["article"]), tuple(references))


def row_id(row: Row, column: str | None = None) -> str | None:
    value = None if column is None else row.values[column]
    if _is_null(value):
        return None
    if isinstance(value, list | dict):
        raise UserError(f"{row.place}: the id in {column!r} is {reprlib.repr(value)}, not text or a number")
    # One null makes pandas store a whole column of integers as floats.
    if isinstance(value, float | Decimal) and float(value).is_integer():
        value = int(value)
    return _text(value if isinstance(value, bytes) else str(value), row.place, str(column)) or None


def row_text(row: Row, column: str) -> str:
    return _text(row.values[column], row.place, column)


def _references(row: Row, column: str, alternatives: bool) -> tuple[str, ...]:
    value = row.values[column]
    # Lists within a list can only be references that are each cut into sentences.
    if isinstance(value, list) and (alternatives or any(isinstance(item, list) for item in value)):
        choices = value
    else:
        choices = [value]
    texts = (_tidy_lines(_text(choice, row.place, column).split("\n")) for choice in choices)
    return tuple(filter(None, texts))


def _text(value: object, place: str, column: str) -> str:
    if isinstance(value, list):
        value = _tidy_lines(_text(sentence, place, column) for sentence in value)
    elif isinstance(value, bytes):
        try:
            value = value.decode()
        except UnicodeDecodeError:
            raise UserError(f"{place}: {column!r} holds bytes that are not UTF-8 text") from None
    elif _is_null(value):
        return ""
    if not isinstance(value, str):
        raise UserError(f"{place}: {column!r} holds {reprlib.repr(value)}, not text or a list of texts")
    if len(value) > MAX_DOCUMENT_CHARS:
        raise too_long(place)
    return _clean(value)


def _clean(text: str) -> str:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _without_surrogates(text)).lstrip("\ufeff")
        text = text.replace("\u00a0", " ").replace("\u202f", " ")  # no-break spaces
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = "\n".join(map(str.rstrip, text.replace("\0", "").split("\n"))).strip()
    # Tags count only when they open the text: `<s>` inside a sentence is a word like any other.
    if text.startswith(("<s>", "<t>")):
        return _tidy_lines(_SENTENCE_TAG.split(text))
    return text


def _without_surrogates(text: str) -> str:
    """Escapes can leave an emoji in halves, which could never be written out. A lone half becomes U+FFFD."""
    return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")


def _tidy_lines(lines: Iterable[str]) -> str:
    return "\n".join(filter(None, map(str.strip, lines)))


def _is_null(value: object) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))
