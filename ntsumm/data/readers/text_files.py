"""Text with no named columns: one document, a CNN/DailyMail story, and OpenNMT's parallel text."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ntsumm.data.readers.columns import ARTICLE, Fields, holds_fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.limits import MAX_DOCUMENT_CHARS, too_long
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.streams import STDIN, TextFile, numbered_lines, open_bytes
from ntsumm.errors import UserError
from ntsumm.text.documents import document_text
from ntsumm.text.documents.limits import MAX_BYTES, check_size

_HIGHLIGHT_MARK = re.compile(r"^[^\S\n]*@highlight\b", re.MULTILINE)
_OPENINGS = re.compile(
    r"""(?P<jsonl>\s*+(\[\s*+)?\{\s*+"[^"\n]*+"\s*+:)
    | (?P<html>(?i:\s*+(<\?xml[^>]*+>\s*+)?<(!doctype\ html|!--|html|head|body|div|p|h1|article)\b))
    | (?P<eml>(?=(.+\n)*?From:\ .*@)([\w-]++:.*+\n([\ \t].*+\n)*+){3})""",
    re.VERBOSE,
)
_BINARY_STARTS = ((b"%PDF-", "pdf"), (b"PK\x03\x04", "docx"))
_HEADER = re.compile(r'\s*([\w"]*([,;\t|][\w"][\w" .-]{0,40})+)\n')
_SOURCE_WORD = re.compile(r"(?<![a-z])(src|source)(?![a-z])", re.IGNORECASE)
_TARGET_WORDS = {"src": "tgt", "source": "target"}
_EXTENSIONS = {"", "txt", "src", "source", "tok", "tokenized", "truncated", "cleaned"}


def article_rows(file: TextFile, form: str | None, fields: Fields) -> Iterator[Row]:
    """Text of no named `form` must not be another in disguise, or its markup would be summarized."""
    path = file.path
    if any(field.role == "summary" for field in fields):
        raise UserError(f"{path}: the file is one article with no summary, so it can only be summarized")
    with open_bytes(path) as stream:
        check_size(0 if path is STDIN else path.stat().st_size, form or "text", str(path))
        data = stream.read(MAX_BYTES[form or "text"] + 1)
    if form in (None, "text") and len(data) > MAX_BYTES["text"]:
        raise too_long(str(path))
    found = None if form else next((name for start, name in _BINARY_STARTS if data.startswith(start)), None)
    text = (
        ""
        if found
        else document_text(data, form or "text", str(path), lambda data: _whole(replace(file, data=data)))
    )
    if not form and (found := found or format_shown_by(text)):
        raise UserError(
            f"{path} looks like {found.upper()}; give --format {found}, or --format txt for one article"
        )
    yield Row(str(path), {"article": text})


def format_shown_by(opening: str) -> str | None:
    if (header := _HEADER.match(opening)) and holds_fields(re.split('[,;\t|"]', header[1]), (ARTICLE,)):
        return "csv"
    if shown := _OPENINGS.match(opening[:8192]):
        return shown.lastgroup
    return "story" if _HIGHLIGHT_MARK.search(opening) else None


def story_rows(file: TextFile, fields: Fields) -> Iterator[Row]:
    article, *highlights = _HIGHLIGHT_MARK.split(_whole(file))
    sentences = [" ".join(highlight.split()) for highlight in highlights]
    yield Row(str(file.path), {"article": article, "highlights": sentences})


def _whole(file: TextFile) -> str:
    text = ""
    for block in file.blocks():
        text += block
        if file.data is None and len(text) > MAX_DOCUMENT_CHARS:
            raise too_long(str(file.path))
    return text


def is_source_side(path: Path) -> bool:
    """True of `val.txt.src` and `src-val.txt`. A `source.txt` is an article unless it has a target."""
    if extension(path) not in _EXTENSIONS or not (word := _last_source_word(path.name)):
        return False
    return word[0].lower() == "src" or extension(path) != "txt" or bool(target_files(path))


def target_files(source: Path) -> list[Path]:
    """The summaries beside `source`. Where both exist, the one with sentence tags comes first."""
    word = _last_source_word(source.name)
    if word is None:
        return []
    target_word = _TARGET_WORDS[word[0].lower()]
    if not word[0].islower():
        target_word = target_word.upper() if word[0].isupper() else target_word.title()
    name = (source.name[: word.start()] + target_word + source.name[word.end() :]).removesuffix(".gz")
    candidates = (source.with_name(name + ending) for ending in (".tagged", ".tagged.gz", "", ".gz"))
    return [path for path in candidates if path.is_file()]


def _last_source_word(name: str) -> re.Match[str] | None:
    return next(reversed(list(_SOURCE_WORD.finditer(name))), None)


def parallel_rows(source: TextFile, target: TextFile | None, fields: Fields) -> Iterator[Row]:
    """One article a line in one file, and its summary on that line of the other."""
    path = source.path
    articles = numbered_lines(source.blocks(), path)
    if not any(field.role == "summary" for field in fields):
        yield from (Row(f"{path}, line {number}", {"source": line}) for number, line in articles)
        return
    if target is None:
        raise UserError(f"{path}: no summaries beside it; give their file the same name with tgt for src")
    for article, summary in itertools.zip_longest(articles, numbered_lines(target.blocks(), target.path)):
        if article and summary:
            yield Row(f"{path}, line {article[0]}", {"source": article[1], "target": summary[1]})
            continue
        number, line = article or summary
        if line.strip():
            longer, shorter = (path, target.path) if article else (target.path, path)
            raise UserError(f"{longer}, line {number}: {shorter} has no such line; the two must be aligned")
