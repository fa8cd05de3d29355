"""Parquet tables, a few rows at a time and only the wanted columns."""

import contextlib
import gzip
import io
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import Fields, match_columns
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.streams import first_line, open_bytes
from ntsumm.data.readers.tf_example import example_rows
from ntsumm.errors import UserError

_BATCH_ROWS = 256
# Without a buffer size pyarrow loads a whole row group, which may be the whole file.
_BUFFER_BYTES = 1 << 20


@contextlib.contextmanager
def _seekable(path: Path) -> Iterator[io.BufferedIOBase]:
    """A reader goes back and forth between columns, and gzip would start from the beginning each time."""
    with open_bytes(path) as stream:
        if stream.seekable() and not isinstance(stream, gzip.GzipFile):
            yield stream
            return
        with tempfile.TemporaryFile() as unpacked:
            shutil.copyfileobj(stream, unpacked)
            yield unpacked


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with _seekable(path) as stream:
        try:
            table = pq.ParquetFile(stream, buffer_size=_BUFFER_BYTES, pre_buffer=False)
            schema = table.schema_arrow
            # TFDS stores serialized examples in a single column.
            from_tfds = schema.names == ["data"] and pa.types.is_binary(schema.types[0])
            groups = [["data"]] if from_tfds else match_columns(schema.names, fields, str(path)).values()
            wanted = [name for group in groups for name in group]
            batches = table.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False)
            records = (record for batch in batches for record in batch.to_pylist())
            if from_tfds:
                yield from example_rows((record["data"] or b"" for record in records), path)
            else:
                yield from (Row(f"{path}, row {number}", row) for number, row in enumerate(records, 1))
        except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
            raise UserError(f"{path}: not a whole, valid Parquet file ({first_line(error)})") from None
