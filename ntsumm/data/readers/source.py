"""A corpus as the rest of the program sees it: documents with distinct ids, in splits."""

import contextlib
import reprlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from ntsumm.data.readers.columns import Columns, Fields, document_fields
from ntsumm.data.readers.documents import Document, Row, row_id, row_text, to_document, with_columns
from ntsumm.data.readers.names import SPLITS, split_called
from ntsumm.data.readers.streams import STDIN
from ntsumm.errors import UserError


class Part(NamedTuple):
    """A shard: how to read its rows, and the files that this touches."""

    read_rows: Callable[[Fields], Iterable[Row]]
    files: tuple[Path, ...]
    document_id: str | None = None  # Of a file that is one document.
    is_table: bool = False  # Only a table can have a split column.


# Shards by the split that their paths name. Those that name none are under None.
Parts = Mapping[str | None, Sequence[Part]]


Skip = Callable[[UserError], None] | None


class Source:
    """A row's split is the one in its split column, or else the one that its path names."""

    def __init__(self, name: str, parts: Parts, columns: Columns, skip: Skip = None) -> None:
        self.name, self._columns, self._skip = name, columns, skip
        self.parts = {split: parts[split] for split in (*SPLITS, None) if split in parts}
        self.members = [self]  # The corpora that it is a mixture of.

    @cached_property
    def labelled(self) -> dict[Part, Fields]:
        """The parts with a split column, each with fields that it can be read by."""
        found: dict[Part, Fields] = {}
        for part in (part for parts in self.parts.values() for part in parts if part.is_table):
            for fields in (document_fields(self._columns, summaries) for summaries in (True, False)):
                with contextlib.suppress(UserError, StopIteration):  # Reading will say what is wrong.
                    if "split" in next(with_columns(part.read_rows(fields), fields))[1]:
                        found[part] = fields
                    break
        return found

    @cached_property
    def splits(self) -> tuple[str, ...]:
        """Those that it has, if any. A file with a split column is read through to find them."""
        found = set()
        for named, parts in self.parts.items():
            for part in parts:
                if fields := self.labelled.get(part):
                    rows = with_columns(part.read_rows(fields), fields)
                    found |= {_split_of(row, matched, named, required=True) for row, matched in rows}
                else:
                    found.add(named)
        if None in found and len(found) > 1:
            lacking = next(part for part in self.parts[None] if part not in self.labelled)
            raise UserError(f"{lacking.files[0]}: has no split column, unlike the files beside it")
        return tuple(split for split in SPLITS if split in found)

    def read(self, split: str | None = None, *, summaries: bool = True) -> Iterator[Document]:
        """Streams one split, or everything. With `summaries=False` references are not needed or read."""
        wanted = split and split_called(split)
        # Standard input cannot be read ahead, so a split that it lacks shows at the end.
        piped = any(path is STDIN for path in self.files())
        if split is not None and not (wanted and (piped or wanted in self.splits)):
            next(self._documents(None, summaries, piped))  # A file that cannot be read says why instead.
            has = "" if piped else f"; it has {', '.join(self.splits) or 'none, so leave out --split'}"
            raise UserError(f"{self.name} has no {split} split{has}")
        return self._documents(wanted, summaries, piped)

    @property
    def lone_id(self) -> str | None:
        """Of a source that is one document, and no folder."""
        parts = self.parts.get(None, [])
        return (
            parts[0].document_id
            if len(parts) == 1 and parts[0].files == (Path(self.name).expanduser(),)
            else None
        )

    def files(self, split: str | None = None) -> list[Path]:
        """Every file, or those whose paths name one split."""
        splits = list(self.parts) if split is None else [split]
        return [path for name in splits for part in self.parts[name] for path in part.files]

    def _documents(self, wanted: str | None, summaries: bool, piped: bool) -> Iterator[Document]:
        groups = [
            (named, self._group(named, wanted, summaries))
            for named, parts in self.parts.items()
            if piped or wanted in (None, named) or any(part in self.labelled for part in parts)
        ]
        document = None
        for document in chained(groups):
            yield document
        if document is None and not (
            self._skip and any(part.document_id for part in self.parts.get(None, []))
        ):
            raise UserError(f"{self.name} holds no documents" + (f" in its {wanted} split" if wanted else ""))

    def _rows(self, part: Part, fields: Fields) -> Iterable[Row]:
        if not (self._skip and part.document_id):
            return part.read_rows(fields)
        try:
            return [
                Row(row.place, {**row.values, "article": row_text(row, "article")})
                for row in part.read_rows(fields)
            ]
        except UserError as error:
            self._skip(error)
            return []

    def _group(self, named: str | None, wanted: str | None, summaries: bool) -> Iterator[Document]:
        """A row without an id goes by its position, from 0. The second of an id is `id#2`."""
        fields, seen = document_fields(self._columns, summaries), Counter[str]()
        rows = (
            (part, pair)
            for part in self.parts[named]
            for pair in with_columns(self._rows(part, fields), fields)
        )
        for position, (part, (row, matched)) in enumerate(rows):
            if summaries and "split" in matched and part not in self.labelled:
                raise UserError(f"{row.place}: has a split, unlike the first row; give every row one")
            id_ = _unused(part.document_id or row_id(row, *matched.get("id", [])) or str(position), seen)
            if wanted is None or wanted == _split_of(row, matched, named, required=False):
                yield to_document(row, matched, self._columns, id_)


def mixture(members: Sequence[Source], columns: Columns) -> Source:
    """Several corpora as one. Beside others that have splits, one without is all for training."""
    if len(members) == 1:
        return members[0]
    parts: dict[str | None, list[Part]] = {}
    has_splits = any(member.splits for member in members)
    for member in members:
        for split, own in member.parts.items():
            parts.setdefault("train" if has_splits and not member.splits else split, []).extend(own)
    source = Source(" + ".join(member.name for member in members), parts, columns)
    source.members = list(members)
    return source


def _split_of(row: Row, matched: dict[str, list[str]], named: str | None, required: bool) -> str | None:
    if "split" not in matched and (named or not required):
        return named
    label = row_id(row, *matched.get("split", [])) or ""
    if split := split_called(label) or named:
        return split
    raise UserError(f"{row.place}: the split is {reprlib.repr(label)}; write train, validation or test")


def _unused(id_: str, seen: Counter[str]) -> str:
    seen[id_] += 1
    return id_ if seen[id_] == 1 else _unused(f"{id_}#{seen[id_]}", seen)


def chained(groups: Sequence[tuple[str | None, Iterable[Document]]]) -> Iterator[Document]:
    """Named groups of documents as one stream. An id that an earlier group has becomes `name/id`."""
    seen = Counter[str]()
    for name, documents in groups:
        for document in documents:
            id_ = f"{name}/{document.id}" if document.id in seen else document.id
            yield document._replace(id=_unused(id_, seen)) if len(groups) > 1 else document
