"""The files that commands write."""

import contextlib
import sys
from collections.abc import Callable, Iterator
from json import loads
from pathlib import Path
from typing import IO

from ntsumm.data.readers.source import Source
from ntsumm.errors import UserError
from ntsumm.runs import remote
from ntsumm.storage import staged


def check_output(
    name: str, sources: list[Source | None], kind: str, is_first_line: Callable[[bytes], bool]
) -> None:
    """Only earlier output may be replaced: a slip of the keyboard must not cost the user a corpus."""
    if remote.is_remote(name):
        raise UserError("--output must be a local file")
    output = Path(name)
    if not output.is_file() or output.stat().st_size == 0:
        if output.is_dir():
            raise UserError(f"the output {output} is a folder; give a file")
        return
    if any(output.samefile(path) for source in sources if source for path in source.files()):
        raise UserError(f"the output {output} is also an input; give another file")
    with output.open("rb") as file:
        if not is_first_line(file.readline(1 << 20)):
            raise UserError(
                f"the output {output} already holds something other than {kind}; give another file"
            )


def is_summary(line: bytes) -> bool:
    with contextlib.suppress(ValueError, TypeError):
        return list(loads(line)) == ["id", "summary"]
    return False


@contextlib.contextmanager
def open_output(output: str | None) -> Iterator[IO[str]]:
    if output is None or Path(output).is_char_device() or Path(output).is_fifo():
        with (
            contextlib.nullcontext(sys.stdout)
            if output is None
            else open(output, "w", encoding="utf-8") as file
        ):
            yield file
    else:
        with staged(Path(output).resolve()) as draft, draft.open("w", encoding="utf-8") as file:
            yield file
