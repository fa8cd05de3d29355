"""Runs a TFDS builder without TensorFlow, on downloads or on archives that the user already has."""

import contextlib
import glob
import importlib.util
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any
from unittest import mock

from ntsumm.data.readers.streams import first_line
from ntsumm.errors import UserError


def prepare(name: str, data_dir: Path) -> Path:
    """Prepares a dataset under `data_dir` and returns its folder."""
    import tensorflow_datasets as tfds

    builder = _builder(name, data_dir)
    manual_dir = data_dir / "downloads" / "manual"
    manual_dir.mkdir(parents=True, exist_ok=True)
    with (
        # Unpacked, CNN/DailyMail is 300,000 files that are never needed again.
        tempfile.TemporaryDirectory(
            prefix="unpacked-", dir=manual_dir.parent, ignore_cleanup_errors=True
        ) as extract_dir,
        contextlib.nullcontext() if importlib.util.find_spec("tensorflow") else _without_tensorflow(builder),
        _preferring_files_in(manual_dir, name),
        contextlib.redirect_stdout(sys.stderr),  # standard output is for results
    ):
        config = tfds.download.DownloadConfig(
            manual_dir=manual_dir, extract_dir=extract_dir, try_download_gcs=False
        )
        try:
            # Parquet is the one format that TFDS can write without TensorFlow on every system.
            builder.download_and_prepare(download_config=config, file_format="parquet")
        except UserError:
            raise
        except Exception as error:  # a builder can raise anything
            advice = " ".join((builder.MANUAL_DOWNLOAD_INSTRUCTIONS or "").split()) or "check the archives"
            raise UserError(
                f"tfds:{name}: preparing failed ({first_line(error)}); in {manual_dir}: {advice}"
            ) from error
    return Path(builder.data_dir)


def _builder(name: str, data_dir: Path) -> Any:
    import tensorflow_datasets as tfds

    # Otherwise an unknown name sends TFDS to look through remote collections.
    tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
    # Without TensorFlow, TFDS gives up registering its builders before it gets to these.
    importlib.import_module("tensorflow_datasets.summarization")
    try:
        return tfds.builder(name, data_dir=data_dir)
    except tfds.core.registered.DatasetNotFoundError:
        raise UserError(
            f"tfds:{name}: no such dataset is prepared in {data_dir} or known to TFDS; "
            "check the name, or set TFDS_DATA_DIR"
        ) from None
    except Exception as error:  # a wrong config or version has no exception type of its own
        raise UserError(f"tfds:{name}: {first_line(error)}") from error


@contextlib.contextmanager
def _without_tensorflow(builder: Any) -> Iterator[None]:
    """Stands in for the few file functions that are all that text builders use TensorFlow for."""
    from tensorflow_datasets.core.download import downloader, extractor

    gfile = SimpleNamespace(
        GFile=_open_file, listdir=os.listdir, glob=glob.glob, exists=os.path.exists, isdir=os.path.isdir
    )
    stand_in = SimpleNamespace(
        io=SimpleNamespace(gfile=gfile),
        compat=SimpleNamespace(as_text=os.fsdecode),
        errors=SimpleNamespace(UnimplementedError=NotImplementedError),
    )
    with contextlib.ExitStack() as patches:
        for module in (downloader, extractor, sys.modules[type(builder).__module__]):
            patches.enter_context(mock.patch.object(module, "tf", stand_in, create=True))
        yield


def _open_file(path: str, mode: str = "r") -> IO[Any]:
    if "b" in mode:
        return open(path, mode)
    return open(path, mode, encoding="utf-8", newline="\n")


def _preferring_files_in(manual_dir: Path, name: str) -> contextlib.AbstractContextManager[Any]:
    """Takes the user's own copy of each download as it is, and says what to fetch when one fails.

    TFDS would refuse a copy that was packed again, because its checksum differs.
    """
    from tensorflow_datasets.core.download import DownloadManager, checksums

    download_and_extract = DownloadManager.download_and_extract

    def own_copy(url: str) -> Path:
        known = checksums.get_all_url_infos().get(url)
        return manual_dir / (known.filename if known and known.filename else url.rpartition("/")[2])

    def fetch(manager: Any, urls: Any) -> Any:
        if not isinstance(urls, dict) or not all(isinstance(url, str) for url in urls.values()):
            return download_and_extract(manager, urls)
        missing = {key: url for key, url in urls.items() if not own_copy(url).is_file()}
        try:
            downloaded = manager.download(missing) if missing else {}
        except Exception as error:  # from the network, Google Drive or a checksum
            wanted = ", ".join(f"{own_copy(url).name} from {url}" for url in missing.values())
            raise UserError(
                f"tfds:{name}: the download failed ({first_line(error)}); put in {manual_dir}: {wanted}"
            ) from error
        # One at a time, so that no archive is still being unpacked when another turns out damaged.
        return {key: manager.extract(downloaded.get(key) or own_copy(url)) for key, url in urls.items()}

    return mock.patch.object(DownloadManager, "download_and_extract", fetch)
