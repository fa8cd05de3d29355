"""What `summarize` reads and writes, with a model that repeats its article."""

import csv
import gzip
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pyarrow.parquet as pq
import pytest
from support import read_jsonl, write_jsonl

import ntsumm
from ntsumm.data.readers import read_predictions

TEXTS = ['"No," she said.\nIt shut; café too.', "=SUM(A1) rose.", "", "'-5 fell.", "@ann won.", "+1 more."]
ROWS = [{"id": f"-{i}", "article": text, "summary": text} for i, text in enumerate(TEXTS)]
PAIRS = [(row["id"], row["summary"]) for row in ROWS]


def stand_in(summarize):
    return SimpleNamespace(with_sources=lambda texts, **_: ((summary, []) for summary in summarize(texts)))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(ntsumm, "load", lambda **_: stand_in(iter), raising=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    write_jsonl(tmp_path / "in.jsonl", ROWS)


@pytest.fixture
def piped(command, monkeypatch):
    def run(data, *options):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        return command("summarize", *options)

    return run


def cells(name, delimiter):
    with open(name, encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


@pytest.mark.parametrize(
    "name", ["o.jsonl", "o.json", "o.CSV", "o.tsv", "o.parquet", "o.csv.gz", "o", "o.txt"]
)
def test_what_is_written_reads_back(command, name):
    assert command("summarize", "in.jsonl", "--output", f"~/{name}")[0] == 0
    lines = [(None, text.replace("\n", " ")) for text in TEXTS]
    assert list(read_predictions(name)) == (lines if name == "o.txt" else PAIRS)
    result = ntsumm.evaluate("~/in.jsonl", predictions=f"~/{name}", against=f"~/{name}")
    assert result["rouge1"] == result["against"]["rouge1"] == 100


def test_the_extension_gives_the_form(command):
    for name in ("o.json", "o.csv", "o.tsv", "o.parquet", "o.jsonl.gz"):
        command("summarize", "in.jsonl", "--output", name)
    records = [{"id": id_, "summary": summary} for id_, summary in PAIRS]
    assert json.loads(Path("o.json").read_bytes()) == pq.read_table("o.parquet").to_pylist() == records
    assert list(map(json.loads, gzip.decompress(Path("o.jsonl.gz").read_bytes()).splitlines())) == records
    guarded = [TEXTS[0], "'=SUM(A1) rose.", "", "''-5 fell.", "'@ann won.", "'+1 more."]
    expected = [["id", "summary"], *([f"'-{i}", text] for i, text in enumerate(guarded))]
    assert cells("o.csv", ",") == cells("o.tsv", "\t") == expected


@pytest.mark.parametrize("content", ['{"id": "a", "summary": "An hour of work."}\n', ""])
def test_a_file_is_replaced_only_with_overwrite(command, content):
    Path("o.jsonl").write_text(content)
    status, _, said = command("summarize", "in.jsonl", "--output", "o.jsonl")
    assert (status, Path("o.jsonl").read_text()) == (2, content) and "--overwrite" in said
    assert command("summarize", "in.jsonl", "--output", "o.jsonl", "--overwrite")[0] == 0
    assert len(read_jsonl("o.jsonl")) == len(ROWS)


def test_an_input_is_never_replaced(command, monkeypatch):
    os.link("in.jsonl", "link.jsonl")
    with open("in.jsonl") as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        for given in ("in.jsonl", "-"):
            status, _, said = command("summarize", given, "--output", "link.jsonl", "--overwrite")
            assert status == 2 and "is also an input" in said
    ntsumm.prepare("in.jsonl", "corpus")
    assert command("summarize", "corpus", "--output", "corpus/words.json", "--overwrite")[0] == 2


def test_a_file_that_appears_meanwhile_is_not_replaced(command, monkeypatch):
    def stream(texts):
        yield from texts
        Path("o.jsonl").write_text("mine")

    monkeypatch.setattr(ntsumm, "load", lambda **_: stand_in(stream))
    status, _, said = command("summarize", "in.jsonl", "--output", "o.jsonl")
    assert (status, Path("o.jsonl").read_text()) == (2, "mine") and "already exists" in said
    assert sorted(os.listdir()) == ["in.jsonl", "o.jsonl"]


@pytest.mark.parametrize(
    ("form", "text"),
    [
        ("jsonl", '{"text": "One.", "split": "dev"}\n{"text": "Two.", "split": "test"}\n'),
        ("jsonl", '[\n {\n  "text": "One.", "split": "dev"}, {"text": "Two.", "split": "test"}]'),
        ("csv", '"split","text"\r\ndev,One.\r\ntest,Two.\r\n'),
    ],
)
def test_a_piped_table_is_never_taken_for_an_article(piped, form, text):
    status, printed, said = piped(text.encode())
    assert (status, printed) == (2, "") and f"--format {form}" in said
    lines = ['{"id": "0", "summary": "One."}\n', '{"id": "1", "summary": "Two."}\n']
    assert piped(text.encode(), "--format", form)[1] == "".join(lines)
    assert piped(text.encode(), "--format", form, "--split", "test")[1] == lines[1]
    assert piped(text.encode(), "--format", form, "--split", "train")[0] == 2
    assert piped(text.encode(), "--format", "txt")[1].split() == text.split()


def test_prose_is_piped_in_any_encoding(piped):
    assert piped("Story, continued\nÉté.".encode("mac-roman"), "--encoding", "mac-roman")[1] == (
        "Story, continued\nÉté.\n"
    )


def test_the_format_overrides_the_extension(command):
    Path("in.jsonl").rename("in.txt")
    assert len(command("summarize", "in.txt", "--format", "jsonl")[1].splitlines()) == len(ROWS)


def test_ids_are_distinct_across_arguments(command):
    names = ["a/1.txt", "b/1.txt", "b/2.txt", "a/x.csv", "b/x.csv"]
    for path in map(Path, names):
        path.parent.mkdir(exist_ok=True)
        path.write_text("text\nNews.\n")
    printed = command("summarize", *names)[1]
    assert [json.loads(line)["id"] for line in printed.splitlines()] == [*names[:2], "2", "0", "b/x.csv/0"]


def test_predictions_in_utf8_go_with_data_in_another_encoding(command):
    Path("a.csv").write_text("text,summary\nÉté brûlant,Été brûlant\nNoël,Noël\n", "cp850")
    command("summarize", "a.csv", "--encoding", "cp850", "--output", "o.txt")
    assert Path("o.txt").read_text("utf-8") == "Été brûlant\nNoël\n"
    assert ntsumm.evaluate("a.csv", predictions="o.txt", encoding="cp850")["rouge1"] == 100
    ntsumm.prepare("a.csv", "corpus", encoding="cp850")
    assert "brûlant" in json.loads(Path("corpus/words.json").read_bytes())


def run_apart(setup, *arguments, **environment):
    code = f"import sys; from ntsumm.cli import main; {setup}; sys.exit(main())"
    environment = os.environ | {"PYTHONPATH": str(Path(ntsumm.__file__).parent.parent)} | environment
    return subprocess.run(
        [sys.executable, "-B", "-c", code, *arguments], capture_output=True, env=environment
    )


def test_standard_output_is_utf8_in_any_locale():
    arguments = ("evaluate", "--data", "in.jsonl", "--baseline", "lead1")
    assert "F1 × 100".encode() in run_apart("pass", *arguments, LC_ALL="C", PYTHONUTF8="0").stdout


def test_a_write_with_no_room_names_the_path():
    setup = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (150, 150))"
    done = run_apart(setup, "prepare", "--data", "in.jsonl", "--out", "corpus")
    assert done.returncode == 2 and f"{Path('corpus').absolute()}: File too large" in done.stderr.decode()
    assert os.listdir() == ["in.jsonl"]
