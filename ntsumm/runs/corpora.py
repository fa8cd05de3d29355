"""Corpora at any location. `ntsumm.data` itself knows only local paths."""

from collections.abc import Sequence
from typing import Any

from ntsumm.config import Config
from ntsumm.data.corpus import MANIFEST, Corpus, is_prepared
from ntsumm.data.prepare import BY_SPLIT_COLUMN, prepared_from, source_digest, write_corpus
from ntsumm.data.readers.columns import Columns
from ntsumm.data.readers.locate import open_source
from ntsumm.data.readers.source import Skip, Source, mixture
from ntsumm.data.report import report_on
from ntsumm.errors import UserError
from ntsumm.runs import remote
from ntsumm.storage import Location


def comma_separated(columns: str | Sequence[str] | None) -> str | None:
    return columns if isinstance(columns, str | None) else ",".join(columns)


def open_texts(data: Location, columns: Columns, form: str | None = None, skip: Skip = None) -> Source:
    """Any data as text. Of a prepared corpus, that is its validation and test splits."""
    data = remote.fetch(data)
    return Corpus(data).texts if is_prepared(data) else open_source(data, columns, form, skip)


def listed(data: Location | Sequence[Location]) -> list[Location]:
    return list(data) if isinstance(data, Sequence) and not isinstance(data, str) else [data]


def open_raw(places: Sequence[Location], columns: Columns) -> Source:
    """One corpus or several, to be prepared."""
    local = [remote.fetch(place) for place in places]
    if not local:
        raise UserError("give the data to prepare")
    if prepared := next(filter(is_prepared, local), None):
        raise UserError(f"{prepared} is already a prepared corpus" + "; mix its own files" * (len(local) > 1))
    return mixture([open_source(place, columns) for place in local], columns)


def read(path: Location, *, format: str | None = None, encoding: str | None = None) -> str:
    """A document file's text, as it is summarized. `format` (`pdf`, `html`, …) overrides its extension."""
    source = open_source(remote.fetch(path), Columns(encoding=encoding), format)
    if source.lone_id is None:
        raise UserError(f"{path} is a corpus or a folder, not one document")
    return next(source.read(summaries=False)).article


def prepare(
    data: Location | Sequence[Location],
    out: Location,
    *,
    article_column: str | None = None,
    summary_column: str | Sequence[str] | None = None,
    id_column: str | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """Write `data` to the folder `out` as a prepared corpus, and give its report at the default settings."""
    columns = Columns(article_column, comma_separated(summary_column), id_column, encoding)
    source = open_raw(listed(data), columns)
    digest = source_digest(source, columns)
    with remote.writable(out, MANIFEST) as (folder, publish):
        if is_prepared(folder) and any(
            path.resolve().is_relative_to(folder.resolve()) for path in source.files()
        ):
            raise UserError(f"{out} holds the data itself; give a new or empty folder")
        corpus = prepared_from(folder, digest) or write_corpus(source, digest, folder)
        # Runs may depend on such a corpus, so it is not replaced.
        if source.labelled and not corpus.manifest["source_digest"].endswith(BY_SPLIT_COLUMN):
            raise UserError(f"{out} was prepared without regard to the split column; give a new folder")
        publish()
    return report_on(corpus, Config(), corpus.vocabulary(Config()))
