"""`gs://` locations. The rest of the package works on a local copy, which this file fetches and publishes.

Cloud storage has no locks and cannot rename a folder. So a published folder holds an index of its files,
which is written after them, and a lease, which its writer keeps renewing.
"""

import atexit
import contextlib
import json
import os
import re
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.storage import Location

INDEX, LEASE = ".ntsumm-index.json", ".ntsumm-lease"
RENEW_SECONDS = 10.0


def is_remote(location: Location) -> bool:
    return str(location).startswith("gs://")


def _local(location: Location) -> str:
    """Taken for a path, `s3://bucket/run` would put a run on a disk that may not outlast the job."""
    name = os.fspath(location)
    if re.match(r"[a-z][a-z0-9]+:/", name):
        raise UserError(f"{name}: give a local path or gs://BUCKET/PATH (from Python as a str, not a Path)")
    return os.path.expanduser(name)


def _open(location: Location) -> Any:
    from etils import epath

    return epath.Path(str(location).rstrip("/"))


def _listing(folder: Any) -> list[str]:
    if (folder / INDEX).exists():
        return json.loads((folder / INDEX).read_text())
    return [name for name in _walk(folder) if name != LEASE] if folder.exists() else []


def _walk(folder: Any) -> Iterator[str]:
    for path in folder.iterdir():
        yield from (f"{path.name}/{inner}" for inner in _walk(path)) if path.is_dir() else [path.name]


def _copy(source: Any, target: Any) -> None:
    with source.open("rb") as reader, target.open("wb") as writer:
        shutil.copyfileobj(reader, writer, 1 << 24)


def fetch(location: Location, leave: tuple[str, ...] = ()) -> Location:
    """A local copy that lasts as long as the process, without the names that start with one of `leave`."""
    if not is_remote(location):
        return _local(location)
    scratch = tempfile.mkdtemp(prefix="ntsumm-")
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    # Named after the original, so that messages about it can be understood.
    remote, local = _open(location), Path(scratch, str(location).replace("://", "/"))
    is_file = remote.exists() and not remote.is_dir()
    for name in [""] if is_file else _listing(remote):
        if not (local / name).resolve().is_relative_to(Path(scratch).resolve()):
            raise UserError(f"{location} names a file outside itself: {name}")
        if not name.startswith(leave):
            (local / name).parent.mkdir(parents=True, exist_ok=True)
            _copy(remote / name if name else remote, local / name)
    return local


@contextlib.contextmanager
def writable(location: Location, manifest: str) -> Iterator[tuple[Path, Callable[[], None]]]:
    """A local folder for `location`, and a function that publishes it. `manifest` marks a folder as ours."""
    if not is_remote(location):
        yield Path(_local(location)), lambda: None
        return
    remote = _open(location)
    if not ((remote / INDEX).exists() or (remote / manifest).exists()) and _listing(remote):
        raise UserError(f"{location} already holds something else; give a new or empty folder")
    with _leased(remote) as check_lease:
        local = Path(fetch(location))
        published = _stamps(local)
        (remote / INDEX).write_text(json.dumps(list(published)))

        def publish() -> None:
            nonlocal published
            check_lease()
            stamps = _stamps(local)
            for name, stamp in stamps.items():
                if published.get(name) != stamp:
                    _copy(local / name, remote / name)
            (remote / INDEX).write_text(json.dumps(list(stamps)))
            for name in published.keys() - stamps.keys():
                (remote / name).unlink(missing_ok=True)
            published = stamps

        yield local, publish


def _stamps(folder: Path) -> dict[str, tuple[int, int]]:
    files = {path.relative_to(folder).as_posix(): path.stat() for path in folder.rglob("*") if path.is_file()}
    return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in files.items() if name != ".lock"}


@contextlib.contextmanager
def _leased(remote: Any) -> Iterator[Callable[[], None]]:
    """Gives a function that raises if the lease was lost. A lease that is no longer renewed is taken over."""
    lease, owner, ending = remote / LEASE, uuid.uuid4().hex, threading.Event()

    def read() -> str:
        return lease.read_text() if lease.exists() else ""

    def check() -> None:
        if not read().startswith(owner):
            raise UserError(f"another process is writing to {remote}")

    def renew() -> None:
        while not ending.wait(RENEW_SECONDS):
            with contextlib.suppress(Exception):  # gcsfs has types of its own. The next try may get through.
                if read().startswith(owner):
                    lease.write_text(f"{owner} {time.time()}")

    if earlier := read():
        say(f"waiting {3 * RENEW_SECONDS:.0f} seconds to see whether the last writer of {remote} is alive")
        time.sleep(3 * RENEW_SECONDS)
    if read() in (earlier, ""):
        lease.write_text(owner)
    check()
    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield check
    finally:
        ending.set()
        renewer.join()
        if read().startswith(owner):
            lease.unlink()
