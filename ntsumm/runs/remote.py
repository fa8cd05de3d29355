"""`gs://` locations. The rest of the package works on a local copy, which this file fetches and publishes.

Cloud storage cannot rename a folder. So a published folder holds an index of its files, which is written
after the new files and before the old ones are deleted.
"""

import atexit
import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath

from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.runs.bucket import BucketError, BucketFolder
from ntsumm.runs.lease import LEASE, leased
from ntsumm.storage import Location

INDEX = ".ntsumm-index.json"
# The lock of this copy, and files that are still being written or deleted.
_UNPUBLISHED = re.compile(r"^\.lock$|(\.partial|-tmp)(/|$)")


def is_remote(location: Location) -> bool:
    return str(location).startswith("gs://")


def _local(location: Location) -> str:
    """Taken for a path, `s3://bucket/run` would put a run on a disk that may not outlast the job."""
    name = os.fspath(location)
    if re.match(r"[a-z][a-z0-9]+:/", name):
        raise UserError(f"{name}: give a local path or gs://BUCKET/PATH (from Python as a str, not a Path)")
    return os.path.expanduser(name)


def _listing(remote: BucketFolder) -> list[str]:
    if (index := remote.read(INDEX)) is None:
        return [name for name in remote.names() if name != LEASE]
    with contextlib.suppress(ValueError):
        names = json.loads(index)
        if isinstance(names, list) and all(isinstance(name, str) and name for name in names):
            return names
    raise UserError(f"{remote.address}/{INDEX} is damaged; delete it to have every file there read")


def _scratch(remote: BucketFolder) -> tuple[Path, Callable[[], None]]:
    """A place for a copy, and the function that removes it at exit."""
    scratch = tempfile.mkdtemp(prefix="ntsumm-")
    remove = atexit.register(lambda: shutil.rmtree(scratch, ignore_errors=True))
    # Named after the original, so that messages about it can be understood.
    parts = [part for part in remote.address.removeprefix("gs://").split("/") if part != ".."]
    return Path(scratch, "gs", *parts), remove


def _download_folder(remote: BucketFolder, local: Path, leave: tuple[str, ...] = ()) -> None:
    """If a trainer prunes a checkpoint meanwhile, its new index names the one to take instead."""
    names, copied = _listing(remote), set()
    while wanted := [name for name in names if name not in copied and not name.startswith(leave)]:
        for name in wanted:
            if name.startswith("/") or ".." in PurePosixPath(name).parts:
                raise UserError(f"{remote.address} names a file outside itself: {name}")
            if not remote.download(name, local / name):
                if name in (names := _listing(remote)):
                    raise UserError(f"{remote.address} is damaged: {INDEX} names {name}, which is missing")
                break
            copied.add(name)
    for name in copied - set(names):
        (local / name).unlink()
    for path in sorted(local.rglob("*"), reverse=True):  # An emptied folder would pass for a checkpoint.
        if path.is_dir() and not any(path.iterdir()):
            path.rmdir()


def fetch(location: Location, leave: tuple[str, ...] = ()) -> Location:
    """A local copy that lasts as long as the process, without the names that start with one of `leave`."""
    if not is_remote(location):
        return _local(location)
    remote = BucketFolder(str(location))
    local, _ = _scratch(remote)
    if remote.is_file():
        remote.download("", local)
    else:
        _download_folder(remote, local, leave)
    return local


@contextlib.contextmanager
def writable(location: Location, manifest: str) -> Iterator[tuple[Path, Callable[[], None]]]:
    """A local folder for `location`, and a function that publishes it. `manifest` marks a folder as ours.

    An upload that fails is made up for by the next one, or on leaving the block. If that fails too, the
    local folder is kept, and the error names it.
    """
    if not is_remote(location):
        yield Path(_local(location)), lambda: None
        return
    remote = BucketFolder(str(location))
    if remote.is_file() or (
        not (remote.generation(INDEX) or remote.generation(manifest)) and _listing(remote)
    ):
        raise UserError(f"{location} already holds something else; give a new or empty folder")
    with leased(remote) as check_lease:
        local, remove_local = _scratch(remote)
        _download_folder(remote, local)
        uploaded, is_behind = _stamps(local), False
        _upload_changes(local, remote, uploaded, check_lease)  # An index, before any file that it lacks.

        def publish() -> None:
            nonlocal is_behind
            is_behind = True
            atexit.unregister(remove_local)  # While it is the only copy, it outlasts the process.
            try:
                _upload_changes(local, remote, uploaded, check_lease)
            except BucketError as error:
                say(f"an upload failed, and will be tried again from {local}: {error}")
            else:
                is_behind = False
                atexit.register(remove_local)

        try:
            yield local, publish
        finally:
            if is_behind:
                try:
                    _upload_changes(local, remote, uploaded, check_lease)
                except UserError as error:
                    raise UserError(f"{error}; what could not be uploaded is kept in {local}") from error
                atexit.register(remove_local)


def _upload_changes(
    local: Path, remote: BucketFolder, uploaded: dict[str, tuple[int, int]], check_lease: Callable[[], None]
) -> None:
    """Keeps `uploaded` true file by file, so that after a failure only the rest is sent."""
    # Read before the lease is checked: a writer that takes over changes it, and so shuts this one out.
    generation = remote.generation(INDEX)
    check_lease()
    stamps = _stamps(local)
    for name, stamp in stamps.items():
        if uploaded.get(name) != stamp:
            remote.upload(local / name, name)
            uploaded[name] = stamp
    if not remote.replace(INDEX, generation, json.dumps(list(stamps)).encode()):
        raise UserError(f"another process is writing to {remote.address}")
    for name in uploaded.keys() - stamps.keys():
        remote.delete(name)
        del uploaded[name]


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    stats = {
        name: path.stat() for name, path in paths.items() if not _UNPUBLISHED.search(name) and path.is_file()
    }
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}
