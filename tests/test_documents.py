"""Document files to plain text. The PDFs are laid out by ReportLab, which knows nothing of our reader."""

import html
import io
import random
import subprocess
import sys
import textwrap
import zipfile
from email.message import EmailMessage

import docx
import pytest
from reportlab import platypus
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas

from ntsumm.errors import UserError
from ntsumm.text.documents import FORMATS, document_text, limits, pdf
from ntsumm.text.sentences import prose_sentences
from ntsumm.text.structure import read_tokens

DOCUMENT = [
    ("h1", "Library to stay open late"),
    ("p", "By Ann Reed"),
    (
        "p",
        "The library board in Ostwick voted on Monday to keep the reading room open until ten at night. "
        "Mr. Hale, who chairs the board, said that students had asked for longer hours since the spring. "
        "A survey by Brandt et al. found that the café & the well-known map room are full on most evenings.",
    ),
    ("h2", "What will change"),
    ("li", "The reading room will open on Sundays"),
    ("li", "Two more staff will be hired"),
    (
        "p",
        "The change will cost £48,000 a year, most of it for wages and for heating the oldest part of the "
        "building. Some neighbours fear that the car park will be “far too noisy” after dark.",
    ),
    ("p", "The board will look at the plan again in June."),
]
PROSE = DOCUMENT[2][1]


def text_of(data, format):
    return document_text(data.encode() if isinstance(data, str) else data, format, "a.file", bytes.decode)


def as_text(document):
    return "\n\n".join(textwrap.fill("- " * (tag == "li") + text, 72) for tag, text in document)


def as_markdown(document):
    marks = {"h1": "# ", "h2": "## ", "li": "* ", "p": ""}
    body = "\n\n".join(textwrap.fill(marks[tag] + text, 60, break_on_hyphens=False) for tag, text in document)
    body = body.replace("Ostwick", "[**Ostwick**](https://example.org)")
    return (
        f"---\ntitle: Hours\n---\n{body}\n\n```\nopen the room.\n```\n\n| day |\n|---|\n| It is Monday. |\n"
    )


def as_html(document):
    body = "".join(
        f"<{tag}>{html.escape(text)}</{tag}>".replace("<li>", "<ul><li>").replace("</li>", "</li></ul>")
        for tag, text in document
    ).replace("Ostwick", "<a href='/o'>Ost<b>wick</b></a>")
    return (
        "<!doctype html><html><head><title>News</title><script>let a;</script></head><body>"
        "<div class='menu'><a href='/'>Home</a> <a href='/s'>Sport</a></div><nav>Skip to the story.</nav>"
        f"<div class='story'>{body}<pre>open the room.</pre>"
        "<table><tr><th>Day</th><td>Monday</td></tr></table>"
        "</div><div class='sidebar'><p>Sign up for our letter, which comes on Fridays.</p></div>"
        "<footer>We use cookies.</footer></body></html>"
    )


def as_docx(document):
    made = docx.Document()
    made.sections[0].header.paragraphs[0].text = "The Ostwick Times."
    for tag, text in document:
        made.add_paragraph(text, {"h1": "Title", "h2": "Heading 2", "li": "List Bullet", "p": None}[tag])
    made.add_table(1, 1).cell(0, 0).text = "It is Monday."
    made.save(file := io.BytesIO())
    return file.getvalue()


def as_pdf(document, size=(420, 220), columns=1, style=None, **options):
    def decorate(canvas, _):
        canvas.setFont("Helvetica", 9)
        canvas.drawString(40, size[1] - 20, "The Ostwick Times")
        canvas.drawString(200, 15, f"Page {canvas.getPageNumber()}")

    def paragraph(tag, text):
        points = {"h1": 16, "h2": 13}.get(tag, 10)
        look = ParagraphStyle(tag, fontSize=points, leading=1.2 * points, **(style or {"spaceAfter": 8}))
        return platypus.Paragraph(html.escape(text), look, bulletText="-" if tag == "li" else None)

    width = (size[0] - 80) / columns
    frames = [platypus.Frame(40 + i * width, 40, width, size[1] - 80) for i in range(columns)]
    pages = [platypus.PageTemplate(frames=frames, onPage=decorate)]
    made = platypus.BaseDocTemplate(file := io.BytesIO(), pagesize=size, pageTemplates=pages, **options)
    made.build([paragraph(*part) for part in document])
    return file.getvalue()


def mail(body, **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", "Re: Hours"
    message.set_content(body, **options)
    message.add_attachment("An attached note.", filename="note.txt")
    return message.as_bytes()


def as_eml(document):
    history = "On Mon, 4 Jan 2027, Tom <tom@example.org> wrote:\n> The room shuts at six."
    return mail(f"{as_text(document)}\n\nBest regards,\nAnn\n\n{history}", charset="cp1252", cte="base64")


MAKERS = {
    "text": as_text,
    "markdown": as_markdown,
    "html": as_html,
    "pdf": as_pdf,
    "docx": as_docx,
    "eml": as_eml,
}


def assert_reads_as(text, document):
    plain = "\n\n".join("- " * (tag == "li") + text for tag, text in document)
    assert prose_sentences(text) == prose_sentences(plain)
    found, expected = read_tokens(text), read_tokens(plain)
    assert [token.word for token in found.tokens] == [token.word for token in expected.tokens]
    assert found.quotable == expected.quotable


@pytest.mark.parametrize("format", sorted(set(FORMATS.values())))
def test_one_text_reads_the_same_in_every_form(format):
    text = text_of(MAKERS[format](DOCUMENT), format)
    assert len(prose_sentences(text)) == 8
    assert_reads_as(text, DOCUMENT)


@pytest.mark.parametrize("format", ["text", "markdown", "html"])
@pytest.mark.parametrize("line_end", ["\r\n", "\r"])
def test_line_ends_and_encodings_change_nothing(format, line_end):
    source = MAKERS[format](DOCUMENT)
    data = ("\ufeff" + source.replace("\n", line_end)).encode("utf-16-le")
    assert document_text(data, format, "a", lambda data: data.decode("utf-16-le")) == text_of(source, format)


@pytest.mark.parametrize(
    "style", [{"spaceAfter": 8}, {"firstLineIndent": 15}, {"alignment": 4, "spaceAfter": 6}]
)
@pytest.mark.parametrize(("size", "columns"), [((300, 190), 1), ((595, 300), 1), ((595, 250), 2)])
def test_a_pdfs_sentences_run_on_over_columns_and_pages(size, columns, style):
    assert_reads_as(text_of(as_pdf(DOCUMENT * 4, size, columns, style), "pdf"), DOCUMENT * 4)


def drawn(*pages):
    canvas = Canvas(file := io.BytesIO())
    for lines in pages:
        for font, size, height, text in lines:
            canvas.setFont(font, size)
            canvas.drawString(50, height, text)
        canvas.rect(10, 10, 5, 5)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def test_a_pdf_loses_its_wraps_code_and_footnotes():
    first = [
        ("Courier", 10, 740, "open the room."),
        ("Helvetica", 10, 700, "The team from the town's only li-"),
        ("Helvetica", 10, 688, "brary has won its way to the quarter-"),
        ("Helvetica", 10, 676, "finals of the county's quiz, which will be held in"),
        ("Helvetica", 7, 60, "1 A footnote."),
    ]
    assert text_of(drawn(first, [("Helvetica", 10, 700, "Ostwick in June.")]), "pdf") == (
        "The team from the town's only library has won its way to the quarter-finals of the county's quiz, "
        "which will be held in Ostwick in June."
    )


def test_raised_numbers_are_marks_after_words_and_powers_after_digits():
    made = docx.Document()
    paragraph = made.add_paragraph()
    for i, part in enumerate(["It holds 10", "6", " books.", "2", " It shut."]):
        paragraph.add_run(part).font.superscript = i % 2 == 1
    made.save(file := io.BytesIO())
    page = "It holds 10<sup>6</sup> books.<sup><a href='#n'>2</a></sup> It shut."
    for data, format in ((file.getvalue(), "docx"), (page, "html"), (page, "markdown")):
        assert prose_sentences(text_of(data, format)) == ["It holds 10⁶ books.", "It shut."]


@pytest.mark.parametrize(
    "body",
    [
        "We open late.\n\nIt starts in May.\n-- \nAnn, who runs the desk.",
        "We open late. It starts in May.\n\nFrom: Tom\nSent: Monday\nTo: Ann\n\nWe shut at six.",
        "We open late. It starts in May.\n\n-----Original Message-----\nWe shut at six.",
        "On 4 Jan 2027 at 10:00, Tom\n<t@example.org> wrote:\n> When?\nWe open late.\n"
        "> From?\nIt starts in May.",
        "Am 4.1.2027 um 10:00 schrieb Tom:\n> Wann?\n\nWe open late. It starts in May.\n\nSent from my phone",
        "---------- Forwarded message ---------\nFrom: Tom\nDate: Monday\nTo: Ann\n\n"
        "We open late. It starts in May.",
        "<div>We open late.<br><br>It starts in May.</div><div class='gmail_quote'>We shut at six.</div>",
    ],
)
def test_only_a_mails_new_message_is_read(body):
    data = mail(body, subtype="html" if body[0] == "<" else "plain")
    assert " ".join(text_of(data, "eml").split()) == "We open late. It starts in May."


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n", b"\r"])
def test_a_mails_line_ends_change_nothing(line_end):
    data = (
        b"From: a@example.org\nContent-Type: text/plain; charset=utf-8\n\nWe open late.\n\n> We open early.\n"
    )
    assert text_of(data.replace(b"\n", line_end), "eml") == "We open late."


def test_thanks_that_open_a_mail_do_not_end_it():
    assert PROSE in text_of(mail(f"Hi Tom,\n\nThanks!\n\n{PROSE}"), "eml")


def test_nothing_linked_is_read(tmp_path):
    (secret := tmp_path / "secret.txt").write_text("swordfish")
    entity = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{secret.as_uri()}">]>'
    page = f"{entity}<html><body><p>{PROSE} &e;</p><iframe src='{secret.as_uri()}'></iframe></body></html>"
    original, changed = zipfile.ZipFile(io.BytesIO(as_docx(DOCUMENT))), io.BytesIO()
    with zipfile.ZipFile(changed, "w") as archive:
        for name in original.namelist():
            part = original.read(name)
            if name == "word/document.xml":
                part = part.replace(b"?>", b"?>" + entity.encode(), 1).replace(b"Ostwick", b"Ostwick &e;")
            archive.writestr(name, part)
    for text in (text_of(page, "html"), text_of(changed.getvalue(), "docx")):
        assert "Ostwick" in text and "swordfish" not in text


@pytest.mark.parametrize(
    ("make", "format", "cause"),
    [
        (lambda: drawn([], []), "pdf", "scanned"),
        (lambda: as_pdf(DOCUMENT, encrypt="password"), "pdf", "locked"),
        (lambda: as_pdf(DOCUMENT)[:300], "pdf", "damaged"),
        (lambda: b"", "pdf", "damaged"),
        (lambda: as_docx(DOCUMENT)[:-300], "docx", "damaged"),
        (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "docx", "locked"),
        (lambda: b"No header here.", "eml", "not a mail"),
        (lambda: b"From: a@example.org\nContent-Type: image/png\n\nabc", "eml", "no text"),
        (lambda: b" " * (limits.MAX_BYTES["html"] + 1), "html", "limit for html is 10 MiB"),
        (lambda: b"", "rtf", "none of"),
    ],
)
def test_a_file_that_cannot_be_read_is_named_with_the_cause(make, format, cause):
    with pytest.raises(UserError, match=rf"^a\.file[^\n]*{cause}[^\n]*$"):
        text_of(make(), format)


def test_too_many_pages_and_too_much_to_unpack_are_refused(monkeypatch):
    monkeypatch.setattr(pdf, "MAX_PAGES", 2)
    with pytest.raises(UserError, match="3 pages, and the limit is 2"):
        text_of(drawn([], [], []), "pdf")
    monkeypatch.setattr("ntsumm.text.documents.docx.MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(UserError, match="unpacks to"):
        text_of(as_docx(DOCUMENT), "docx")


@pytest.mark.parametrize("format", ["pdf", "docx", "eml", "html", "markdown"])
def test_damage_anywhere_gives_text_or_a_message(format):
    rng, made = random.Random(0), MAKERS[format](DOCUMENT)
    for _ in range(25):
        data = bytearray(made.encode() if isinstance(made, str) else made)
        for at in rng.sample(range(len(data)), 4):
            data[at] = rng.randrange(256)
        try:
            assert isinstance(
                document_text(bytes(data), format, "a", lambda data: data.decode("latin-1")), str
            )
        except UserError as error:
            assert "\n" not in str(error)


def test_no_reader_is_imported_for_plain_text():
    code = (
        "import sys, ntsumm.text.documents as d, ntsumm.text.render, ntsumm.text.structure as s;"
        "s.read_tokens(d.document_text(b'It shut. We left.', 'text', 'a', bytes.decode));"
        "print({'lxml', 'pypdfium2', 'docx', 'markdown_it', 'spellchecker'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
