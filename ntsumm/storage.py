"""Files that are written whole or not at all, and manifests that carry a format version."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ntsumm.errors import UserError

Location = str | os.PathLike[str]


@contextlib.contextmanager
def staged(path: Path) -> Iterator[Path]:
    """A place to write a file or folder, which becomes `path` only if the block ends well."""
    draft = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove(draft)
    try:
        yield draft
        draft.replace(path)
    finally:
        _remove(draft)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)


def require_vacant(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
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
