"""Files as streams of bytes, text or lines, in bounded memory and with one-line errors."""

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from ntsumm.data.readers.encoding import encoding_of
from ntsumm.data.readers.limits import MAX_DOCUMENT_CHARS, MAX_RECORD_SIZE, too_long
from ntsumm.errors import UserError

_BLOCK_BYTES = 1 << 18
_GZIP_START = b"\x1f\x8b\x08"


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    """Opens a file, unpacking gzip. Failures while it is being read become user errors too."""
    try:
        with path.open("rb") as file:
            yield gzip.GzipFile(fileobj=file) if file.peek(3).startswith(_GZIP_START) else file
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UserError(f"{path}: the gzip data is cut short or damaged; fetch the file again") from None
    except OSError as error:
        raise unreadable(path, error) from None


def unreadable(path: Path | str, error: OSError) -> UserError:
    return UserError(f"{path}: cannot be read: {error.strerror or first_line(error)}")


def first_line(error: BaseException) -> str:
    """A library's message, cut down to fit in one of ours."""
    line = str(error).strip().partition("\n")[0][:200]
    return "".join(filter(str.isprintable, line)) or type(error).__name__


def text_blocks(path: Path) -> Iterator[str]:
    """`decode_blocks` of a file."""
    with open_bytes(path) as stream:
        yield from decode_blocks(stream, str(path))


def decode_blocks(stream: io.BufferedIOBase, name: str) -> Iterator[str]:
    """Yields a stream's text in pieces, with `\\n` line ends and no byte-order mark."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    decoder, line = None, 1
    while True:
        block = _read_block(stream)
        # ASCII says nothing about the encoding, so the choice waits for the first block that does.
        if decoder is None and not block.isascii():
            decoder = codecs.getincrementaldecoder(encoding_of(block, name, line))()
        try:
            text = decoder.decode(block, final=not block) if decoder else block.decode("ascii")
        except UnicodeDecodeError as error:
            line += error.object.count(b"\n", 0, error.start)
            raise UserError(f"{name}, line {line}: the encoding changes here; save it all as UTF-8") from None
        text = newlines.decode(text, final=not block)
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise UserError(
                f"{name}, line {line}: holds a NUL byte, like a binary file or UTF-16 with no "
                "byte-order mark; save it as UTF-8 text"
            )
        line += text.count("\n")
        # Files joined with `cat` have a mark at the start of each part.
        yield text.replace("\n\ufeff", "\n").lstrip("\ufeff")
        if not block:
            return


def _read_block(stream: io.BufferedIOBase) -> bytes:
    """Reads on to the end of a character, since a split one would make UTF-8 look invalid."""
    block = bytearray(stream.read(_BLOCK_BYTES))
    while block and block[-1] >= 0x80 and len(block) < MAX_RECORD_SIZE and (more := stream.read(4)):
        block += more
    return bytes(block)


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line, without its end, and its number from 1."""
    number, unfinished = 1, ""
    for block in text_blocks(path):
        *lines, rest = block.split("\n")
        for line in lines:
            yield number, unfinished + line
            number, unfinished = number + 1, ""
        unfinished += rest
        if len(unfinished) > MAX_RECORD_SIZE:
            raise too_long(f"{path}, line {number}")
    if unfinished:
        yield number, unfinished


def whole_text(blocks: Iterable[str], name: str) -> str:
    """Joins the blocks of one document, stopping as soon as it is too long."""
    text = ""
    for block in blocks:
        text += block
        if len(text) > MAX_DOCUMENT_CHARS:
            raise too_long(name)
    return text
