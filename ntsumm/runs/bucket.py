"""The objects under one `gs://` address. Only this file knows gcsfs, and its failures become one line."""

import contextlib
import errno
import logging
from collections.abc import Iterator
from pathlib import Path

from ntsumm.errors import UserError

# Up to this size a file is read before it is sent, since a log may grow meanwhile.
_SNAPSHOT_BYTES = 1 << 28
_CREDENTIALS = "check the name, and log in with `gcloud auth application-default login`"


class BucketError(UserError):
    """A request failed, also after the retries that gcsfs makes."""


class BucketFolder:
    """Objects by their names below the address. The name "" is the address itself."""

    def __init__(self, address: str) -> None:
        self.address = address.rstrip("/")
        with self._one_line_errors():
            # Not the package's default class, whose experimental features ask a second service.
            from gcsfs.core import GCSFileSystem

            self._files = GCSFileSystem(use_listings_cache=False)

    def _path(self, name: str) -> str:
        return f"{self.address}/{name}" if name else self.address

    @contextlib.contextmanager
    def _one_line_errors(self) -> Iterator[None]:
        def without_traceback(record: logging.LogRecord) -> bool:
            return not record.exc_info

        log = logging.getLogger("gcsfs")  # It logs a traceback of what it then raises.
        log.addFilter(without_traceback)
        try:
            yield
        except Exception as error:  # gcsfs, aiohttp and google-auth each have types of their own.
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            if isinstance(error, FileNotFoundError):
                cause = f"no such bucket or file ({cause})"
            elif getattr(error, "code", None) == 401 or cause.startswith("Forbidden"):
                cause = f"access is refused ({cause}); {_CREDENTIALS}"
            raise BucketError(f"{self.address}: {cause}") from error
        finally:
            log.removeFilter(without_traceback)

    def names(self) -> list[str]:
        """Without the empty objects, ending in a slash, that stand for folders made in the console."""
        prefix = self.address.removeprefix("gs://") + "/"
        with self._one_line_errors(), contextlib.suppress(FileNotFoundError):
            paths = self._files.find(self.address)
            return [
                path.removeprefix(prefix) for path in paths if path.startswith(prefix) and path[-1] != "/"
            ]
        return []

    def is_file(self) -> bool:
        return "/" in self.address.removeprefix("gs://") and self.generation("") > 0

    def generation(self, name: str) -> int:
        """A number that changes whenever the object is written, and 0 if there is none."""
        with self._one_line_errors(), contextlib.suppress(FileNotFoundError):
            info = self._files.info(self._path(name))
            return int(info["generation"]) if info["type"] == "file" else 0
        return 0

    def read(self, name: str) -> bytes | None:
        with self._one_line_errors(), contextlib.suppress(FileNotFoundError):
            return self._files.cat_file(self._path(name))
        return None

    def replace(self, name: str, generation: int, content: bytes) -> bool:
        """Write only if the object is still at `generation`, and say whether it was."""
        from gcsfs.retry import GenerationMismatchError

        with self._one_line_errors(), contextlib.suppress(FileExistsError, GenerationMismatchError):
            self._files.pipe_file(self._path(name), content, if_generation_match=generation)
            return True
        # A write whose answer was lost is sent again, and then collides with itself.
        return self.read(name) == content

    def download(self, name: str, target: Path) -> bool:
        """Says whether the object exists."""
        target.parent.mkdir(parents=True, exist_ok=True)
        with self._one_line_errors(), contextlib.suppress(FileNotFoundError):
            try:
                # In one request, so that all of it is of one generation.
                self._files.get_file(self._path(name), str(target), concurrency=1)
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    error.filename = str(target)
                raise
            return True
        return False

    def upload(self, source: Path, name: str) -> None:
        with self._one_line_errors():
            if source.stat().st_size < _SNAPSHOT_BYTES:
                self._files.pipe_file(self._path(name), source.read_bytes())
            else:
                self._files.put_file(str(source), self._path(name))

    def delete(self, name: str) -> None:
        with self._one_line_errors(), contextlib.suppress(FileNotFoundError):
            self._files.rm_file(self._path(name))
