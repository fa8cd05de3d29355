"""ArrayRecord files, TFDS's format for random access."""

from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.streams import first_line
from ntsumm.data.readers.tf_example import example_rows
from ntsumm.errors import UserError


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    return example_rows(_payloads(path), path)


def _payloads(path: Path) -> Iterator[bytes]:
    try:
        from array_record.python.array_record_module import ArrayRecordReader

        reader = ArrayRecordReader(str(path))
        yield from (reader.read() for _ in range(reader.num_records()))
        reader.close()  # a file that failed to open says so only here
    except ImportError:
        raise UserError(f"{path}: reading it needs the array_record package, on Python 3.14") from None
    except RuntimeError as error:
        raise UserError(f"{path}: not a whole, valid ArrayRecord file ({first_line(error)})") from None
