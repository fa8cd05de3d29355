"""Files that are written whole or not at all, and manifests that carry a format version."""

import contextlib
import errno
import glob
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ntsumm.errors import UserError

Location = str | os.PathLike[str]

# A folder of ours holds a manifest, or is claimed by a run that has none yet.
MANIFESTS, CLAIM = "ntsumm-*.json", ".ntsumm"
_DRAFT = "[0-9a-f]" * 8 + ".partial"


@contextlib.contextmanager
def naming_if_full(path: Path) -> Iterator[None]:
    """A failed `write` names no file. Give its error the path that the user knows."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


@contextlib.contextmanager
def staged(path: Path, replace: bool = True) -> Iterator[Path]:
    """A place to write a file or folder, which becomes `path` only if the block ends well.

    Of two writers to one path, the later removes the earlier's draft, so their files never mix.
    Unless `replace`, a file that is at `path` by then raises `FileExistsError`.
    """
    # An empty folder is filled and not replaced: it may be a link, a mount or someone's working directory.
    filling = path.is_dir()
    place, prefix = (path, ".") if filling else (path.parent, f".{path.name}.")
    with naming_if_full(path):
        place.mkdir(parents=True, exist_ok=True)
    for abandoned in place.glob(glob.escape(prefix) + _DRAFT):
        _remove(abandoned)
    draft = place / f"{prefix}{uuid.uuid4().hex[:8]}.partial"
    try:
        with naming_if_full(path):
            yield draft
        if not replace:
            draft.stat()  # A later writer may have removed it.
            path.touch(exist_ok=False)
        if filling:
            # Manifests go last, since they say that a folder is whole.
            for part in sorted(draft.iterdir(), key=lambda part: part.match(MANIFESTS)):
                part.replace(path / part.name)
        else:
            draft.replace(path)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def require_vacant(path: Path) -> None:
    """Refuse a file, or a folder that holds more than the draft of a writer that was killed."""
    if path.exists() and not (path.is_dir() and all(part.match(f".{_DRAFT}") for part in path.iterdir())):
        raise UserError(f"{path} already holds something else; give a new or empty folder")


def write_json(path: Path, value: Any) -> None:
    with staged(path) as draft:
        draft.write_text(json.dumps(value, ensure_ascii=False, indent=1), encoding="utf-8")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise UserError(f"cannot read {path}: {error}") from error


def read_manifest(path: Path, version: int) -> dict[str, Any]:
    manifest = read_json(path)
    found = manifest.get("format") if isinstance(manifest, dict) else None
    if not isinstance(found, int):
        raise UserError(f"{path} was not written by ntsumm: it has no format version")
    if found > version:
        raise UserError(f"{path} has format {found}, and this ntsumm reads up to {version}; upgrade ntsumm")
    return manifest
