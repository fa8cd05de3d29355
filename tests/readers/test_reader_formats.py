"""The same pairs read alike in every format, and the real samples read to the right pairs."""

import csv
import gzip
import io
import json
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from tensorboard.summary.writer.record_writer import RecordWriter

from ntsumm.data.readers import Columns, Document, open_source, read_predictions
from ntsumm.errors import UserError

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared" / "data"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real corpora are absent")

PAIRS = [
    ("Le café de l’île a rouvert, mardi. Il coûte 5 € : très cher.", "Le café rouvre.\nC’est cher."),
    ('"No," said the mayor; the bridge stays shut.', "Bridge stays shut"),
]
RECORDS = [{"article": article, "highlights": summary} for article, summary in PAIRS]
EXPECTED = [Document(str(index), article, (summary,)) for index, (article, summary) in enumerate(PAIRS)]


def table(delimiter=",", header=("article", "highlights"), rows=PAIRS, **options):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n", **options).writerows([header, *rows])
    return text.getvalue()


def json_lines(records=RECORDS):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def parquet(records=RECORDS):
    file = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(records), file)
    return file.getvalue()


def tagged(summary, tag):
    return " ".join(f"<{tag}> {line} </{tag}>" for line in summary.split("\n"))


def examples():
    """`tf.Example` records, in protobuf's wire format by hand."""

    def field(number, data):
        size = bytes([len(data)] if len(data) < 128 else [len(data) % 128 + 128, len(data) // 128])
        return bytes([8 * number + 2]) + size + data

    def feature(name, text):
        return field(1, field(1, name.encode()) + field(2, field(1, field(1, text.encode()))))

    return [field(1, feature("article", a) + feature("abstract", tagged(s, "s"))) for a, s in PAIRS]


def see_bin():
    return b"".join(struct.pack("<q", len(example)) + example for example in examples())


def tfrecord():
    file = io.BytesIO()
    for example in examples():
        RecordWriter(file).write(example)
    return file.getvalue()


@pytest.fixture
def save(tmp_path):
    def save(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def read(path, columns=None, **options):
    return list(open_source(path, columns or Columns()).read(**options))


SAME_PAIRS = {
    "a.csv": table(),
    "a.tsv": table("\t"),
    "a.csv.gz": gzip.compress(table().encode()),
    "UPPER.CSV": table(header=(" ARTICLE ", " Highlights")),
    "semicolons.csv": table(";"),
    "all-quoted.csv": table(quoting=csv.QUOTE_ALL),
    "bom.csv": table().encode("utf-8-sig"),
    "utf16.csv": table("\t").encode("utf-16"),
    "windows.csv": table(";").replace("\n", "\r\n").encode("cp1252"),
    "old-mac.csv": table().replace("\n", "\r"),
    "decomposed.csv": table().replace("é", "e\u0301"),
    "no-break.csv": table().replace(" :", "\u00a0:"),
    "title.csv": 'The "article, export\n;\n\n' + table(";") + ";\n\n",
    "joined.csv": table(rows=PAIRS[:1]) + "\ufeff" + table(rows=PAIRS[1:]),
    "index.csv": table(header=("", "text", "summary"), rows=[("7", *pair) for pair in PAIRS]),
    "pandas-lists.csv": table(rows=[(article, summary.split("\n")) for article, summary in PAIRS]),
    "index-last.csv": table(header=("text", "summary", ""), rows=[(*pair, "7") for pair in PAIRS]),
    "numpy-lists.csv": table(rows=[(article, np.array(summary.split("\n"))) for article, summary in PAIRS]),
    "wide.csv": table(
        header=(*(f"feature_{i}" for i in range(600)), "text", "summary"),
        rows=[(*range(600), *pair) for pair in PAIRS],
    ),
    "a.jsonl": json_lines(),
    "a.jsonl.gz": gzip.compress(json_lines().encode()),
    "utf16.jsonl": json_lines().replace("\n", "\r\n\r\n").encode("utf-16"),
    "windows.jsonl": json_lines().encode("cp1252"),
    "lines.json": json_lines(),
    "array.json": json.dumps(RECORDS, indent=2),
    "pretty.jsonl": "\n".join(json.dumps(record, indent=2) for record in RECORDS),
    "wrapped-pretty.json": json.dumps({"data": RECORDS}, indent=2),
    "utf16-unmarked.csv": table().encode("utf-16-le"),
    "wrapped.json": json.dumps({"version": 1, "data": RECORDS}),
    "keyed.json": json.dumps(dict(enumerate(RECORDS))),
    "pandas.json": json.dumps({key: {i: row[key] for i, row in enumerate(RECORDS)} for key in RECORDS[0]}),
    "publisher.jsonl": json_lines([record | {"source": "The Gazette"} for record in RECORDS]),
    "a.parquet": parquet(),
    "a.parquet.gz": gzip.compress(parquet()),
    "pandas.parquet.gzip": parquet(),
    "lists.parquet": parquet([{"Document": [a], "Summary": s.split("\n")} for a, s in PAIRS]),
    "a.bin": see_bin(),
    "a.tfrecord": tfrecord(),
}


@pytest.mark.parametrize("name", SAME_PAIRS)
def test_same_pairs_in_any_form(save, name):
    assert read(save(name, SAME_PAIRS[name])) == EXPECTED


@pytest.mark.parametrize(
    "names", [("val.txt.src", "val.txt.tgt.tagged"), ("src-a.txt", "tgt-a.txt"), ("A.SOURCE", "A.TARGET")]
)
def test_parallel_text(save, tmp_path, names):
    source = save(names[0], "".join(article + "\n" for article, _ in PAIRS))
    target = save(names[1], "\n".join(tagged(summary, "t") for _, summary in PAIRS))
    assert read(source) == read(tmp_path) == EXPECTED
    assert open_source(source).files() == [source, target]


def test_story(save):
    path = save("ab12.story", "First. \r\n\r\nSecond\n\n@highlight\n\nOne\n\n@highlight\n\nTwo\n")
    assert read(path) == [Document("ab12", "First.\n\nSecond", ("One\nTwo",))]


def test_one_article(save):
    assert read(save("note.txt.gz", gzip.compress(b" Hi.\r\n")), summaries=False) == [("note", "Hi.", ())]
    text = "“Naïve” – that is what the café’s owner called the £5 fee."
    assert read(save("a.txt", f"{text}\r\n".encode("cp1252")), summaries=False) == [("a", text, ())]
    assert read(save("b.txt", ""), summaries=False) == [("b", "", ())]


def test_tsv_that_quotes_nothing(save):
    path = save("a.tsv", 'text\tsummary\n"No," he said.\tA 5" nail\n')
    assert read(path) == [("0", '"No," he said.', ('A 5" nail',))]


def test_lists_in_cells(save):
    cells = ["[]", json.dumps(["Wow 😀", "It's"]), "['Wrapped.'\n \"It's.\"]", "['No' comment']"]
    references = [d.references for d in read(save("a.csv", table(rows=[("a", cell) for cell in cells])))]
    assert references == [(), ("Wow 😀\nIt's",), ("Wrapped.\nIt's.",), ("['No' comment']",)]


def test_a_row_of_data_is_not_taken_for_the_header(save):
    path = save("a.csv", table(header=("kind", "news"), rows=[("story", "It rained. " * 20)] * 3))
    with pytest.raises(UserError, match="line 1: no article column among 'kind', 'news'"):
        read(path, summaries=False)


def test_a_wrappers_own_key_is_not_taken_for_the_article(save):
    path = save("a.json", json.dumps({"source": "The Gazette", "data": RECORDS}))
    assert read(path) == EXPECTED
    with pytest.raises(UserError, match="both this object and those in its list"):
        read(path, summaries=False)
    assert len(read(path, Columns("article"), summaries=False)) == 2


def test_gzipped_parquet_is_unpacked_once(save, monkeypatch):
    monkeypatch.setattr(gzip._GzipReader, "_rewind", None)
    records = [{"text": str(i) * 50, "summary": "a"} for i in range(3000)]
    assert len(read(save("a.parquet.gz", gzip.compress(parquet(records))))) == 3000


def test_single_column_keeps_an_empty_article_in_its_place(save):
    path = save("a.csv", 'text\nOne; two\n""\n\n"Three, four"\n')
    assert [document.article for document in read(path, summaries=False)] == ["One; two", "", "Three, four"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_accents_after_a_megabyte_field(save, name, encoding):
    rows = [("word " * 200_000 + "end", "Long"), *PAIRS]
    records = [{"text": article, "summary": summary} for article, summary in rows]
    texts = {"a.csv": table(rows=rows), "a.jsonl": json_lines(records), "a.json": json.dumps(records)}
    documents = read(save(name, texts[name].encode(encoding)))
    assert [(document.article, *document.references) for document in documents] == rows


@pytest.mark.parametrize("indent", [None, 1])
def test_arrays_as_python_writes_them(save, indent):
    texts = ["Half \ud83d", "\ude00 😀 \\ud83d", 'Says "a": NaN, or }']
    records = [
        {"id": i + 7.0, "text": text, "summary": float("nan"), "n": 10**30} for i, text in enumerate(texts)
    ]
    documents = read(save("a.json", json.dumps(records * 3000, indent=indent)))
    expected = ["Half \ufffd", "\ufffd 😀 \\ud83d", texts[2]]
    assert [document[1:] for document in documents] == [(text, ()) for text in expected] * 3000
    assert documents[0].id == "7"


def test_reading_leaves_the_limit_of_csv_alone(save):
    assert len(read(save("a.csv", table(rows=[("word " * 50_000, "Long")])))) == 1
    assert csv.field_size_limit() == 131_072


@pytest.mark.parametrize(
    ("header", "option", "references"),
    [
        ("summary1,summary2,summary3", None, ("A", "C")),
        ("Reference_1,reference_2,topic1", None, ("A",)),
        ("summary1,summary2,summary3", "summary3", ("C",)),
        ("ann,bob,cy", "Cy, ann", ("C", "A")),
        ('ann,cy,"ann,cy"', "ann,cy", ("C",)),
    ],
)
def test_references_in_several_columns(save, header, option, references):
    path = save("a.csv", f"dialogue,{header}\nHi,A,,C\n")
    assert read(path, Columns(summary=option)) == [("0", "Hi", references)]


@pytest.mark.parametrize(
    ("record", "option", "references"),
    [
        ({"target": ["A.", " ", "B."]}, None, ("A.", "B.")),
        ({"highlights": ["A.", "B."]}, None, ("A.\nB.",)),
        ({"summary": [["A.", "B."], ["C."]]}, None, ("A.\nB.", "C.")),
        ({"target": ["A.", "B."]}, "target:sentences", ("A.\nB.",)),
        ({"Gold": ["A.", "B."]}, "gold:alternatives", ("A.", "B.")),
        ({"summary": None}, None, ()),
        ({"summary": "Use <s> tags"}, None, ("Use <s> tags",)),
        ({"summary": "Half \ud83d"}, None, ("Half \ufffd",)),
    ],
)
def test_summary_values(save, record, option, references):
    path = save("a.jsonl", json.dumps({"id": 7.0, "source": ["One.", "Two."]} | record))
    assert read(path, Columns(summary=option)) == [("7", "One.\nTwo.", references)]


def test_options_name_columns(save):
    path = save("a.csv", "Key,abstract,tldr\n007,NA,Short\n,,Alone\n")
    documents = read(path, Columns(article="abstract", id="key"))
    assert documents == [("007", "NA", ("Short",)), ("1", "", ("Alone",))]


def test_predictions(save):
    path = save("a.jsonl", '{"id": 1, "summary": "Gold", "prediction": "A.\\nB."}\n{"summary": null}\n')
    assert list(read_predictions(path)) == [("1", "A.\nB."), (None, "")]
    assert list(read_predictions(save("a.csv", "ID;Summary\nx;A.\n"))) == [("x", "A.")]
    lines = save("a.out", "<t> A. </t> <t> B. </t>\n\nC.\n")
    assert list(read_predictions(lines)) == [(None, "A.\nB."), (None, ""), (None, "C.")]
    with pytest.raises(UserError, match="holds no summaries"):
        list(read_predictions(save("empty.txt", "")))
    with pytest.raises(UserError, match="No such file"):
        list(read_predictions(lines.with_name("absent.jsonl")))


def test_import_is_light():
    heavy = "{'jax', 'chardet', 'ijson', 'pyarrow', 'tensorflow_datasets'}"
    reading = "next(readers.open_source('docs/article.txt').read(summaries=False))"
    code = f"import sys; from ntsumm.data import readers; {reading}; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)


BAD_FILES = [
    ("a.csv", "", "the file is empty"),
    ("a.csv", "text,summary\n", "holds no documents"),
    ("a.csv", "Title\nid;text;gist\n1;a;b\n", "line 2: no summary column among 'id', 'text', 'gist'"),
    ("a.csv", "text,article,summary\na,b,c\n", "several columns could be the article.*--article-column"),
    ("a.csv", "text,text,summary\na,b,c\n", "several columns.*rename one"),
    ("a.csv", 'text,summary\n"a\nb",c\nd,e,f\n', "line 4: 3 cells where the header has 2"),
    ("a.csv", "text,summary,\na,b,c\n", "line 2: 3 cells"),
    ("a.csv", "text,summary\na\n", "line 2: 1 cell"),
    ("a.csv", 'text,summary\na,"b\nc,d\n', "line 2: a quote in this row is not closed"),
    ("a.csv", 'text,summary\n"a,b\n"c",d\n', "line 2: a quote"),
    ("a.csv", bytes(range(256)) * 9, "not text"),
    ("a.csv", "text,summary\né,b\n\0,c\n", "line 3: holds a NUL"),
    (
        "a.csv",
        b"text,summary\n" + "é,b\n".encode() * 60_000 + b"\xe9,b\n",
        "line 60002: not utf-8",
    ),
    ("a.jsonl", " \n", "the file is empty"),
    ("a.jsonl", json_lines() + '{"article": "a\n' + json_lines(), "line 3: broken JSON"),
    ("a.jsonl", json_lines() + '{"article": "a"', "line 3: broken JSON"),
    ("a.jsonl", json_lines() + '{"article": "a"}', "line 3: no summary column"),
    ("a.jsonl", '{"text": 5, "summary": "a"}', "line 1: 'text' holds 5, not text"),
    ("a.jsonl", '{"text": "a", "summary": [{"b": 1}]}', "'summary' holds {'b': 1}"),
    ("a.jsonl", '{"text": "a", "text": "b", "summary": "c"}', "'text' appears twice"),
    ("a.jsonl", '"text"', "expected an object"),
    ("a.json", "[" * 100_000, "broken JSON"),
    ("a.json", json.dumps(RECORDS)[:-1], "line 1, record 3: broken JSON: .*EOF"),
    ("a.json", '[\n{"text": "a", "summary": "b"},\n{"text" "c"}]', "line 3, record 2: broken JSON"),
    ("a.json", '[{"text": "a", "text": "b", "summary": "c"}]', "record 1: .*'text' appears twice"),
    ("a.json", json.dumps(RECORDS) + json_lines(), "broken JSON: .*trailing"),
    ("a.json", '{"text": ["a", "b"], "summary": ["c", "d"]}', "could be columns"),
    ("a.jsonl.gz", gzip.compress(json_lines().encode())[:-20], "cut short or damaged"),
    ("a.parquet", b"", "not a whole, valid Parquet"),
    ("a.parquet", parquet()[:-9], "not a whole, valid Parquet"),
    ("a.parquet", b"PAR1" + b"\xff" * 60 + parquet()[64:], "not a whole, valid Parquet"),
    ("a.parquet", parquet([{"text": b"\xff", "summary": "a"}]), "row 1: 'text' holds bytes"),
    ("a.bin", see_bin()[:-3], "record 2: the file is cut short"),
    ("a.bin", b"these are model weights", "record 1: its length"),
    ("a.bin", struct.pack("<q", 2) + b"\xff\xff", "not a tf.Example"),
    ("a.array_record", b"junk", "ArrayRecord|array_record package"),
    ("a.src", "One.\n", "no summaries beside it"),
    ("a.txt", "One.\n", "one article with no summary"),
    ("a.xlsx", b"PK", "not a known kind of file"),
]


@pytest.mark.parametrize(("name", "content", "cause"), BAD_FILES, ids=[case[2] for case in BAD_FILES])
def test_bad_files_are_refused_in_one_line(save, name, content, cause):
    path = save(name, content)
    with pytest.raises(UserError, match=cause) as refusal:
        read(path)
    assert str(refusal.value).startswith(str(path))
    assert "\n" not in str(refusal.value)


def test_parallel_files_of_different_length(save):
    save("a.tgt", "One\n")
    with pytest.raises(UserError, match=r"a\.src, line 2: .*a\.tgt has no such line"):
        read(save("a.src", "One\nTwo\n"))


@pytest.mark.parametrize("millions", [11, 100])
@pytest.mark.parametrize(
    ("name", "start", "end", "place"),
    [
        ("a.jsonl.gz", b'{"text": "a"}\n{"text": "', b'"}', ", line 2"),
        ("a.csv.gz", b"text\na\n", b"", ", line 3"),
        ("a.txt.gz", b"", b"", ""),
    ],
)
def test_long_documents_are_refused(save, name, start, end, place, millions):
    content = gzip.compress(start) + gzip.compress(b"x" * 10**6) * millions + gzip.compress(end)
    # The damage at the end of the larger file is never reached.
    path = save(name, content + (b"damage" if millions > 11 else b""))
    with pytest.raises(UserError, match=f"{name}{place}: the document is over the limit of 10,000,000"):
        read(path, summaries=False)


@needs_shared
@pytest.mark.parametrize(
    ("name", "count", "first_id", "first_lines"),
    [
        ("story", 20, "0d43b97000ff852282c89d8d105e41495c0ee9bd", 4),
        ("kaggle.csv", 100, "0001d1afc246a7964130f43ae940af6bc6c57f01", 3),
        ("val.txt.src", 100, "0", 3),
        ("val_013.bin", 368, "0", 4),
    ],
)
def test_real_formats(name, count, first_id, first_lines):
    documents = read(SHARED / "formats" / name)
    assert len(documents) == count
    assert (documents[0].id, len(documents[0].references[0].split("\n"))) == (first_id, first_lines)
    for document in documents:
        (reference,) = document.references
        assert len(document.article) > 100
        assert not any(mark in document.article + reference for mark in ("<s>", "</t>", "@highlight"))


@needs_shared
def test_real_parallel_text_equals_its_parquet_rows():
    rows = {(d.article, d.references) for d in read(SHARED / "cnndm", split="validation")}
    assert {(d.article, d.references) for d in read(SHARED / "formats" / "val.txt.src")} <= rows


@needs_shared
def test_real_corpora():
    assert len(read(SHARED / "orangesum", split="validation")) == 500
    papers = read(SHARED / "scitldr", split="validation")
    assert (len(papers), papers[0].id) == (619, "rJlnfaNYvB")
    assert len(papers[0].references) > 1
    assert len(list(read_predictions(SHARED / "see2017" / "pointer-gen.jsonl.gz"))) == 11_490
