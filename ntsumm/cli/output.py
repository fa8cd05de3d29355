"""The files that commands write, and what they may replace."""

import contextlib
import csv
import gzip
import io
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, cast

from ntsumm.data import corpus
from ntsumm.data.readers import Source
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.predictions import FORMULA
from ntsumm.data.readers.streams import STDIN
from ntsumm.errors import UserError
from ntsumm.runs import remote
from ntsumm.storage import MANIFESTS, naming_if_full, staged

Rows = Iterable[dict[str, Any]]  # Each has id and summary, and may have sources.
Writer = Callable[[Rows, IO[bytes]], None]

_OWN_FILES = (MANIFESTS, *corpus.FILES, "vocabulary.json", "weights.npz", "metrics.jsonl")


def check_output(
    name: str, sources: list[Source], overwrite: bool, is_ours: Callable[[bytes], bool] | None = None
) -> None:
    """A slip of the keyboard must not cost the user a file. `is_ours` knows one by its first line."""
    if remote.is_remote(name):
        raise UserError("--output must be a local file")
    output = Path(remote.fetch(name))
    if output.is_dir():
        raise UserError(f"the output {output} is a folder; give a file")
    if not output.is_file() or _is_stream(output):
        return
    if any(_is_same(output, path) for source in sources for path in source.files()):
        raise UserError(f"the output {output} is also an input; give another file")
    if any(map(output.resolve().match, _OWN_FILES)) and any(output.resolve().parent.glob(MANIFESTS)):
        raise UserError(f"the output {output} is part of a run or a prepared corpus; give another file")
    with output.open("rb") as file:
        line = file.readline(1 << 20)
    if not (overwrite or (is_ours and (not line or is_ours(line)))):
        raise _taken(output)


def _is_same(output: Path, path: Path) -> bool:
    with contextlib.suppress(OSError):  # Standard input may have no file behind it.
        return os.path.samestat(output.stat(), os.fstat(sys.stdin.fileno()) if path is STDIN else path.stat())
    return False


def _is_stream(path: Path) -> bool:
    return str(path) == "/dev/stdout" or path.is_char_device() or path.is_fifo()


def _taken(output: Path) -> UserError:
    return UserError(f"the output {output} already exists; give another file, or --overwrite to replace it")


@contextlib.contextmanager
def open_output(name: str | None, overwrite: bool) -> Iterator[IO[bytes]]:
    """A file appears only once it is whole. No name means standard output."""
    if name is None:
        yield sys.stdout.buffer
        return
    path = Path(os.path.expanduser(name))
    if _is_stream(path):
        with naming_if_full(path), path.open("ab") as file:
            yield file
        return
    path.resolve().parent.mkdir(parents=True, exist_ok=True)
    try:
        with staged(path.resolve(), overwrite) as draft:
            packed = path.suffix.lower() in (".gz", ".gzip")
            with (
                draft.open("wb") as file,
                gzip.GzipFile("", "wb", fileobj=file) if packed else file as opened,
            ):
                yield cast(IO[bytes], opened)
    except FileExistsError:
        raise _taken(path) from None


def summary_writer(name: str | None, with_sources: bool = False) -> Writer:
    """By the file's extension. Without one, it is JSON Lines."""
    form = extension(Path(name or ""))
    if form not in _WRITERS and not _is_stream(Path(name or "")):
        raise UserError(f"the output {name} must end in .jsonl, .json, .csv, .tsv, .parquet or .txt")
    writer = _WRITERS.get(form, _write_jsonl)
    if with_sources and writer not in (_write_jsonl, _write_json):
        raise UserError(f"--sources needs an output that ends in .jsonl or .json, not {name}")
    return writer


def _utf8(text: str) -> bytes:
    return text.encode(errors="backslashreplace")  # A file's name may hold bytes that are no text.


def _record(row: dict[str, Any]) -> bytes:
    return _utf8(json.dumps(row, ensure_ascii=False))


def _write_jsonl(rows: Rows, file: IO[bytes]) -> None:
    for row in rows:
        file.write(_record(row) + b"\n")
        if file.isatty():
            file.flush()


def _write_json(rows: Rows, file: IO[bytes]) -> None:
    file.write(b"[")
    file.writelines(b"," * bool(number) + b"\n" + _record(row) for number, row in enumerate(rows))
    file.write(b"\n]\n")


def _write_lines(rows: Rows, file: IO[bytes]) -> None:
    file.writelines(_utf8(row["summary"].replace("\n", " ") + "\n") for row in rows)


def _write_table(delimiter: str, rows: Rows, file: IO[bytes]) -> None:
    text = io.TextIOWrapper(file, "utf-8", "backslashreplace", newline="")
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(("id", "summary"))
    writer.writerows(["'" + cell if FORMULA.match(cell) else cell for cell in row.values()] for row in rows)
    text.detach()


def _write_parquet(rows: Rows, file: IO[bytes]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    records = [row | {"id": _utf8(row["id"]).decode()} for row in rows]
    pq.write_table(pa.Table.from_pylist(records), file)


_WRITERS: dict[str, Writer] = {
    **dict.fromkeys(("", "jsonl", "ndjson"), _write_jsonl),
    **dict.fromkeys(("parquet", "pq"), _write_parquet),
    "json": _write_json,
    "csv": partial(_write_table, ","),
    "tsv": partial(_write_table, "\t"),
    "txt": _write_lines,
}
