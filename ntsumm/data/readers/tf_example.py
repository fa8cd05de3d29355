"""Serialized `tf.Example` records, the payload of See's files and of every TFDS format."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from google.protobuf import descriptor_pb2, message, message_factory

from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.limits import MAX_RECORD_SIZE
from ntsumm.data.readers.streams import open_bytes
from ntsumm.errors import UserError

# The types of each message's fields, from TensorFlow's example.proto. All are read as lists, f1 to f3.
_MESSAGES = {"Example": "Map", "Map": "Entry", "Entry": "string Feature", "Feature": "Bytes Floats Ints"}
_MESSAGES |= {"Bytes": "bytes", "Floats": "float", "Ints": "int64"}


def example_rows(payloads: Iterable[bytes], path: Path) -> Iterator[Row]:
    schema = descriptor_pb2.FileDescriptorProto(name="example.proto", syntax="proto3")
    for name, kinds in _MESSAGES.items():
        fields = schema.message_type.add(name=name).field
        for n, kind in enumerate(kinds.split(), 1):
            typed = {"type_name": kind} if kind in _MESSAGES else {"type": f"TYPE_{kind.upper()}"}
            fields.add(name=f"f{n}", number=n, label="LABEL_REPEATED", **typed)
    parse = message_factory.GetMessages([schema])["Example"].FromString
    for number, payload in enumerate(payloads, 1):
        place, values = f"{path}, record {number}", dict[str, object]()
        try:
            entries = [entry for features in parse(payload).f1 for entry in features.f1]
        except message.DecodeError:
            raise UserError(f"{place}: not a tf.Example; the file is damaged or of another kind") from None
        for entry in entries:
            items = [item for one in entry.f2 for kind in (*one.f1, *one.f2, *one.f3) for item in kind.f1]
            values["".join(entry.f1)] = items[0] if len(items) == 1 else items or None
        yield Row(place, dict(sorted(values.items())))


def framed_payloads(path: Path, checksum: Callable[[bytes], bytes] = lambda _: b"") -> Iterator[bytes]:
    """Yields records stored as a length of eight bytes and a payload, each followed by its checksum."""
    with open_bytes(path) as stream:
        extra, numbers = len(checksum(b"")), itertools.count(1)
        while head := stream.read(8 + extra):
            place, length = f"{path}, record {next(numbers)}", int.from_bytes(head[:8], "little")
            if length > MAX_RECORD_SIZE:
                raise UserError(f"{place}: its length of {length:,} bytes is over the limit, or is damaged")
            payload, stored = stream.read(length), stream.read(extra)
            if len(head) + len(payload) + len(stored) < 8 + length + 2 * extra:
                raise UserError(f"{place}: the file is cut short; fetch it again")
            if (head[8:], stored) != (checksum(head[:8]), checksum(payload)):
                raise UserError(f"{place}: the file is damaged (wrong checksum); fetch it again")
            yield payload
