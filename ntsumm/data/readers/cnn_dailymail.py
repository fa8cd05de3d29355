"""CNN/DailyMail from its archives, with the ids, splits, text and order that TFDS gives version 3.4.0."""

import hashlib
import json
import re
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

from ntsumm.data.readers.streams import first_line, open_bytes
from ntsumm.errors import UserError

_DRIVE = "https://drive.google.com/uc?export=download&id=0BwmD_VLjROrf"
_GITHUB = "https://raw.githubusercontent.com/abisee/cnn-dailymail/master/url_lists/"
_LISTS = {"train": "all_train.txt", "validation": "all_val.txt", "test": "all_test.txt"}
URLS = {"cnn_stories.tgz": f"{_DRIVE}THk4NFg2SndKcjQ", "dailymail_stories.tgz": f"{_DRIVE}M1BxdkxVaTY2bWs"}
URLS |= {name: _GITHUB + name for name in _LISTS.values()}


def write_splits(files: dict[str, Path], folder: Path) -> None:
    """Writes SPLIT.jsonl from the files named in `URLS`. The stories wait on disk to be put in order."""
    folder.mkdir()
    with tempfile.TemporaryFile(dir=folder) as spool:
        offsets = {}
        for publisher, archive in (("cnn", "cnn_stories.tgz"), ("dm", "dailymail_stories.tgz")):
            for story in _stories(files[archive]):
                offsets[story["id"]] = spool.tell()
                spool.write(json.dumps(story | {"publisher": publisher}).encode() + b"\n")
        for split, name in _LISTS.items():
            listed = {hashlib.sha1(url.strip()).hexdigest() for url in files[name].read_bytes().splitlines()}
            if not (ids := listed & offsets.keys()):
                raise UserError(f"{files[name]}: lists no story of the archives; fetch it again")
            with (folder / f"{split}.jsonl").open("wb") as out:
                for key in sorted(ids, key=lambda key: hashlib.md5(f"{split}{key}.story".encode()).digest()):
                    spool.seek(offsets[key])
                    out.write(spool.readline())


def _stories(path: Path) -> Iterator[dict[str, str]]:
    try:
        with open_bytes(path) as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            for member in archive:
                found = re.search(r"(?:^|/)(\w+)\.story$", member.name)
                if found and (file := archive.extractfile(member)):
                    article, highlights = _article_and_highlights(file.read().decode())
                    if article and highlights:
                        yield {"id": found[1], "article": article, "highlights": highlights}
            stream.read()  # gzip checks its sum only at the end
    except (tarfile.TarError, UnicodeDecodeError) as error:
        raise UserError(f"{path}: the archive is damaged ({first_line(error)}); fetch it again") from None


def _article_and_highlights(story: str) -> tuple[str, str]:
    """A line that lacks a full stop, such as a caption, gets one."""
    lines = [line for line in map(str.strip, story.split("\n")) if line]
    lines = [line if line[-1] in ".!?'`\"’”)" or "@highlight" in line else f"{line}." for line in lines]
    end = next((n for n, line in enumerate(lines) if line.startswith("@highlight")), len(lines))
    return " ".join(lines[:end]), "\n".join(line for line in lines[end:] if not line.startswith("@highlight"))
