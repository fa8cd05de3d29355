"""TensorFlow Datasets, with the real CNN/DailyMail builder on tiny archives and no network."""

import contextlib
import hashlib
import io
import json
import struct
import tarfile
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from tensorflow_datasets.core.download import DownloadManager, downloader

from ntsumm.data.readers import Columns, open_source
from ntsumm.errors import UserError

STORIES = {
    "train": ("cnn", "Le café opens\n\nIt is big.\n\n@highlight\n\nCafé opens\n\n@highlight\n\nIt is big"),
    "val": ("dailymail", "Rain fell.\n\n@highlight\n\nWet day"),
    "test": ("dailymail", "Snow fell.\n\n@highlight\n\nCold day"),
}


def story_id(split):
    return hashlib.sha1(f"url-of-{split}".encode()).hexdigest()


TRAIN = [(story_id("train"), "Le café opens. It is big.", ("Café opens.\nIt is big.",))]


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    def refuse(url, **options):
        raise ConnectionError("downloads are off")

    monkeypatch.setattr(downloader, "_open_url", refuse)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def archives(data_dir):
    manual = data_dir / "downloads" / "manual"
    manual.mkdir(parents=True)
    for publisher in ("cnn", "dailymail"):
        with tarfile.open(manual / f"{publisher}_stories.tgz", "w:gz") as archive:
            for split, (owner, text) in STORIES.items():
                if owner == publisher:
                    member = tarfile.TarInfo(f"./{publisher}/stories/{story_id(split)}.story")
                    member.size = len(text.encode())
                    archive.addfile(member, io.BytesIO(text.encode()))
    return manual


@pytest.fixture
def manual_files(archives):
    for split in STORIES:
        (archives / f"all_{split}.txt").write_text(f"url-of-{split}\n")
    return archives


@pytest.fixture
def prepared(manual_files):
    return open_source("tfds:cnn_dailymail").files()[0].parent


def test_prepares_from_the_users_files_once(manual_files, data_dir, capsys):
    source = open_source("tfds:cnn_dailymail")
    assert capsys.readouterr().out == ""
    assert source.splits == ("train", "validation", "test")
    assert list(source.read("train")) == TRAIN
    assert [document.article for document in source.read()][1:] == ["Rain fell.", "Snow fell."]
    assert not list(data_dir.rglob("*.story"))
    (manual_files / "cnn_stories.tgz").unlink()
    for name in ("tfds:cnn_dailymail", "tfds:cnn_dailymail:3.*.*", source.files()[0].parent):
        assert list(open_source(name).read("train")) == TRAIN


def test_downloads_only_what_is_missing(archives, monkeypatch):
    @contextlib.contextmanager
    def serve(url, **options):
        split = url.rpartition("all_")[2].removesuffix(".txt")
        assert split in STORIES
        yield SimpleNamespace(url=url, headers={}), [f"url-of-{split}\n".encode()]

    monkeypatch.setattr(downloader, "_open_url", serve)
    monkeypatch.setattr(DownloadManager, "_register_or_validate_checksums", lambda *args, **options: None)
    assert list(open_source("tfds:cnn_dailymail").read("train")) == TRAIN


def test_failed_download_says_what_to_fetch_and_where_to_put_it(archives):
    (archives / "cnn_stories.tgz").unlink()
    with pytest.raises(UserError, match="downloads are off") as refusal:
        open_source("tfds:cnn_dailymail")
    message = str(refusal.value)
    assert f"put in {archives}: cnn_stories.tgz from https://" in message
    assert "all_val.txt from" in message
    assert "dailymail_stories" not in message
    assert "\n" not in message


def test_damaged_archive(manual_files):
    (manual_files / "cnn_stories.tgz").write_text("<html>Quota exceeded</html>")
    with pytest.raises(UserError, match=r"preparing failed.*cnn_stories\.tgz"):
        open_source("tfds:cnn_dailymail")


def write_tfrecord(path, payloads):
    path.write_bytes(b"".join(struct.pack("<q4x", len(data)) + data + bytes(4) for data in payloads))


def write_array_record(path, payloads):
    module = pytest.importorskip("array_record.python.array_record_module")
    writer = module.ArrayRecordWriter(str(path), "group_size:1")
    for data in payloads:
        writer.write(data)
    writer.close()


@pytest.mark.parametrize(
    ("form", "write"), [("tfrecord", write_tfrecord), ("array_record", write_array_record)]
)
def test_other_prepared_forms(prepared, form, write):
    for shard in list(prepared.glob("*.parquet-*")):
        write(shard.with_name(shard.name.replace("parquet", form)), pq.read_table(shard)["data"].to_pylist())
        shard.unlink()
    info = prepared / "dataset_info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"fileFormat": form}))
    assert list(open_source("tfds:cnn_dailymail").read("train")) == TRAIN


def test_any_prepared_dataset_by_its_declared_features(prepared, data_dir):
    info = prepared / "dataset_info.json"
    keys = {"input": "highlights", "output": "publisher"}
    info.write_text(json.dumps(json.loads(info.read_text()) | {"supervisedKeys": keys}))
    (data_dir / "mine" / "short").mkdir(parents=True)
    prepared.rename(data_dir / "mine" / "short" / "1.0.0")
    for name in ("tfds:mine", "tfds:mine/short:1.0.0"):
        assert next(open_source(name).read("test"))[1:] == ("Cold day.", ("dm",))
    assert next(open_source("tfds:mine", Columns(article="article")).read("test")).article == "Snow fell."


def test_missing_shard(prepared):
    next(prepared.glob("*-train.*")).unlink()
    with pytest.raises(UserError, match="train split has 0 of its 1 files"):
        open_source("tfds:cnn_dailymail")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tfds:", "expected tfds:NAME"),
        ("tfds:cnn_dailymale", "no such dataset"),
        ("tfds:cnn_dailymail:9.0.0", "9.0.0"),
        ("tfds:samsum", "preparing failed.*corpus"),
    ],
)
def test_names_that_cannot_be_opened(name, cause):
    with pytest.raises(UserError, match=cause) as refusal:
        open_source(name)
    assert "\n" not in str(refusal.value)
