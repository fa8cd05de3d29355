"""The `.bin` files of See et al. (2017): examples that each follow their length."""

from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.tf_example import example_rows, framed_payloads


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    return example_rows(framed_payloads(path), path)
