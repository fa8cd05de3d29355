"""TFRecord files, which TFDS itself reads only with TensorFlow."""

from collections.abc import Iterator
from pathlib import Path

import google_crc32c

from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.tf_example import example_rows, framed_payloads


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    return example_rows(framed_payloads(path, _masked_crc), path)


def _masked_crc(data: bytes) -> bytes:
    crc = google_crc32c.value(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32).to_bytes(4, "little")
