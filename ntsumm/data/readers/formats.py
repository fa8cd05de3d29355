"""Which reader a file goes to."""

import functools
from collections.abc import Callable, Iterator
from pathlib import Path

from ntsumm.data.readers import (
    aligned,
    array_records,
    delimited,
    json_records,
    parquet,
    plain_text,
    see_bin,
    story,
    tfrecord,
)
from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.source import Part
from ntsumm.errors import UserError

Reader = Callable[[Path, Fields], Iterator[Row]]

TABLE_READERS: dict[str, Reader] = {
    "parquet": parquet.read_rows,
    "pq": parquet.read_rows,
    "jsonl": json_records.read_rows,
    "ndjson": json_records.read_rows,
    "json": json_records.read_rows,
    "csv": delimited.read_rows,
    "tsv": delimited.read_rows,
    "bin": see_bin.read_rows,
    "tfrecord": tfrecord.read_rows,
    "tfrecords": tfrecord.read_rows,
    "array_record": array_records.read_rows,
}
_ONE_DOCUMENT_READERS: dict[str, Reader] = {"story": story.read_rows, "txt": plain_text.read_rows}


def holds_one_document(path: Path) -> bool:
    return extension(path) in _ONE_DOCUMENT_READERS and not aligned.is_source_side(path)


def file_part(path: Path) -> Part:
    if aligned.is_source_side(path):
        return Part(functools.partial(aligned.read_rows, path), (path, *aligned.target_files(path)))
    reader = TABLE_READERS.get(extension(path)) or _ONE_DOCUMENT_READERS.get(extension(path))
    if reader is None:
        raise UserError(
            f"{path}: not a known kind of file; use .parquet, .jsonl, .json, .csv, .tsv, .story, .txt, "
            ".bin, .tfrecord or the .src side of parallel text, and unpack archives first"
        )
    return Part(functools.partial(reader, path), (path,))
