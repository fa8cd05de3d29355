"""Serialized `tf.Example` records, the payload of See's files and of every TFDS format."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.limits import MAX_RECORD_SIZE
from ntsumm.data.readers.streams import open_bytes
from ntsumm.errors import UserError

_LENGTH_BYTES = 8


def example_rows(payloads: Iterable[bytes], path: Path) -> Iterator[Row]:
    from google.protobuf.message import DecodeError
    from tensorflow_datasets.proto import tf_example_pb2

    for number, payload in enumerate(payloads, 1):
        place = f"{path}, record {number}"
        try:
            features = tf_example_pb2.Example.FromString(payload).features.feature
        except DecodeError:
            raise UserError(f"{place}: not a tf.Example; the file is damaged or of another kind") from None
        values: dict[str, object] = {}
        for name in sorted(features):
            kind = features[name].WhichOneof("kind")
            items = list(getattr(features[name], kind).value) if kind else []
            # The format has only lists, so a lone value is stored as a list of one.
            values[name] = items[0] if len(items) == 1 else items or None
        yield Row(place, values)


def framed_payloads(path: Path, checksum_bytes: int) -> Iterator[bytes]:
    """Yields records stored as length and payload, each followed by `checksum_bytes` that are skipped."""
    with open_bytes(path) as stream:
        number = 0
        while head := stream.read(_LENGTH_BYTES + checksum_bytes):
            number += 1
            length = int.from_bytes(head[:_LENGTH_BYTES], "little")
            if length > MAX_RECORD_SIZE:
                raise UserError(
                    f"{path}, record {number}: its length is given as {length:,} bytes, over the limit; "
                    "the file is damaged or of another kind, or the document is too long"
                )
            body = stream.read(length + checksum_bytes)
            if len(head) + len(body) < _LENGTH_BYTES + length + 2 * checksum_bytes:
                raise UserError(f"{path}, record {number}: the file is cut short; fetch it again")
            yield body[:length]
