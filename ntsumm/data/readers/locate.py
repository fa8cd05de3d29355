"""From what the user typed after `--data` to a source, refusing folders that would lose or repeat data."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from ntsumm.data import docstrings
from ntsumm.data.readers import tfds
from ntsumm.data.readers.columns import Columns, Fields
from ntsumm.data.readers.documents import Row
from ntsumm.data.readers.formats import file_part
from ntsumm.data.readers.names import VERSION, extension, natural_order, splits_named_in, stem
from ntsumm.data.readers.source import Part, Parts, Skip, Source
from ntsumm.data.readers.streams import STDIN, unreadable
from ntsumm.data.readers.text_files import is_source_side, target_files
from ntsumm.errors import UserError
from ntsumm.storage import CLAIM, MANIFESTS, Location

_DEMO = "demo:docstrings"
_NOT_DATA = re.compile(
    r"""
    (\.|~\$).* | .*~ | __macosx | __pycache__ | _success | _(common_)?metadata | thumbs\.db | desktop\.ini
    | (readme|licen[cs]e|copying|notice|citation|changelog|authors|contributing|datasheet)
      (\.(txt|md|rst|pdf))?
    | (vocab|checksums|(md5|sha\d+)sums)(\.txt|\.tsv)?
    | (dataset_infos?|dataset_dict|dataset-metadata|metadata|features|state|croissant)\.json
    | .*\.(cff|bib|py|ipynb|sh|ya?ml|toml|lock|log|crc|md5|sha256|png|jpe?g|svg)
    """,
    re.IGNORECASE | re.VERBOSE,
)


def open_source(
    data: Location,
    columns: Columns = Columns(),  # noqa: B008
    form: str | None = None,
    skip: Skip = None,
) -> Source:
    """Finds a corpus without reading it. Only a TFDS dataset that is not yet prepared takes long.

    `form` (`csv`, `txt`, …) overrides the files' extensions. `skip` is told of each document
    that cannot be read, which otherwise stops everything.
    """
    name = os.fspath(data)
    if name == _DEMO:
        parts: Parts = {split: [Part(partial(_demo_rows, split), ())] for split in ("train", "validation")}
        return Source(name, parts, columns)
    if name.startswith("demo:"):
        raise UserError(f"{name}: no such embedded corpus; there is {_DEMO}")
    try:
        if name.startswith("tfds:"):
            return tfds.open_folder(name, tfds.prepared_folder(name.removeprefix("tfds:")), columns)
        return _open_path(name, columns, form, skip)
    except OSError as error:
        raise unreadable(error.filename or name, error) from None


def open_stdin(columns: Columns, form: str | None) -> Source:
    """It can be read once."""
    return Source(str(STDIN), {None: [file_part(STDIN, columns.encoding, form)]}, columns)


def _demo_rows(split: str, fields: Fields) -> Iterator[Row]:
    return (Row(record["id"], record) for record in docstrings.records(split))


def _open_path(name: str, columns: Columns, form: str | None, skip: Skip) -> Source:
    path = Path(os.path.expanduser(name))
    if not name or not path.exists():
        raise UserError(f"{name or repr(name)}: no such file or folder")
    if not path.is_dir():
        return Source(name, {None: [file_part(path, columns.encoding, form)]}, columns, skip)
    if tfds.is_prepared(path):
        return tfds.open_folder(name, path, columns)
    return Source(name, _folder_parts(path, columns.encoding, form, skip), columns, skip)


def _folder_parts(folder: Path, encoding: str | None, form: str | None, skip: Skip) -> Parts:
    """The data files in a folder and those below it, by split and in natural order."""
    paths = sorted(_data_files(folder, frozenset()), key=natural_order)
    targets = {target for path in paths if is_source_side(path) for target in target_files(path)}
    paths = [path for path in paths if path not in targets]
    if not paths:
        raise UserError(f"{folder}: the folder holds no data files")
    parts: dict[str | None, list[Part]] = {}
    stems = Counter(map(stem, paths))
    for path in paths:
        try:
            part = file_part(path, encoding, form)
        except UserError as error:
            if not skip or form or encoding:
                raise
            skip(error)
            continue
        if part.document_id is not None and stems[stem(path)] > 1:
            part = part._replace(document_id=path.relative_to(folder).as_posix())
        parts.setdefault(_split_of(path, folder, part), []).append(part)
    if None in parts and len(parts) > 1 and not (skip and all(part.document_id for part in parts[None])):
        raise UserError(
            f"{parts[None][0].files[0]}: belongs to no split, unlike the files beside it; "
            "put train, validation or test in its name, or move it out"
        )
    _refuse_copies(
        [part.files[0] for some in parts.values() for part in some if not (skip and part.document_id)]
    )
    return parts


def _data_files(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in ancestors:  # a link back up the tree
        return
    # As after `train --data . --run runs/first`, which must find the same data when it resumes.
    if ancestors and ((folder / CLAIM).exists() or any(folder.glob(MANIFESTS))):
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not _NOT_DATA.fullmatch(entry.name)]
    subfolders = sorted(entry.name for entry in entries if entry.is_dir())
    files = [folder / entry.name for entry in entries if not entry.is_dir()]
    versions = list(filter(VERSION.fullmatch, subfolders))
    if len(versions) > 1:
        raise UserError(f"{folder}: holds the versions {', '.join(versions)}; give the folder of one")
    # See's script leaves every pair both in train.bin and in chunked/train_000.bin.
    if "chunked" in subfolders and any(extension(path) == "bin" for path in files):
        subfolders.remove("chunked")
    yield from files
    for name in subfolders:
        yield from _data_files(folder / name, ancestors | {folder.resolve()})


def _split_of(path: Path, folder: Path, part: Part) -> str | None:
    names = path.parts[len(folder.parts) :]
    # The article in train_crash.txt is not a training set.
    splits = splits_named_in("/".join(names if part.document_id is None else names[:-1]))
    if len(splits) > 1:
        raise UserError(f"{path}: its path names both {' and '.join(sorted(splits))}; keep only one")
    return splits.pop() if splits else None


def _refuse_copies(paths: list[Path]) -> None:
    seen: dict[tuple[Path, str], Path] = {}
    for path in paths:
        first = seen.setdefault((path.parent, stem(path)), path)
        if first != path:
            raise UserError(f"{path}: looks like a copy of {first.name}; move one out, or rename it if not")
