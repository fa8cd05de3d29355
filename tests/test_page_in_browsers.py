"""How the inspection page behaves in Chromium and Firefox, and in a running notebook."""

import dataclasses
import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
import pytest
from playwright.sync_api import Error, sync_playwright
from traces import FIRST, SECOND, made_up

import ntsumm
from ntsumm.inspection.record import SkimmedSentence
from ntsumm.text.tokens import tokenize

BROWSERS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
DESKTOP, PHONE = {"width": 1280, "height": 720}, {"width": 390, "height": 720}
# The words of a kind that have a background, strongest first.
LIT = """(view, kind) => [...view.querySelectorAll(kind)]
    .map((word) => [word.textContent, getComputedStyle(word).backgroundColor.match(/[\\d.]+/g)[3]])
    .filter(([, alpha]) => alpha > 0).sort((a, b) => b[1] - a[1]).map(([word]) => word)"""


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    if not (path := next(filter(None, map(shutil.which, BROWSERS[request.param])), None)):
        pytest.skip(f"{request.param} is not on the PATH")
    with sync_playwright() as playwright:
        # The channel drives an ordinary Firefox, rather than Playwright's own build.
        channel = "moz-firefox" if request.param == "firefox" else None
        launched = getattr(playwright, request.param).launch(executable_path=path, channel=channel)
        try:
            launched.new_page().close()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip(f"{path} is too old for this Playwright; see CONTRIBUTING.md")
        yield launched


@pytest.fixture
def show(browser, tmp_path):
    """Opens a trace's page, or some markup. None may raise an error, or load anything."""
    pages, problems = [], []

    def open_page(shown, mode="Attention", **options):
        path = tmp_path / f"{len(pages)}.html"
        if isinstance(shown, str):
            path.write_text(f'<!doctype html><meta charset="utf-8">{shown}', encoding="utf-8")
        else:
            shown.save(path)
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda request: request.url == path.as_uri() or problems.append(request.url))
        page.goto(path.as_uri())
        for button in page.get_by_role("button", name=mode).all() if mode else ():
            button.click()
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


def to_first_summary(page):
    page.get_by_role("button").filter(visible=True).filter(has_not_text="More").last.focus()
    return press(page, "Tab")


def is_in_sight(element):
    return element.evaluate("""(element) => {
        const [{x, y}] = element.getClientRects();
        return element.contains(document.elementFromPoint(x + 3, y + 8));
    }""")


def style(element, name):
    return element.evaluate("(element, name) => getComputedStyle(element)[name]", name)


@pytest.mark.parametrize("viewport", [DESKTOP, PHONE])
def test_the_page_opens_for_reading_and_each_line_lights_its_source(show, viewport):
    text = "Otters swim. " + "Rain fell. " * 900 + "The old bridge reopened."
    far = text.index("The old")
    trace = made_up(
        text,
        "Otters swim.\nThe bridge reopened.",
        [0] * 8,
        sources=[[(0, 12)], [(far, far + 3), (far + 8, len(text))]],
    )
    page = show(trace, mode=None, viewport=viewport)
    lines, origins = page.locator(".nt-line"), page.locator(".nt-origin")
    assert page.locator(".nt-article > .nt-text").inner_text() == text
    assert lit(page, ".nt-origin") == ["Otters swim.", "The", "bridge reopened."]
    assert lit(page) == [] and not page.locator(".nt-detail").is_visible()
    lines.nth(1).hover()
    assert lit(page, ".nt-origin") == ["The", "bridge reopened."] and is_in_sight(origins.last)
    to_first_summary(page)
    assert lit(page, ".nt-origin") == ["Otters swim."] and is_in_sight(origins.first)
    press(page, "ArrowDown")
    origins.last.hover()
    assert page.locator(".nt-line.nt-current").inner_text() == "The bridge reopened."


def test_words_that_the_article_lacks_stand_out_most_and_are_in_the_key(show):
    text = "Otters crossed the bridge. Beavers watched."
    given = made_up(
        text,
        "Zorblat Smith beavers crossed bridge",
        [0, 0, 0, 1, 3, 4],
        read=5,
        unknown_T=np.arange(6) == 0,
        log_probs_T=np.log([1e-9, 0.5, 0.5, 0.5, 0.001, 0.5]),
    )
    page = show(ntsumm.compare({"own": made_up(text, "Otters", [0, 4], read=5), "given": given}))
    words = page.locator(".nt-summary").last.locator(".nt-word")
    names = ("backgroundColor", "boxShadow", "borderBottomStyle")
    unknown, known, unread, plain, unlikely, _ = ([style(x, name) for name in names] for x in words.all())
    assert unknown == known and len({*map(tuple, (known, unread, plain, unlikely))}) == 4
    assert lit(page, ".nt-word") == ["Zorblat", "Smith"]
    words.nth(3).click()
    key = page.locator(".nt-key")
    terms = ("not in the article", "part that was read", "unlikely", "unknown", "log P", "gate", "∎")
    assert is_in_sight(key.get_by_text("gate")) and all(term in key.inner_text() for term in terms)
    page.get_by_role("button", name="Read").click()
    assert lit(page, ".nt-word") == ["Zorblat", "Smith"]


def test_the_ring_is_on_the_most_attended_occurrence_of_the_word(show):
    attention = np.array([[0.1, 0.5, 0, 0.3, 0.1], [0, 1, 0, 0, 0], [0, 0, 0, 0, 1]])
    trace = made_up("Otters chase other otters.", "Otters swam", [0, 1, 4], attention_TxS=attention)
    page = show(trace)
    page.locator(".nt-word").first.hover()
    assert lit(page)[0] == "chase" and page.locator(".nt-source.nt-peak").all_inner_texts() == ["otters"]
    page.locator(".nt-word").nth(1).hover()
    assert page.locator(".nt-source.nt-peak").count() == 0


def test_only_a_click_chooses_another_model_and_the_article_names_it(show):
    page = show(ntsumm.compare({"first": FIRST, "second": SECOND}))
    note, word = page.locator(".nt-article small"), page.locator(".nt-summary").last.locator(".nt-word").first
    word.hover()
    assert note.inner_text() == "second · 4 of 13 tokens read"
    page.get_by_role("button", name="Coverage").click()
    assert note.inner_text() == "first · 13 of 13 tokens read"
    assert lit(page) == ["The"]  # The only word that attention came back to.
    word.click()
    word.click()
    page.mouse.move(0, 0)
    assert note.inner_text() == "second · 4 of 13 tokens read"


def test_the_keyboard_moves_through_words_and_summaries_and_only_enter_keeps_one(show):
    page = show(ntsumm.compare({"first": FIRST, "second": SECOND}))
    assert to_first_summary(page) == ["bridge", "The"]
    assert press(page, "ArrowRight") == ["reopened", "The"]
    assert press(page, "End", "ArrowLeft", "Enter") == ["today", "The"]
    assert page.locator(".nt-unread").count() == 0
    assert press(page, "Tab") == ["old", "The"]
    assert page.locator(".nt-unread").count() == 13 - 4
    assert press(page, "Shift+Tab", "Shift+Tab") == ["today", "The"]
    assert page.locator(":focus").inner_text() == "Selector"
    assert press(page, "Tab", "ArrowDown", "Enter", "Escape") == ["old", "bridge", "reopened", "The"]
    assert style(page.locator(".nt-word:focus"), "outlineStyle") == "solid"
    assert press(page, "Enter") == ["old", "The"]


def test_on_a_phone_what_is_hidden_has_a_cue_and_buttons_suit_a_finger(show):
    long = made_up(FIRST.article, "Otters watched the bridge. " * 12, [1] * 61)
    page = show(ntsumm.compare({"long": long, "first": FIRST}), viewport=PHONE)
    assert all(button.bounding_box()["height"] >= 44 for button in page.locator(".nt-modes button").all())
    more, last = page.get_by_role("button", name="More"), page.locator(".nt-word").last
    assert not is_in_sight(last)
    for _ in range(5):
        if more.is_visible():
            more.click()
            page.wait_for_timeout(100)
    assert is_in_sight(last) and not more.is_visible()


def test_a_second_tap_lets_go(show, browser):
    page = show(FIRST, viewport=PHONE, has_touch=True)
    at_rest, word = lit(page), page.locator(".nt-word").nth(2)
    # Playwright cannot touch an ordinary Firefox.
    tap = word.tap if browser.browser_type.name == "chromium" else word.click
    tap()
    assert lit(page) == ["today", "The"]
    tap()
    assert lit(page) == at_rest


def test_each_paragraph_runs_in_its_own_direction(show):
    text = "The bridge reopened.\n\nفتح الجسر اليوم"
    page = show(made_up(text, "فتح الجسر\nIt reopened", [4, 5, 0, 2, 3]))
    for pane, words, english, arabic in (
        (".nt-article", ".nt-source", 0, 4),
        (".nt-summary", ".nt-word", 2, 0),
    ):
        box = page.locator(pane).bounding_box()
        left, right = (page.locator(words).nth(i).bounding_box()["x"] - box["x"] for i in (english, arabic))
        assert left < 0.2 * box["width"] and right > 0.8 * box["width"]


def test_views_in_one_notebook_leave_each_other_and_the_notebook_alone(show):
    outside = "<p id='outside'><small>Text</small></p>"
    styles = "(x) => [...getComputedStyle(x)].map((name) => getComputedStyle(x).getPropertyValue(name))"
    alone = show(outside).locator("#outside small").evaluate(styles)
    page = show(outside + FIRST._repr_html_() + SECOND._repr_html_() + FIRST._repr_html_())
    assert page.locator("#outside small").evaluate(styles) == alone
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


def luminance(page, *colours):
    """Of colours painted over each other, as WCAG defines it."""
    painted = page.evaluate(
        """(colours) => {
            const canvas = new OffscreenCanvas(1, 1).getContext("2d");
            for (canvas.fillStyle of colours) canvas.fillRect(0, 0, 1, 1);
            return [...canvas.getImageData(0, 0, 1, 1).data.slice(0, 3)];
        }""",
        list(colours),
    )
    return ((np.array(painted) / 255 + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_a_far_word_comes_into_sight_in_either_scheme_and_at_any_width(show, browser, scheme, width):
    if (scheme, browser.browser_type.name) == ("dark", "firefox"):
        pytest.skip("Playwright cannot set an ordinary Firefox's scheme")
    text = "Water rose. " * 700 + "w" * 300 + " Otters left."
    page = show(
        made_up(text, "Otters rose. Water", [2101, 2102, 2103, 0, 2]),
        color_scheme=scheme,
        viewport={"width": width, "height": 700},
    )
    to_first_summary(page)
    assert is_in_sight(page.locator(".nt-word").first) and is_in_sight(page.locator(".nt-source").nth(2101))
    # A word that is passed over quickly leaves no scroll running.
    page.evaluate("for (const i of [3, 0]) document.querySelectorAll('.nt-word')[i].focus()")
    page.wait_for_timeout(300)
    assert is_in_sight(page.locator(".nt-source").nth(2101))
    article, summary = (page.locator(pane).bounding_box() for pane in (".nt-article", ".nt-summary"))
    assert (article["y"] == summary["y"]) == (width > 1000)
    assert page.evaluate("[document.body.scrollWidth <= innerWidth, scrollY]") == [True, 0]

    paper, ink = (style(page.locator("html"), name) for name in ("backgroundColor", "color"))
    assert (luminance(page, paper) > luminance(page, ink)) == (scheme == "light")
    for selector in ("small", ".nt-generated", ".nt-end"):
        both = [
            luminance(page, paper, *over) + 0.05
            for over in ([], [style(page.locator(selector).last, "color")])
        ]
        assert max(both) / min(both) >= 4.5
    for name in ("color", "fontWeight"):
        assert style(page.locator(".nt-word.nt-copied").first, name) != style(
            page.locator(".nt-word.nt-generated").last, name
        )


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
    assert to_first_summary(page)[0] == "The"
    assert page.locator(".nt-source.nt-unread").all_inner_texts() == ["Otters", "swim", "."]
    page.get_by_role("button", name="Skimmer").click()
    assert lit(page, ".nt-sentence") == ["The bridge reopened.", "Otters swim."] and lit(page) == []


@pytest.fixture
def notebook(tmp_path):
    """The address of a notebook that shows FIRST, in a JupyterLab of its own."""
    pytest.importorskip("jupyterlab")
    cell = nbformat.v4.new_code_cell("from traces import FIRST\nFIRST")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "view.ipynb")
    folders = {f"JUPYTER_{name}_DIR": str(tmp_path) for name in ("RUNTIME", "CONFIG", "DATA")}
    options = (
        "--no-browser --allow-root --ip=127.0.0.1 --LabApp.extension_manager=readonly --LabApp.news_url=None"
    )
    options += " --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
    with subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options.split()],
        cwd=tmp_path,
        env=os.environ | folders | {"PYTHONPATH": str(Path(__file__).parent)},
    ) as server:
        while server.poll() is None and not list(tmp_path.glob("jpserver-*-open.html")):
            time.sleep(0.2)
        found = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())
        yield f"{found['url']}lab/tree/view.ipynb?token={found['token']}"
        server.terminate()


def test_the_view_works_in_a_running_notebook(browser, notebook):
    with browser.new_page(viewport={"width": 1280, "height": 1000}) as page:
        page.set_default_timeout(120_000)
        page.goto(notebook)
        page.get_by_text("| Idle").wait_for()
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")
        page.get_by_role("button", name="Attention").click()
        page.locator(".nt-word").nth(2).click()
        assert lit(page) == ["today", "The"]
        assert press(page, "ArrowLeft") == ["reopened", "The"]
        assert press(page, "Enter", "Home") == ["bridge", "The"]
