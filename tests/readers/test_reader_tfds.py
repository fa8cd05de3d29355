"""TensorFlow Datasets and their record formats. TFDS's own code is the oracle, on tiny archives."""

import contextlib
import hashlib
import importlib.util
import io
import json
import os
import struct
import subprocess
import sys
import tarfile
from types import SimpleNamespace

import pytest
from tensorboardX.record_writer import RecordWriter

from ntsumm.data.readers import Columns, cnn_dailymail, open_source
from ntsumm.data.readers.tf_example import example_rows
from ntsumm.errors import UserError

HAS_TFDS = importlib.util.find_spec("tensorflow_datasets") is not None
needs_tfds = pytest.mark.skipif(not HAS_TFDS, reason="TFDS has no build for this Python")

SPLITS = {"train": "train", "validation": "val", "test": "test"}
ENDINGS = ["", ".", "!", "?", "...", "'", "`", '"', "’", "”", ")", ",", "]", " \xa0", "\r"]
STORIES = [
    "Le café opens\n\nIt is big.\n\n@highlight\n\nCafé opens\n\n@highlight\n\nIt is big",
    *(f"  Rain fell{end}\nOn\u2028us\n@highlight\nWet{end}\n" for end in ENDINGS),
    "Write to me @highlight today\n@highlight here too\nOne\nTwo\n\n@highlight\n",
    "@highlight\n\nNo article",
    "No highlights.\n\n@highlight\n",
]
# One example with `article` and `highlights`, as TensorFlow serializes it.
EXAMPLE = b"\n2\n\x17\n\x07article\x12\x0c\n\n\n\x08It rains\n\x17\n\nhighlights\x12\t\n\x07\n\x05Rainy"


def story_id(url):
    return hashlib.sha1(url.encode()).hexdigest()


def write_archives(manual, stories):
    """Every split has each of the stories, from the two publishers in turn. One more is in no split."""
    manual.mkdir(parents=True)
    urls = {split: [f"http://news.test/{split}/{n}" for n in range(len(stories))] for split in SPLITS}
    for split, short in SPLITS.items():
        (manual / f"all_{short}.txt").write_text("".join(f"{url}\n" for url in urls[split]))
    pairs = [
        ("unlisted", stories[0]),
        *(pair for split in SPLITS for pair in zip(urls[split], stories, strict=True)),
    ]
    for turn, publisher in enumerate(("cnn", "dailymail")):
        with tarfile.open(manual / f"{publisher}_stories.tgz", "w:gz", compresslevel=1) as archive:
            for url, text in pairs[turn::2]:
                member = tarfile.TarInfo(f"./{publisher}/stories/{story_id(url)}.story")
                member.size = len(text.encode())
                archive.addfile(member, io.BytesIO(text.encode()))
    return manual


def texts(source, split):
    return [tuple(document)[:3] for document in source.read(split)]


def refusal(name, cause):
    with pytest.raises(UserError, match=cause) as caught:
        list(open_source(name).read())
    assert "\n" not in str(caught.value)
    return str(caught.value)


@pytest.fixture(autouse=True)
def data_dir(tmp_path, monkeypatch):
    def refuse(url, **options):
        raise ConnectionError("downloads are off")

    if HAS_TFDS:
        monkeypatch.setattr("tensorflow_datasets.core.download.downloader._open_url", refuse)
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    return tmp_path


@pytest.fixture
def manual(data_dir):
    return write_archives(data_dir / "downloads" / "manual", STORIES)


@pytest.fixture
def without_tfds(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)


@pytest.fixture
def prepared(manual, tmp_path_factory, monkeypatch):
    """What TFDS's real builder makes of the archives, with stand-ins for unpacking and for TensorFlow."""
    tfds = pytest.importorskip("tensorflow_datasets")
    from tensorflow_datasets.summarization import cnn_dailymail as real

    unpacked = tmp_path_factory.mktemp("unpacked")
    for path in manual.glob("*.tgz"):
        with tarfile.open(path) as archive:
            archive.extractall(unpacked, filter="data")
    paths = {f"{short}_urls": manual / f"all_{short}.txt" for short in SPLITS.values()}
    paths |= {"cnn_stories": unpacked, "dm_stories": unpacked}

    def as_gfile(path, mode):
        return open(path, mode, encoding="utf-8", newline="\n")

    gfile = SimpleNamespace(listdir=os.listdir, GFile=as_gfile)
    with monkeypatch.context() as patch:
        patch.setitem(vars(real), "tf", SimpleNamespace(io=SimpleNamespace(gfile=gfile)))
        patch.setattr(tfds.download.DownloadManager, "download_and_extract", lambda *_: paths)
        builder = real.CnnDailymail(data_dir=unpacked / "data")
        config = tfds.download.DownloadConfig(try_download_gcs=False, num_shards=2)
        builder.download_and_prepare(download_config=config, file_format="parquet")
    assert builder.version == "3.4.0" and set(real._DL_URLS.values()) == set(cnn_dailymail.URLS.values())
    return unpacked / "data" / "cnn_dailymail" / "3.4.0"


def test_cnn_dailymail_is_what_tfds_makes_of_it(prepared):
    for columns in (Columns(), Columns(summary="publisher")):
        ours, theirs = open_source("tfds:cnn_dailymail", columns), open_source(prepared, columns)
        assert ours.splits == theirs.splits == tuple(SPLITS)
        for split in SPLITS:
            assert texts(ours, split) == texts(theirs, split)
            assert len(texts(ours, split)) == len(STORIES) - 2


def test_the_users_archives_need_no_tfds_and_are_read_once(manual, without_tfds, capsys):
    first = (story_id("http://news.test/test/0"), "Le café opens. It is big.", ("Café opens.\nIt is big.",))
    assert first in texts(open_source("tfds:cnn_dailymail"), "test")
    assert capsys.readouterr().out == ""
    (manual / "cnn_stories.tgz").unlink()
    for name in ("tfds:cnn_dailymail", "tfds:cnn_dailymail:3.*.*", "tfds:cnn_dailymail:3.4.0"):
        assert first in texts(open_source(name), "test")


def test_preparing_holds_neither_many_files_nor_the_text(data_dir):
    """At full size the stories are 300,000 files and over a gigabyte."""
    pytest.importorskip("resource")
    write_archives(data_dir / "downloads" / "manual", ["word " * 8000 + "\n@highlight\nWords"] * 200)
    code = """
import resource, sys, tracemalloc
from ntsumm.data.readers import open_source
sys.modules["tensorflow_datasets"] = None
resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))
tracemalloc.start()
source = open_source("tfds:cnn_dailymail")
print(tracemalloc.get_traced_memory()[1])
tracemalloc.stop()
print(sum(1 for _ in source.read()))
"""
    peak, count = map(int, subprocess.check_output([sys.executable, "-c", code], timeout=120).split())
    assert count == 600 and peak < 600 * 40_000 / 4


@needs_tfds
def test_downloads_only_what_is_missing_and_checks_it(manual, monkeypatch):
    from tensorflow_datasets.core.download import checksums, downloader

    url, content = cnn_dailymail.URLS["all_val.txt"], (manual / "all_val.txt").read_bytes()
    (manual / "all_val.txt").unlink()

    @contextlib.contextmanager
    def serve(asked, **options):
        assert asked == url
        yield SimpleNamespace(url=url, headers={}), [content]

    monkeypatch.setattr(downloader, "_open_url", serve)
    refusal("tfds:cnn_dailymail", "NonMatchingChecksum")
    known = checksums.UrlInfo(len(content), hashlib.sha256(content).hexdigest(), "all_val.txt")
    monkeypatch.setattr(checksums, "get_all_url_infos", lambda: {url: known})
    assert len(texts(open_source("tfds:cnn_dailymail"), "validation")) == len(STORIES) - 2


@pytest.mark.parametrize(
    "cause", [pytest.param("downloads are off", marks=needs_tfds), "install tensorflow_d"]
)
def test_without_a_download_it_says_what_to_fetch_and_where_to_put_it(manual, cause, request):
    if "install" in cause:
        request.getfixturevalue("without_tfds")
    for name in ("cnn_stories.tgz", "all_val.txt"):
        (manual / name).unlink()
    message = refusal("tfds:cnn_dailymail", cause)
    assert f"put in {manual}: cnn_stories.tgz from https://" in message
    assert "all_val.txt from" in message and "dailymail_stories" not in message


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("cnn_stories.tgz", lambda _: b"<html>Quota exceeded</html>"),
        ("dailymail_stories.tgz", lambda data: data[: len(data) // 2]),
        ("dailymail_stories.tgz", lambda data: data[:-8] + bytes(4) + data[-4:]),
        ("all_test.txt", lambda _: b"<html>Not found</html>"),
    ],
)
def test_a_damaged_download_is_named_and_leaves_nothing(manual, data_dir, name, damage):
    (manual / name).write_bytes(damage((manual / name).read_bytes()))
    refusal("tfds:cnn_dailymail", f"{name}: .*again")
    assert not list((data_dir / "ntsumm").iterdir())


def write_tfrecord(path, payloads):
    writer = RecordWriter(str(path))
    for data in payloads:
        writer.write(data)
    writer.close()


def write_array_record(path, payloads):
    module = pytest.importorskip("array_record.python.array_record_module")
    writer = module.ArrayRecordWriter(str(path), "group_size:2")
    for data in payloads:
        writer.write(data)
    writer.close()


@pytest.mark.parametrize(
    ("form", "write"), [("tfrecord", write_tfrecord), ("array_record", write_array_record)]
)
def test_other_prepared_forms(prepared, form, write, manual, monkeypatch):
    import pyarrow.parquet as pq

    expected = texts(open_source("tfds:cnn_dailymail"), "train")
    for shard in list(prepared.glob("*.parquet-*")):
        write(shard.with_name(shard.name.replace("parquet", form)), pq.read_table(shard)["data"].to_pylist())
        shard.unlink()
    info = prepared / "dataset_info.json"
    info.write_text(json.dumps(json.loads(info.read_text()) | {"fileFormat": form}))
    monkeypatch.setenv("TFDS_DATA_DIR", str(prepared.parent.parent))
    assert texts(open_source("tfds:cnn_dailymail"), "train") == expected


def test_any_prepared_dataset_by_its_declared_features(prepared, data_dir):
    info = prepared / "dataset_info.json"
    keys = {"input": "highlights", "output": "publisher"}
    info.write_text(json.dumps(json.loads(info.read_text()) | {"supervisedKeys": keys}))
    (data_dir / "mine" / "short").mkdir(parents=True)
    folder = prepared.rename(data_dir / "mine" / "short" / "1.0.0")
    key = story_id("http://news.test/train/0")
    for name in ("tfds:mine", "tfds:mine/short:1.0.0"):
        assert (key, "Café opens.\nIt is big.", ("dm",)) in texts(open_source(name), "train")
    named = open_source("tfds:mine", Columns(article="article"))
    assert (key, "Le café opens. It is big.", ("dm",)) in texts(named, "train")
    next(folder.glob("*-train.*")).unlink()
    refusal("tfds:mine", "train split has 1 of its 2 files")


@needs_tfds
def test_another_builder_prepares_its_dataset_and_tfds_is_left_as_it_was(capsys):
    import tensorflow_datasets as tfds

    class WeatherNotes(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = tfds.features.FeaturesDict(
                {"long": tfds.features.Text(), "short": tfds.features.Text()}
            )
            return tfds.core.DatasetInfo(builder=self, features=features, supervised_keys=("long", "short"))

        def _split_generators(self, manager):
            return {"train": self._generate_examples()}

        def _generate_examples(self):
            yield 0, {"long": "It rains", "short": "Rainy"}

    visible = tfds.core.visibility.get_availables()
    assert [row[1:] for row in texts(open_source("tfds:weather_notes"), "train")] == [
        ("It rains", ("Rainy",))
    ]
    assert capsys.readouterr().out == "" and tfds.core.visibility.get_availables() == visible


@needs_tfds
@pytest.mark.skipif(importlib.util.find_spec("tensorflow") is not None, reason="TensorFlow is installed")
def test_a_builder_that_needs_tensorflow_says_so(manual, capsys):
    for name in ("train", "val", "test"):
        (manual / f"{name}.json").write_text("[]")
    refusal("tfds:samsum", "install tensorflow .*or copy a prepared dataset to")
    assert "TensorFlow" not in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("tfds:", "expected tfds:NAME"),
        pytest.param("tfds:cnn_dailymale", "not found.*check the name", marks=needs_tfds),
        pytest.param("tfds:cnn_dailymail:9.0.0", r"preparing failed.*9\.0\.0", marks=needs_tfds),
        pytest.param("tfds:samsum", "preparing failed.*corpus", marks=needs_tfds),
    ],
)
def test_names_that_cannot_be_opened(name, cause):
    refusal(name, cause)


def test_without_tfds_records_are_read_and_only_preparing_is_refused(tmp_path, without_tfds):
    write_tfrecord(tmp_path / "a.tfrecord", [EXAMPLE])
    (tmp_path / "a.bin").write_bytes(struct.pack("<q", len(EXAMPLE)) + EXAMPLE)
    for name in ("a.tfrecord", "a.bin"):
        assert [row[1:] for row in texts(open_source(tmp_path / name), None)] == [("It rains", ("Rainy",))]
    refusal("tfds:samsum", r"install tensorflow_datasets \(on Python 3.14\), or")


def test_any_changed_byte_of_a_tfrecord_is_noticed(tmp_path):
    path = tmp_path / "a.tfrecord"
    write_tfrecord(path, [EXAMPLE, EXAMPLE])
    whole = path.read_bytes()
    for place in range(len(whole)):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        refusal(path, rf"a\.tfrecord, record {1 + 2 * place // len(whole)}: .*(damaged|cut short)")


@needs_tfds
def test_examples_of_every_type_agree_with_tensorflows_schema():
    from tensorflow_datasets.proto import tf_example_pb2

    example = tf_example_pb2.Example()
    features = example.features.feature
    features["texts"].bytes_list.value.extend([b"", b"\xff"])
    features["floats"].float_list.value.extend([0.5, -2])
    features["int"].int64_list.value.append(-(2**40))
    features["empty"].bytes_list.SetInParent()
    features["unset"].SetInParent()
    (row,) = example_rows([example.SerializeToString()], "a.bin")
    assert row[1] == {
        "texts": [b"", b"\xff"],
        "floats": [0.5, -2],
        "int": -(2**40),
        "empty": None,
        "unset": None,
    }
