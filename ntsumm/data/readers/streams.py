"""Files as streams of bytes, text or lines, in bounded memory and with one-line errors."""

import codecs
import contextlib
import gzip
import io
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

from ntsumm.data.readers.limits import MAX_RECORD_SIZE, too_long
from ntsumm.errors import UserError
from ntsumm.progress import say

# Known by identity, so a file of this name is still a file.
STDIN = Path("stdin")

_BLOCK_BYTES = 1 << 18
_GZIP_START = b"\x1f\x8b\x08"
# The rest of the first line that is not plain ASCII. UTF-16 shows itself by NUL, and ISO 2022 by an escape.
_TELLING_TEXT = re.compile(rb"(?:\0|\x1b\$|([\x80-\xff])).*")
_REMEDY = "save it all as UTF-8, or name its encoding with --encoding"


@contextlib.contextmanager
def open_bytes(path: Path) -> Iterator[io.BufferedIOBase]:
    """Opens a file, unpacking gzip. Failures while it is being read become user errors too."""
    try:
        with io.BufferedReader(cast(Any, sys.stdin.buffer)) if path is STDIN else path.open("rb") as file:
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


@dataclass
class TextFile:
    """Without an `encoding`, the first reading finds it and keeps it."""

    path: Path
    encoding: str | None = None
    data: bytes | None = None  # If it has been read already.

    def blocks(self) -> Iterator[str]:
        """The text in pieces, with `\\n` line ends and no byte-order mark."""
        newlines = io.IncrementalNewlineDecoder(None, translate=True)
        decoder, line, last = None, 1, False
        with open_bytes(self.path) if self.data is None else io.BytesIO(self.data) as stream:
            while not last:
                block = stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES)
                last = len(block) < _BLOCK_BYTES
                self.encoding = self.encoding or self._encoding_of(block, last)
                if decoder is None and self.encoding:
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                try:
                    text = newlines.decode(decoder.decode(block, last) if decoder else block.decode(), last)
                except UnicodeError as error:
                    line += block.count(b"\n", 0, getattr(error, "start", 0))
                    raise UserError(
                        f"{self.path}, line {line}: not {self.encoding} here; {_REMEDY}"
                    ) from None
                if "\0" in text:
                    line += text.count("\n", 0, text.index("\0"))
                    raise UserError(f"{self.path}, line {line}: holds a NUL, like a binary file; {_REMEDY}")
                line += text.count("\n")
                # Files joined with `cat` have a mark at the start of each part.
                yield text.replace("\n\ufeff", "\n").lstrip("\ufeff")

    def _encoding_of(self, block: bytes, last: bool) -> str | None:
        """None for plain ASCII, which leaves the choice to a later block."""
        if not (telling := _TELLING_TEXT.search(block)):
            return None
        if telling[1]:
            with contextlib.suppress(UnicodeDecodeError):
                codecs.utf_8_decode(telling[0], "strict", last or telling.end() < len(block))
                return "utf-8"
        import chardet  # UTF-8 does not wait for it.

        era = chardet.EncodingEra.MODERN_WEB
        found = chardet.detect(block, encoding_era=era, prefer_superset=True, max_bytes=len(block))[
            "encoding"
        ]
        if found is None:
            raise UserError(f"{self.path}: not text in a known encoding; give its --format or --encoding")
        say(f"reading {self.path} as {found}; if that is wrong, give --encoding")
        return found


def numbered_lines(blocks: Iterable[str], path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line, without its end, and its number from 1."""
    number, unfinished = 1, ""
    for block in blocks:
        *lines, rest = block.split("\n")
        for line in lines:
            yield number, unfinished + line
            number, unfinished = number + 1, ""
        unfinished += rest
        if len(unfinished) > MAX_RECORD_SIZE:
            raise too_long(f"{path}, line {number}")
    if unfinished:
        yield number, unfinished
