"""Which reader a file goes to."""

from functools import partial
from pathlib import Path

from ntsumm.data.readers import array_records, delimited, json_records, parquet, see_bin, text_files, tfrecord
from ntsumm.data.readers.names import extension, stem
from ntsumm.data.readers.source import Part
from ntsumm.data.readers.streams import STDIN, TextFile
from ntsumm.errors import UserError
from ntsumm.text.documents import FORMATS

_BINARY_TABLES = {
    **dict.fromkeys(("parquet", "pq"), parquet.read_rows),
    **dict.fromkeys(("tfrecord", "tfrecords"), tfrecord.read_rows),
    "bin": see_bin.read_rows,
    "array_record": array_records.read_rows,
}
_TEXT_TABLES = {
    **dict.fromkeys(("jsonl", "ndjson", "json"), json_records.read_rows),
    **dict.fromkeys(("csv", "tsv"), delimited.read_rows),
}
TABLES = (*_TEXT_TABLES, *_BINARY_TABLES)


def file_part(path: Path, encoding: str | None = None, form: str | None = None) -> Part:
    """`form` stands in for the extension."""
    try:
        "".encode(encoding or "utf-8")
    except LookupError:
        raise UserError(
            f"unknown encoding {encoding!r}; give a name such as utf-8, cp1252 or shift_jis"
        ) from None
    file, name = TextFile(path, encoding), form.lower().lstrip(".") if form else extension(path)
    if name == "src" or (not form and text_files.is_source_side(path)):
        targets = text_files.target_files(path)
        target = TextFile(targets[0], encoding) if targets else None
        return Part(partial(text_files.parallel_rows, file, target), (path, *targets))
    if name in _BINARY_TABLES:
        return Part(partial(_BINARY_TABLES[name], path), (path,), is_table=True)
    if name in _TEXT_TABLES:
        return Part(partial(_TEXT_TABLES[name], file), (path,), is_table=True)
    if name == "story":
        return Part(partial(text_files.story_rows, file), (path,), stem(path))
    if f".{name}" in FORMATS or (path is STDIN and not form):
        return Part(partial(text_files.article_rows, file, FORMATS.get(f".{name}")), (path,), stem(path))
    known = "txt, md, html, pdf, docx, eml, "
    known += "parquet, jsonl, json, csv, tsv, story, bin, tfrecord, array_record or src"
    if form:
        raise UserError(f"unknown format {form!r}; give {known}")
    raise UserError(f"{path}: not a known kind of file; end its name in {known}, and unpack archives first")
