"""A corpus as the rest of the program sees it."""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ntsumm.data.readers.columns import Columns, Fields, document_fields
from ntsumm.data.readers.documents import Document, Row, to_documents
from ntsumm.data.readers.names import SPLITS, split_called
from ntsumm.errors import UserError


class Part(NamedTuple):
    """A shard: how to read its rows, and the files that this touches."""

    read_rows: Callable[[Fields], Iterable[Row]]
    files: tuple[Path, ...]


# Shards by split. Those that belong to none of the three are under None.
Parts = Mapping[str | None, Sequence[Part]]


class Source:
    """Documents in named splits. `splits` is empty for a single file or a folder without any."""

    def __init__(self, name: str, parts: Parts, columns: Columns) -> None:
        self.name = name
        self.splits = tuple(split for split in SPLITS if split in parts)
        self._parts = {split: parts[split] for split in (*SPLITS, None) if split in parts}
        self._columns = columns

    def read(self, split: str | None = None, *, summaries: bool = True) -> Iterator[Document]:
        """Streams one split, or everything. With `summaries=False` references are not needed or read."""
        fields = document_fields(self._columns, summaries)
        if split is None:
            return self._documents(list(self._parts), fields)
        if split_called(split) not in self.splits:
            raise UserError(f"{self.name} has no {split} split; it has {', '.join(self.splits) or 'none'}")
        return self._documents([split_called(split)], fields)

    def files(self, split: str | None = None) -> list[Path]:
        """Every file that reading one of `splits`, or everything, touches."""
        splits = list(self._parts) if split is None else [split]
        return [path for name in splits for part in self._parts[name] for path in part.files]

    def _documents(self, splits: list[str | None], fields: Fields) -> Iterator[Document]:
        document = None
        for split in splits:
            rows = itertools.chain.from_iterable(part.read_rows(fields) for part in self._parts[split])
            for document in to_documents(rows, fields, self._columns):
                yield document
        if document is None:
            where = f" in its {splits[0]} split" if len(splits) == 1 and splits[0] else ""
            raise UserError(f"{self.name} holds no documents{where}")
