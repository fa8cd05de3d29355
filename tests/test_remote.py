"""gs:// folders, through the real gcsfs and an emulator of the service."""

import json
import re
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import fsspec.config
import pytest
from emulator import serving
from gcsfs.core import GCSFileSystem
from processes import assert_same_run
from support import read_jsonl, tiny

import ntsumm
from ntsumm import UserError
from ntsumm.runs import lease, remote
from ntsumm.runs.bucket import BucketFolder
from ntsumm.runs.folder import MANIFEST

SMALL = tiny("pointer_generator", {"train.steps": 9, "train.checkpoint_every": 2, "decode.beam_size": 1})
RELEASED = Path(__file__).parent / "released" / "format-1"


@pytest.fixture(autouse=True)
def service(monkeypatch):
    with serving() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setitem(fsspec.config.conf, "gs", {"token": "anon"})  # Its variable is read on import.
        monkeypatch.setattr(lease, "RENEW_SECONDS", 0.3)
        yield server


@pytest.fixture
def bucket(service):
    files = GCSFileSystem(use_listings_cache=False)
    assert files.credentials.method == "anon" and files.base.startswith("http://127.0.0.1:")
    return files


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_a_run_in_a_bucket_resumes_like_a_local_one_through_a_failed_upload(
    service, bucket, copy_data, tmp_path, capsys
):
    for name, data in contents(copy_data).items():
        bucket.pipe(f"b/text/{name}", data)
    ntsumm.prepare("gs://b/text", "gs://b/corpus")
    service.mishap = lambda method, name: 403 * name.startswith("run/checkpoints/2/params")
    ntsumm.train(SMALL, "gs://b/corpus", "gs://b/run", steps=8)
    assert "an upload failed" in capsys.readouterr().err
    bucket.pipe("b/run/checkpoints/9/_CHECKPOINT_METADATA", b"an upload that was cut short")
    bucket.pipe(f"b/run/{lease.LEASE}", b"a writer that died")
    ntsumm.train(SMALL, "gs://b/corpus", "gs://b/run")
    ntsumm.train(SMALL, copy_data, tmp_path, steps=8)
    ntsumm.train(SMALL, copy_data, tmp_path)
    assert_same_run(remote.fetch("gs://b/run"), tmp_path)
    kept = {name.split("/")[3] for name in bucket.find("b/run/checkpoints")}
    assert kept == {path.name for path in tmp_path.glob("checkpoints/*")} and "2" not in kept
    ntsumm.export("gs://b/run", "gs://b/model")
    assert (
        ntsumm.evaluate("gs://b/text/test.jsonl", "gs://b/model")["rouge1"]
        == ntsumm.evaluate(copy_data, tmp_path)["rouge1"]
    )


def test_a_run_that_the_first_release_published_opens(bucket):
    files = contents(RELEASED / "run")
    for name, data in (files | {".ntsumm-index.json": json.dumps(list(files)).encode()}).items():
        bucket.pipe(f"b/run/{name}", data)
    assert contents(remote.fetch("gs://b/run")) == files
    row = read_jsonl(RELEASED / "expected.jsonl")[0]
    assert ntsumm.load("gs://b/run").summarize([row["article"]]) == [row["summary"]]


def test_folders_made_in_the_console_are_no_files(service, bucket):
    for name in ("data/train.csv", "data/more/test.csv", "data2/other.csv"):
        bucket.pipe(f"b/{name}", b"text")
    objects = service.storage.objects["b"]
    for name in ("data/", "data/more/", "data/empty/", "new/"):
        objects[name] = objects["data/train.csv"] | {"name": name, "size": "0"}
    assert "b/data/more/" in bucket.find("b/data")
    for address in ("gs://b/data", "gs://b/data/"):
        assert contents(remote.fetch(address)) == {"train.csv": b"text", "more/test.csv": b"text"}
    assert len(contents(remote.fetch("gs://b"))) == 3
    with remote.writable("gs://b/new", MANIFEST) as (folder, _):
        assert not contents(folder)


def test_a_bucket_in_use_or_with_other_contents_is_refused(bucket, copy_data):
    with remote.writable("gs://b/run", MANIFEST), pytest.raises(UserError, match="another process"):
        ntsumm.train(SMALL, copy_data, "gs://b/run")
    bucket.pipe("b/photos/cat.png", b"cat")
    for run in ("gs://b/photos", "gs://b/photos/cat.png"):
        with pytest.raises(UserError, match="already holds"):
            ntsumm.train(SMALL, copy_data, run)
    with pytest.raises(UserError, match="no such file"):
        ntsumm.train(SMALL, "gs://b/nothing", "gs://b/run")
    with pytest.raises(UserError, match="gs://none/run: no such bucket"):
        ntsumm.train(SMALL, copy_data, "gs://none/run")


@pytest.mark.parametrize(
    ("index", "cause"),
    [
        (b'["../../../../outside"]', "outside itself"),
        (b'["lost"]', "lost, which is missing"),
        (b"[1", "damaged"),
    ],
)
def test_a_bad_index_is_refused(bucket, index, cause):
    bucket.pipe(f"b/odd/{remote.INDEX}", index)
    with pytest.raises(UserError, match=cause):
        remote.fetch("gs://b/odd")


@pytest.mark.parametrize("earlier", [None, b"", b"a writer that died"])
def test_of_two_writers_that_both_find_the_lease_free_one_gets_it(bucket, earlier, monkeypatch):
    if earlier is not None:
        bucket.pipe(f"b/run/{lease.LEASE}", earlier)
    both, replace = threading.Barrier(2, timeout=30), BucketFolder.replace

    def at_the_same_time(folder, name, generation, content):
        if re.fullmatch(rb"\w+", content):  # A first claim: no renewal and no release.
            both.wait()
        return replace(folder, name, generation, content)

    def gets_it(_):
        try:
            with lease.leased(BucketFolder("gs://b/run")):
                return True
        except UserError:
            return False

    monkeypatch.setattr(BucketFolder, "replace", at_the_same_time)
    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(gets_it, range(2))) == [False, True]


def test_a_writer_that_lost_its_lease_leaves_the_folder_to_the_new_one(bucket, monkeypatch, tmp_path):
    monkeypatch.setattr(lease, "RENEW_SECONDS", 0.01)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(UserError, match="another process"), remote.writable("gs://b/run", MANIFEST) as held:
        folder, publish = held
        folder.mkdir(parents=True)
        (folder / "late").touch()
        bucket.pipe(f"b/run/{lease.LEASE}", b"the new writer")
        time.sleep(0.1)
        publish()
    assert bucket.cat(f"b/run/{lease.LEASE}") == b"the new writer" and not bucket.exists("b/run/late")


def test_readers_see_the_old_files_until_a_failed_upload_is_made_up_for(service):
    with remote.writable("gs://b/run", MANIFEST) as (folder, publish):
        folder.mkdir(parents=True)
        (folder / "old").write_bytes(b"1")
        publish()
        (folder / "old").rename(folder / "new")
        service.mishap = lambda method, name: 403 * (name == "run/new")
        publish()
        service.mishap = lambda method, name: None
        assert contents(remote.fetch("gs://b/run")) == {"old": b"1"}
    assert contents(remote.fetch("gs://b/run")) == {"new": b"1"}


def test_when_the_last_upload_fails_the_copy_outlasts_the_process(service, tmp_path, monkeypatch):
    service.mishap = lambda method, name: 403 * (name == "failing/weights")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    code = """
from ntsumm import UserError
from ntsumm.runs import remote
for name in ("working", "failing"):
    try:
        with remote.writable(f"gs://b/{name}", "manifest") as (folder, publish):
            folder.mkdir(parents=True)
            (folder / "weights").write_text(name)
            publish()
    except UserError as error:
        print(error)
"""
    (line,) = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120).splitlines()
    assert contents(Path(line.partition("is kept in ")[2])) == {"weights": b"failing"}
    assert len(contents(tmp_path)) == 1


@pytest.mark.parametrize("status", [401, 403])
def test_missing_credentials_give_one_line(service, status, command, copy_data, caplog):
    service.mishap = lambda method, name: status
    for arguments in (["prepare", "--data", copy_data, "--out"], ["export", "--out", "gs://b/out", "--run"]):
        code, out, err = command(*arguments, "gs://b/run")
        assert (code, out) == (2, "")
        assert re.fullmatch(r"ntsumm: gs://b/run: access is refused .*gcloud auth.*\n", err)
    assert not caplog.records


def test_a_reader_follows_a_writer_that_prunes(monkeypatch):
    download = BucketFolder.download
    with remote.writable("gs://b/run", MANIFEST) as (folder, publish):
        (folder / "checkpoints" / "1").mkdir(parents=True)
        for name in ("checkpoints/1/a", "checkpoints/1/b", "words"):
            (folder / name).write_text(name)
        publish()

        def overtaken(bucket_folder, name, target):
            if name == "checkpoints/1/b":
                (folder / "checkpoints" / "1").rename(folder / "checkpoints" / "2")
                publish()
            return download(bucket_folder, name, target)

        monkeypatch.setattr(BucketFolder, "download", overtaken)
        copy = remote.fetch("gs://b/run")
    assert contents(copy) == contents(folder)
    assert [path.name for path in copy.glob("checkpoints/*")] == ["2"]
