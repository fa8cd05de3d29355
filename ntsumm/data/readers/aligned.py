"""OpenNMT's parallel text: one article a line in one file, and its summary on that line of another."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.columns import Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.names import extension
from ntsumm.data.readers.streams import numbered_lines
from ntsumm.errors import UserError

_SOURCE_WORD = re.compile(r"(?<![a-z])(src|source)(?![a-z])", re.IGNORECASE)
_TARGET_WORDS = {"src": "tgt", "source": "target"}
_EXTENSIONS = {"", "txt", "src", "source", "tok", "tokenized", "truncated", "cleaned"}


def is_source_side(path: Path) -> bool:
    """True of `val.txt.src` and `src-val.txt`. A `source.txt` is an article unless it has a target."""
    if extension(path) not in _EXTENSIONS or not (word := _last_source_word(path.name)):
        return False
    return word[0].lower() == "src" or extension(path) != "txt" or bool(target_files(path))


def target_files(source: Path) -> list[Path]:
    """The summaries beside `source`. Where both exist, the one with sentence tags comes first."""
    word = _last_source_word(source.name)
    assert word
    target_word = _TARGET_WORDS[word[0].lower()]
    if not word[0].islower():
        target_word = target_word.upper() if word[0].isupper() else target_word.title()
    name = (source.name[: word.start()] + target_word + source.name[word.end() :]).removesuffix(".gz")
    candidates = (source.with_name(name + ending) for ending in (".tagged", ".tagged.gz", "", ".gz"))
    return [path for path in candidates if path.is_file()]


def _last_source_word(name: str) -> re.Match[str] | None:
    return next(reversed(list(_SOURCE_WORD.finditer(name))), None)


def read_rows(path: Path, fields: Fields) -> Iterator[Row]:
    articles = numbered_lines(path)
    if not any(field.role == "summary" for field in fields):
        yield from (Row(f"{path}, line {number}", {"source": line}) for number, line in articles)
        return
    targets = target_files(path)
    if not targets:
        raise UserError(f"{path}: no summaries beside it; give their file the same name with tgt for src")
    for article, summary in itertools.zip_longest(articles, numbered_lines(targets[0])):
        if article and summary:
            yield Row(f"{path}, line {article[0]}", {"source": article[1], "target": summary[1]})
            continue
        number, line = article or summary
        if line.strip():
            longer, shorter = (path, targets[0]) if article else (targets[0], path)
            raise UserError(f"{longer}, line {number}: {shorter} has no such line; the two must be aligned")
