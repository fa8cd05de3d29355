"""Folders: splits, shard order, and layouts that would lose or repeat data."""

import json

import pytest

from ntsumm.data.readers import open_source
from ntsumm.errors import UserError


def fill(folder, *names):
    """Writes files whose one article is the file's own name."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        record = json.dumps({"text": name, "summary": "Short"})
        (folder / name).write_text(record if name.lower().endswith("jsonl") else name)
    return folder


def articles(source, split=None):
    return [document.article for document in source.read(split, summaries=False)]


def test_splits_and_shard_order(tmp_path):
    train = ["cnn_train_2.jsonl", "cnn_train_10.jsonl", "data/Train-00000-of-00001.jsonl"]
    others = ["README.md", "LICENSE", ".cache/train.jsonl", "dataset_infos.json", "build.py"]
    source = open_source(fill(tmp_path, *train, "DEV.JSONL", "test/contest.jsonl", *others))
    assert (source.name, source.splits) == (str(tmp_path), ("train", "validation", "test"))
    assert articles(source, "train") == train
    assert [document.id for document in source.read("train")] == ["0", "1", "2"]
    assert articles(source, "validation") == ["DEV.JSONL"]
    assert articles(source) == [*train, "DEV.JSONL", "test/contest.jsonl"]
    assert source.files() == [tmp_path / name for name in articles(source)]


def test_an_articles_name_is_not_a_split(tmp_path):
    names = ["energy-source.txt", "test.txt", "train_crash.txt"]
    source = open_source(fill(tmp_path, *names))
    assert (source.splits, articles(source)) == ((), names)


def test_absent_split_lists_those_present(tmp_path):
    with pytest.raises(UserError, match="no test split; it has train, validation"):
        open_source(fill(tmp_path, "train.jsonl", "val.jsonl")).read("test")
    with pytest.raises(UserError, match="no train split; it has none"):
        open_source(tmp_path / "train.jsonl").read("train")


def test_chunks_are_not_read_beside_the_whole(tmp_path):
    fill(tmp_path, "train.bin", "vocab", "chunked/train_000.bin")
    assert open_source(tmp_path).files() == [tmp_path / "train.bin"]
    assert open_source(tmp_path / "chunked").splits == ("train",)


def test_shards_numbered_after_the_extension(tmp_path):
    fill(tmp_path, "train.tfrecord-00000-of-00002", "train.tfrecord-00001-of-00002")
    assert len(open_source(tmp_path).files()) == 2


def test_runs_and_prepared_corpora_among_the_data_are_passed_over(tmp_path):
    ours = ["corpus/ntsumm-corpus.json", "corpus/text/test.jsonl", "runs/a/.ntsumm", "runs/a/metrics.jsonl"]
    assert open_source(fill(tmp_path, "train.jsonl", *ours)).files() == [tmp_path / "train.jsonl"]


def test_link_back_up_the_tree(tmp_path):
    (fill(tmp_path, "a.jsonl") / "loop").symlink_to(tmp_path)
    assert articles(open_source(tmp_path)) == ["a.jsonl"]


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["README.md"], "holds no data files"),
        (["train.jsonl", "extra.jsonl"], "extra.jsonl: belongs to no split"),
        (["train.jsonl", "test.xlsx"], "test.xlsx: not a known kind"),
        (["a.txt", "b.odt"], "b.odt: not a known kind"),
        (["train.jsonl", "train.csv"], "looks like a copy of train.csv"),
        (["train_test.jsonl"], "names both test and train"),
        (["1.0.0/train.jsonl", "3.0.0/train.jsonl"], "versions 1.0.0, 3.0.0"),
    ],
)
def test_unclear_layouts_are_refused_on_opening(tmp_path, names, cause):
    with pytest.raises(UserError, match=cause):
        open_source(fill(tmp_path, *names))


@pytest.mark.parametrize("name", ["", "no/such/news.csv", "demo:news"])
def test_missing_data(name):
    with pytest.raises(UserError, match="no such"):
        open_source(name)
