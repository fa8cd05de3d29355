"""The inspection page: the command that writes it, and how it behaves in a browser."""

import dataclasses
import html
import io
import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import copy_task, write_jsonl
from traces import made_up

import ntsumm
from ntsumm.inspection.record import SkimmedSentence
from ntsumm.text.tokens import tokenize

ARTICLE = "The old bridge reopened today, and otters watched from the bank."
FIRST = made_up(
    ARTICLE,
    "Bridge opens today",
    [2, 3, 4, 12],
    plain_attention_TxS=np.eye(13)[[2, 2, 2, 2]],
    self_attention_TxT=np.eye(4, k=-1),
    selector_S=np.eye(13)[7],
    theta_Z=np.array([0.5, -2.0]),
)
SECOND = made_up(ARTICLE, "Old bridge", [1, 2, 3], read=4)
# The words of a kind that have a background, strongest first.
LIT = """(view, kind) => [...view.querySelectorAll(kind)]
    .map((word) => [word.textContent, getComputedStyle(word).backgroundColor.match(/[\\d.]+/g)[3]])
    .filter(([, alpha]) => alpha > 0).sort((a, b) => b[1] - a[1]).map(([word]) => word)"""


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
    markup = ntsumm.compare({"first": FIRST, "second": SECOND})._repr_html_()
    assert all(text in visible_text(markup) for text in (ARTICLE, FIRST.summary, SECOND.summary))
    assert re.findall(r'<b [^>]*title="(.*?)">(\w+)</b>', markup) == [("generated, probability 0.6", "opens")]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser, tmp_path):
    """Opens a trace's page, or some markup. None may raise an error, or load anything."""
    pages, problems = [], []

    def open_page(shown, **options):
        path = tmp_path / f"{len(pages)}.html"
        if isinstance(shown, str):
            path.write_text(f'<!doctype html><meta charset="utf-8">{shown}', encoding="utf-8")
        else:
            shown.save(path)
        pages.append(page := browser.new_page(offline=True, reduced_motion="reduce", **options))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not problems


def lit(page, kind=".nt-source", view=0):
    return page.locator(".ntsumm").nth(view).evaluate(LIT, kind)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return lit(page)


def test_pointing_at_a_word_lights_what_it_attended_to(show):
    page = show(FIRST)
    words, detail = page.locator(".nt-word"), page.locator(".nt-detail")
    at_rest = ["bridge", "reopened", "today", ".", "The"]
    assert lit(page) == at_rest and re.search(r"topic 1\s+-2.00", detail.inner_text())
    words.nth(2).hover()
    assert lit(page) == ["today", "The"] and lit(page, ".nt-word") == ["opens"]
    assert re.search(
        r"80% copied · gate: copy 75%.*today\s+60%\s+ferry\s+30%", detail.inner_text(), re.DOTALL
    )
    page.mouse.move(0, 0)
    assert lit(page) == at_rest
    page.locator(".nt-source").nth(3).hover()
    assert lit(page, ".nt-word") == ["opens"]
    page.locator(".nt-strip > *").first.hover()
    assert lit(page) == ["bridge", "The"]

    words.nth(2).click()
    for mode, expected in {
        "Before temporal": ["bridge"],
        "Coverage": ["bridge", "reopened", "The"],
        "Selector": ["otters"],
        "Attention": ["today", "The"],
    }.items():
        page.get_by_role("button", name=mode).click()
        assert lit(page) == expected


def test_the_keyboard_moves_through_words_and_summaries(show):
    page = show(ntsumm.compare({"first": FIRST, "second": SECOND}))
    assert press(page, "Tab") == ["bridge", "The"]
    assert press(page, "Tab") == ["reopened", "The"]
    assert press(page, "End", "ArrowLeft") == ["today", "The"]
    assert page.locator(".nt-unread").count() == 0
    assert press(page, "ArrowDown") == ["old", "The"]
    assert page.locator(".nt-unread").count() == 13 - 4
    assert press(page, "ArrowRight", "Escape") == ["old", "bridge", "reopened", "The"]


def test_views_in_one_notebook_leave_each_other_and_the_notebook_alone(show):
    outside = "<p id='outside'><small>Text</small></p>"
    style = "(element) => [...element.computedStyleMap()].map(String)"
    alone = show(outside).locator("#outside small").evaluate(style)
    page = show(outside + FIRST._repr_html_() + SECOND._repr_html_() + FIRST._repr_html_())
    assert page.locator("#outside small").evaluate(style) == alone
    assert page.locator(".nt-detail").count() == 3
    before = [lit(page, view=view) for view in range(3)]
    last = page.locator(".ntsumm").last
    last.get_by_role("button", name="Before temporal").click()
    last.locator(".nt-word").nth(1).hover()
    assert [lit(page, view=view) for view in range(3)] == [*before[:2], ["bridge"]]


def test_users_text_stays_text(show):
    text = "</script><!-- <u>a</u> &amp; \"b' </title> $x$"
    trace = made_up(f"{text} \ud800{text}", text, [1] * 29, read=28, runners_up=[[(text, 0.3)]] * 29)
    page = show(ntsumm.compare({text: trace}))
    assert page.locator(".nt-text").all_text_contents() == [f"{text}∎", f"{text} ?{text}"]
    assert page.locator(".nt-summary strong").text_content() == text and text in page.title()
    page.locator(".nt-word").first.hover()
    assert text in page.locator(".nt-detail").text_content()
    assert page.locator("u").count() == 0 and page.locator("script").count() == 1


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_a_far_word_comes_into_sight_in_either_scheme_and_at_any_width(show, scheme, width):
    trace = made_up("Water rose. " * 700 + "w" * 300 + " Otters left.", "Otters swam", [2101, 2102, 2103])
    page = show(trace, color_scheme=scheme, viewport={"width": width, "height": 700})
    press(page, "Tab")
    for word in (page.locator(".nt-word").first, page.locator(".nt-source").nth(2101)):
        box = word.bounding_box()
        assert (
            page.evaluate("(at) => document.elementFromPoint(at.x + 5, at.y + 5).textContent", box)
            == "Otters"
        )
    article, summary = (page.locator(pane).bounding_box() for pane in (".nt-article", ".nt-summary"))
    assert (article["y"] == summary["y"]) == (width > 1000)
    assert page.evaluate("[document.body.scrollWidth <= innerWidth, scrollY]") == [True, 0]

    def style(selector, name):
        return page.locator(selector).evaluate("(element, name) => getComputedStyle(element)[name]", name)

    ink, paper = (int(re.findall(r"\d+", style("html", name))[1]) for name in ("color", "backgroundColor"))
    assert (paper - ink if scheme == "light" else ink - paper) > 180
    for name in ("color", "fontWeight"):
        assert style(".nt-word.nt-copied", name) != style(".nt-word.nt-generated", name)


def test_the_whole_document_shows_with_the_skimmers_scores_and_what_each_model_read(show):
    text = "Otters swim. The bridge reopened. " + "Rain fell. " * 400 + "It ended."
    opening = made_up(text, "Otters", [0, 1], read=3)
    skimmed = dataclasses.replace(
        opening,
        article_tokens=tokenize(text)[3:6],
        skimmed=[SkimmedSentence(0, 12, 0.1), SkimmedSentence(13, 33, 0.4)],
    )
    page = show(ntsumm.compare({"skimmed": skimmed, "opening": opening}))
    assert page.locator(".nt-article > .nt-text").inner_text() == text
    assert press(page, "Tab")[0] == "The"
    assert page.locator(".nt-source.nt-unread").all_inner_texts() == ["Otters", "swim", "."]
    page.get_by_role("button", name="Skimmer").click()
    assert lit(page, ".nt-sentence") == ["The bridge reopened.", "Otters swim."] and lit(page) == []
