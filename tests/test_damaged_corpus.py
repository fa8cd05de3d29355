"""A corpus that is not as it was written is called damaged, by file, and is prepared again."""

import shutil
from pathlib import Path

import pytest
from support import copy_task, write_jsonl

import ntsumm
from ntsumm.data.corpus import FILES, MANIFEST, Corpus
from ntsumm.data.prepare import prepared_from

RELEASED = Path(__file__).parent / "released" / "format-1" / "corpus"
HARMS = {
    "zeroed": lambda data: bytes(len(data)),
    "end zeroed": lambda data: data[: -len(data) // 4].ljust(len(data), b"\0"),
    "cut": lambda data: data[: len(data) // 2],
    "cut at a line": lambda data: data[: data.rfind(b"\n", 0, -1) + 1],
    "emptied": lambda data: b"",
    "a list": lambda data: b"[]",
    "numbers": lambda data: b"[1, 2]",
    "an object": lambda data: b'{"format": 1}',
}


@pytest.fixture(scope="module")
def fresh(copy_data, tmp_path_factory):
    ntsumm.prepare(copy_data, folder := tmp_path_factory.mktemp("corpus"))
    return folder


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("name", [*FILES, MANIFEST])
def test_damage_is_found_and_named(fresh, tmp_path, released, name):
    path = shutil.copytree(RELEASED if released else fresh, tmp_path / "corpus") / name
    whole = path.read_bytes()
    for harm in HARMS.keys() - ({"end zeroed"} if released and name == "word_pairs.npy" else set()):
        path.write_bytes(HARMS[harm](whole))
        with pytest.raises(ntsumm.UserError, match=f"{name} is damaged"):
            Corpus(tmp_path / "corpus")
    if name != MANIFEST:
        path.unlink()
        with pytest.raises(ntsumm.UserError, match=f"{name} is damaged: it is missing"):
            ntsumm.evaluate(tmp_path / "corpus", baseline="lead1")


@pytest.mark.parametrize("name", ["tokens.bin", "text/validation.jsonl", MANIFEST])
def test_prepare_rebuilds_a_damaged_corpus(fresh, copy_data, tmp_path, name):
    folder = shutil.copytree(fresh, tmp_path / "corpus")
    (folder / name).write_bytes(b"[]")
    ntsumm.prepare(copy_data, folder)
    assert contents(folder) == contents(fresh)


def test_a_damaged_corpus_makes_way_for_training_to_rebuild_it(fresh, tmp_path):
    folder = shutil.copytree(fresh, tmp_path / "corpus")
    (folder / "words.json").write_text("[]")
    assert prepared_from(folder, Corpus(fresh).manifest["source_digest"]) is None and not folder.exists()


def test_rebuilding_removes_nothing_that_it_cannot_make_again(fresh, copy_data, tmp_path):
    folder = shutil.copytree(fresh, tmp_path / "corpus")
    (folder / "tokens.bin").write_bytes(b"")
    other = write_jsonl(tmp_path / "other.jsonl", copy_task(9, 9))
    for data, cause in (
        (other, "something else"),
        (folder / "text", "the data itself"),
        (copy_data, "notes.txt"),
    ):
        if data == copy_data:
            (folder / "text" / "notes.txt").write_text("mine")
        before = contents(folder)
        with pytest.raises(ntsumm.UserError, match=cause):
            ntsumm.prepare(data, folder)
        assert contents(folder) == before
