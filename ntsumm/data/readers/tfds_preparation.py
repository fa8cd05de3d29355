"""Downloads and prepares a dataset: CNN/DailyMail with our own reader, and any other with TFDS's builder."""

import contextlib
import fnmatch
import importlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ntsumm.data.readers import cnn_dailymail
from ntsumm.data.readers.streams import first_line
from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.storage import staged


def prepare(name: str, data_dir: Path) -> Path:
    """Prepares a dataset under `data_dir` and returns its folder."""
    manual_dir, (dataset, _, version) = data_dir / "downloads" / "manual", name.partition(":")
    if dataset == "cnn_dailymail" and fnmatch.fnmatch("3.4.0", version or "*"):
        # Not in TFDS's own folder for it, where TFDS would take it for its work.
        if not (folder := data_dir / "ntsumm" / "cnn_dailymail-3.4.0").exists():
            say(f"preparing tfds:{name} in {folder}")
            with staged(folder) as draft:
                cnn_dailymail.write_splits(_fetch(name, cnn_dailymail.URLS, manual_dir), draft)
        return folder
    elsewhere = f"copy a prepared dataset to {data_dir}"
    with _tfds(name, f"check the name, or {elsewhere}") as tfds:
        # Without TensorFlow, TFDS gives up registering its builders before it gets to these.
        importlib.import_module("tensorflow_datasets.summarization")
        builder = tfds.builder(name, data_dir=data_dir)
    needed = " ".join((builder.MANUAL_DOWNLOAD_INSTRUCTIONS or "").split())
    with _tfds(name, elsewhere + f", or see to {manual_dir}: {needed}" * bool(needed)) as tfds:
        config = tfds.download.DownloadConfig(try_download_gcs=False)
        builder.download_and_prepare(download_config=config, file_format="parquet")  # needs no TensorFlow
    return Path(builder.data_dir)


def _fetch(name: str, urls: dict[str, str], manual_dir: Path) -> dict[str, Path]:
    """Takes the user's own copies as they are. TFDS would refuse one that was packed again."""
    files = {file: manual_dir / file for file in urls}
    if missing := {file: url for file, url in urls.items() if not files[file].is_file()}:
        wanted = ", ".join(f"{file} from {url}" for file, url in missing.items())
        with _tfds(name, f"put in {manual_dir}: {wanted}") as tfds:
            manager = tfds.download.DownloadManager(download_dir=manual_dir.with_name("cnn_dailymail"))
            files |= {file: Path(path) for file, path in manager.download(missing).items()}
    return files


@contextlib.contextmanager
def _tfds(name: str, advice: str) -> Iterator[Any]:
    try:
        import tensorflow_datasets as tfds

        # An unknown name would send TFDS through remote collections, and standard output is for results.
        only_its_own = tfds.core.visibility.set_availables_tmp([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
        with only_its_own, contextlib.redirect_stdout(None):
            yield tfds
    except ModuleNotFoundError as error:
        raise UserError(f"tfds:{name}: install {error.name} (on Python 3.14), or {advice}") from error
    except Exception as error:  # a builder or a download can raise anything
        cause = f"{type(error).__name__}: {first_line(error)}"
        raise UserError(f"tfds:{name}: preparing failed ({cause}); {advice}") from error
