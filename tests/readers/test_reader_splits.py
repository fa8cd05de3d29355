"""Split columns, and ids that are distinct within an input."""

import csv
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import write_jsonl

import ntsumm
from ntsumm.data.prepare import prepared_from, source_digest, write_corpus
from ntsumm.data.readers import Columns, open_source
from ntsumm.errors import UserError

LABELS = ["train", "Dev", " TEST ", "Training", "validation", "test"] * 5
ROWS = [{"Split": label, "text": f"Ferry {i} left.", "summary": "It left."} for i, label in enumerate(LABELS)]


def save(path, rows=ROWS):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    elif path.suffix == ".json":
        path.write_text(json.dumps({"source": "The Gazette", "data": rows}))
    elif path.suffix == ".csv":
        with path.open("w", newline="") as file:
            csv.writer(file).writerows([rows[0], *(row.values() for row in rows)])
    else:
        write_jsonl(path, rows)
    return path


def ids(source, split=None):
    return [document.id for document in source.read(split, summaries=False)]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json", "a.parquet", "folder/train.jsonl"])
def test_a_split_column_is_honoured(tmp_path, name):
    save(tmp_path / name)
    data = tmp_path / name.split("/")[0]
    assert ntsumm.prepare(data, tmp_path / "out")["pairs"] == {"train": 10, "validation": 10, "test": 10}
    expected = [(str(i), f"Ferry {i} left.") for i in range(2, 30, 3)]
    for source in (open_source(data), open_source(tmp_path / "out" / "text")):
        assert [document[:2] for document in source.read("test")] == expected
    result = ntsumm.evaluate(data, baseline="lead1")
    assert (result["split"], result["count"]) == ("test", 10)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([*ROWS[:3], ROWS[0] | {"Split": "holdout"}], "line 4: the split is 'holdout'"),
        ([*ROWS[:3], ROWS[0] | {"Split": None}], "line 4: the split is ''"),
        ([*ROWS[:3], {"text": "a", "summary": "b"}], "line 4: the split is ''"),
        ([{"text": "a", "summary": "b"}, *ROWS], "line 2: has a split, unlike the first row"),
    ],
)
def test_a_row_of_no_known_split_is_refused_where_splits_matter(tmp_path, rows, cause):
    path = save(tmp_path / "a.jsonl", rows)
    with pytest.raises(UserError, match=cause):
        ntsumm.prepare(path, tmp_path / "out")
    assert len(ids(open_source(path))) == len(rows)


def test_a_split_that_no_row_has_is_refused(tmp_path):
    with pytest.raises(UserError, match="no test split; it has train, validation"):
        open_source(save(tmp_path / "a.csv", ROWS[:2])).read("test")


def test_a_broken_file_is_not_said_to_lack_a_split(tmp_path):
    (tmp_path / "a.jsonl").write_text("# Exported on Monday\n" + json.dumps(ROWS[2]))
    with pytest.raises(UserError, match=r"line 1.*broken JSON"):
        open_source(tmp_path / "a.jsonl").read("test")


def test_a_corpus_that_ignored_the_column_serves_its_run_but_is_not_called_prepared(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"split,text,summary\ntrain,One.,a\ntest,Two.,b\ndev,Three.,c\n")
    released = "a0b23800b3859b0086df49abb6b6eb58c5f085fe490c763ae160956dc5635847 []"  # Format 1's.
    unsplit = save(
        tmp_path / "b.csv", [{"text": text, "summary": "a"} for text in ("One.", "Two.", "Three.")]
    )
    write_corpus(open_source(unsplit), released, tmp_path / "old")
    assert prepared_from(tmp_path / "old", source_digest(open_source(tmp_path / "a.csv"), Columns()))
    with pytest.raises(UserError, match="without regard to the split column"):
        ntsumm.prepare(tmp_path / "a.csv", tmp_path / "old")


def test_files_of_one_name_go_by_their_paths(tmp_path):
    for name in ("business/001.txt", "business/002.txt", "tech/001.txt"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("News.")
    assert ids(open_source(tmp_path)) == ["business/001.txt", "002", "tech/001.txt"]


def test_repeated_ids_are_told_apart_and_still_match_predictions(tmp_path):
    for split in ("train", "test"):
        rows = [{"id": id_, "text": "a", "summary": f"{split} {i}"} for i, id_ in enumerate([None, "x", "x"])]
        write_jsonl(tmp_path / "data" / f"{split}.jsonl", rows)
    source = open_source(tmp_path / "data")
    assert ids(source) == ["0", "x", "x#2", "test/0", "test/x", "test/x#2"]
    assert ids(source, "test") == ["0", "x", "x#2"]
    whole = [{"id": document.id, "summary": document.references[0]} for document in source.read()]
    in_order = [{"id": id_, "summary": f"test {i}"} for i, id_ in enumerate("0xx")]
    for rows in (whole, whole[::-1], in_order):
        predictions = write_jsonl(tmp_path / "p.jsonl", rows)
        assert ntsumm.evaluate(tmp_path / "data", predictions=predictions)["rouge1"] == 100
