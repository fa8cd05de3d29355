"""The inspection page: the command that writes it, and its markup."""

import html
import io
import re

from support import copy_task, write_jsonl
from traces import ARTICLE, FIRST, SECOND, made_up

import ntsumm


def visible_text(markup):
    markup = re.sub(r"<(style|script|title)>.*?</\1>", "", markup, flags=re.DOTALL)
    return html.unescape(re.sub("<[^>]*>", "", markup.replace("<br>", "\n")))


def test_the_command_compares_runs_on_an_article_of_a_corpus(trained, tmp_path, command):
    rows, page = copy_task(3, 5), tmp_path / "new" / "page.html"
    corpus = write_jsonl(tmp_path / "corpus.jsonl", rows)
    ntsumm.export(trained, tmp_path / "other")
    (tmp_path / "mine.txt").write_text("The crew left.")
    runs = ("--run", trained, "--run", tmp_path / "other")
    status, printed, said = command(
        "inspect", corpus, *runs, "--id", "5-1", "--summary", tmp_path / "mine.txt", "--output", page
    )
    assert (status, printed) == (0, "") and str(page) in said
    text, summary = visible_text(page.read_text("utf-8")), ntsumm.load(trained).summarize(rows[1]["article"])
    assert [text.count(part) for part in (rows[1]["article"], summary, "The crew left.")] == [1, 2, 2]
    assert str(trained) in text and str(tmp_path / "other") in text


def test_the_command_replaces_only_its_own_pages(trained, tmp_path, command, monkeypatch):
    article, page, other = (tmp_path / name for name in ("article.txt", "page.html", "index.html"))
    article.write_text("The ship left.")
    other.write_text("<!doctype html>\n<p>Mine")
    FIRST.save(page)
    for output in (article, other, tmp_path):
        assert command("inspect", article, "--run", trained, "--output", output)[0] == 2
    assert (article.read_text(), other.read_text()) == ("The ship left.", "<!doctype html>\n<p>Mine")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"The crew left.")))
    assert command("inspect", "-", "--run", trained, "--output", page)[0] == 0
    assert "The crew left." in visible_text(page.read_text("utf-8"))


def test_a_notebook_that_strips_styles_and_scripts_keeps_the_texts_and_the_kinds_of_word():
    third = made_up(ARTICLE, "Otters watched", [7, 1, 2])
    markup = ntsumm.compare({"first": FIRST, "second": SECOND, "third": third})._repr_html_()
    assert all(text in visible_text(markup) for text in (ARTICLE, FIRST.summary, SECOND.summary))
    assert re.findall(r'<(b|mark) [^>]*title="(.*?)">(\w+)</', markup) == [
        ("mark", "generated, not in the article, probability 0.6", "opens"),
        ("b", "generated, probability 0.6", "watched"),
    ]


def test_a_trace_has_the_sources_of_its_own_lines_and_of_given_ones(trained):
    model, article = ntsumm.load(trained), copy_task(1, 5)[0]["article"]
    expected = [[(x["start"], x["end"]) for x in line] for line in model.with_sources(article).sources]
    assert model.trace(article).sources == expected and any(expected)
    text = "The ship left at dawn. The crew slept."
    given = model.trace(text, "The crew slept\n\nZebras danced\nShip left")
    assert [[text[a:b].rstrip(".") for a, b in line] for line in given.sources if line] == [
        ["The crew slept"],
        ["ship left"],
    ]
    assert len(given.sources) == len(given.summary.split("\n"))
