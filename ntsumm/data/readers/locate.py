"""From what the user typed after `--data` to a source."""

import os
from pathlib import Path

from ntsumm.data.readers import docstrings, tfds
from ntsumm.data.readers.columns import Columns
from ntsumm.data.readers.folders import folder_parts
from ntsumm.data.readers.formats import file_part
from ntsumm.data.readers.source import Source
from ntsumm.data.readers.streams import STDIN, unreadable
from ntsumm.errors import UserError

_DEMO = "demo:docstrings"


def open_source(
    data: str | os.PathLike[str],
    columns: Columns = Columns(),  # noqa: B008
    form: str | None = None,
) -> Source:
    """Finds a corpus without reading it. Only a TFDS dataset that is not yet prepared takes long.

    `form` (`csv`, `txt`, …) overrides the files' extensions.
    """
    name = os.fspath(data)
    if name == _DEMO:
        return Source(name, docstrings.parts(), columns)
    if name.startswith("demo:"):
        raise UserError(f"{name}: no such embedded corpus; there is {_DEMO}")
    try:
        if name.startswith("tfds:"):
            return tfds.open_folder(name, tfds.prepared_folder(name.removeprefix("tfds:")), columns)
        return _open_path(name, columns, form)
    except OSError as error:
        raise unreadable(error.filename or name, error) from None


def open_stdin(columns: Columns, form: str | None) -> Source:
    """It can be read once."""
    return Source(str(STDIN), {None: [file_part(STDIN, columns.encoding, form)]}, columns)


def _open_path(name: str, columns: Columns, form: str | None) -> Source:
    path = Path(os.path.expanduser(name))
    if not name or not path.exists():
        raise UserError(f"{name or repr(name)}: no such file or folder")
    if not path.is_dir():
        return Source(name, {None: [file_part(path, columns.encoding, form)]}, columns)
    if tfds.is_prepared(path):
        return tfds.open_folder(name, path, columns)
    return Source(name, folder_parts(path, columns.encoding, form), columns)
