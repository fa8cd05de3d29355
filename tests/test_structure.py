"""Sentences, roles and the model's tokens, from plain text."""

import random
import textwrap

import pytest

from ntsumm.data.lexicon import Lexicon
from ntsumm.ids import Kind
from ntsumm.text.blocks import Role
from ntsumm.text.sentences import prose_sentences, sentences
from ntsumm.text.structure import model_text, read_tokens, split
from ntsumm.text.tokens import tokenize

STORY = [
    "The library board in Ostwick voted on Monday to keep the reading room open until ten at night.",
    "Mr. Hale, who chairs the board, said that students had asked for longer hours since the spring.",
    "The change will cost £48,000 a year, most of it for two more staff and for heating.",
    "A survey by Brandt et al. found that the room is full on four evenings out of five.",
    "Some neighbours fear that the car park will be noisy after dark.",
    "The board will look at the plan again in June.",
]
A, B, C, D, E, F = STORY
TEXT = " ".join(STORY)


def words(text):
    return [token.word for token in tokenize(text)]


def read(text):
    return [token.word for token in read_tokens(text).tokens]


@pytest.mark.parametrize("width", [40, 55, 72, 80, 100, 120, 200])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_wrapped_line_ends_no_sentence(width, line_end):
    text = f"Longer hours\n\n{textwrap.fill(TEXT, width)}\n".replace("\n", line_end)
    assert prose_sentences(text) == STORY
    assert read(text) == words(f"Longer hours. {TEXT}")


@pytest.mark.parametrize("gap", ["\n", "\n\n"])
@pytest.mark.parametrize("width", [72, 1000])
@pytest.mark.parametrize(
    "heading",
    [
        "Library to stay open late",
        "By Ann Reed",
        "WHAT IT COSTS",
        "2.1 The cost of it",
        "Figure 2: The room.",
    ],
)
def test_a_heading_is_read_but_not_quoted(heading, width, gap):
    text = gap.join([heading, textwrap.fill(f"{A} {B}", width), heading, textwrap.fill(f"{C} {D}", width)])
    assert prose_sentences(text) == STORY[:4]
    reading = read_tokens(text)
    unquoted = [token.word for token, may in zip(reading.tokens, reading.quotable, strict=True) if not may]
    assert unquoted == 2 * words(heading.removeprefix("2.1 ").removesuffix(".") + " .")


@pytest.mark.parametrize("markers", ["- |- ", "• |• ", "* |* ", "1. |2. ", "1) |2) ", "(a) |(b) "])
@pytest.mark.parametrize("gap", ["\n", "\n\n"])
def test_list_items_are_sentences_without_their_markers(markers, gap):
    first, second = markers.split("|")
    lines = [
        "The changes are:",
        f"{first}The room stays open until ten; and",
        f"{second}Two staff will be hired",
        E,
    ]
    assert prose_sentences(gap.join(lines)) == ["The room stays open until ten", "Two staff will be hired", E]
    assert read(gap.join(lines)) == words(
        f"The changes are. The room stays open until ten. Two staff will be hired. {E}"
    )


@pytest.mark.parametrize(
    "aside",
    [
        "Contents\n1 Opening hours 2\n2 Staff 4\n3 Heating 7",
        "Opening hours . . . . . . . . 2\n\nStaff........iv",
        "Table of contents\n\nOpening hours 2\n\n2.1 Staff",
        "| day | visits |\n|---|---|\n| Monday | 310 |",
        "Day      Visits    Staff\nMonday   310       four",
        "Day\tVisits\nMonday\tmany",
        "```python\nopen the room.\n\nthen close it.\n```",
        "    for day in week:\n        open_room(day)",
        "$ library --hours\n>>> room.open()\nhours = 10",
        "References\n\nBrandt, K. (2021). Full rooms. Library Notes, 4.\n\nReed, A. (2019). Heat.",
        "[1] K. Brandt, Full rooms. Ostwick Press.\n[2] A. Reed, Heat.",
        "* * *",
    ],
)
def test_contents_tables_code_and_references_are_not_read(aside):
    assert read(f"{A}\n\n{aside}\n\n{B}") == words(f"{A} {B}")


@pytest.mark.parametrize("mark", ["[1]", "[2][19]", " [3, 4]", "[^note]", "¹²", "7", "[citation needed]"])
@pytest.mark.parametrize("gap", [" ", "\n\n"])
def test_footnote_marks_are_passed_over(mark, gap):
    text = gap.join(sentence + mark for sentence in STORY)
    assert prose_sentences(text) == STORY
    assert read(text) == words(TEXT)


def test_powers_and_indices_are_no_footnote_marks():
    text = "It has 90 m² and 10⁶ books in row[0], see Fig.2 Left. It uses version 3.1 Beta."
    assert read(text) == words(text)


@pytest.mark.parametrize(
    ("wrapped", "whole"),
    [
        ("li-\nbrary", "library"),
        ("read-\r\n  ing", "reading"),
        ("under-\nstand", "understand"),
        ("li\xadbrary", "library"),
        ("li\xad\nbrary", "library"),
        ("quarter-\nfinals", "quarter-finals"),
        ("well-\nknown", "well-known"),
        ("Anglo-\nSaxon", "Anglo-Saxon"),
        ("10-\nyear", "10-year"),
        ("pre-\nand post-war", "pre- and post-war"),
        ("co-op and co-\nop", "co-op and co-op"),
    ],
)
def test_a_word_split_by_a_wrap_is_whole_again(wrapped, whole):
    text = f"They spoke of the {wrapped} again."
    assert prose_sentences(text) == [f"They spoke of the {whole} again."]
    tokens = read_tokens(text).tokens
    assert text[tokens[4].start : tokens[-3].end] == wrapped


@pytest.mark.parametrize(
    "lines",
    [
        ["It lost approx. 40 books (see Fig. 2 and Sec. 4).", "The Dept. of Works has an est. 3.2 million."],
        ["Brandt et al. (2021) went to the Univ. Library.", "It has maps, books, etc.", "The end came."],
        ["Am 14. März kommen Bücher bzw. Karten, vgl. Abb. 2.", "Dann ist Schluss."],
        ["it shut .", "( it was late ) , they say .", "is it no . 1 ?"],
        ["She was 14.", "Police said no.", "Staff love art.", "iPhones are banned."],
        ['"Why now?" he asked.', "« Pourquoi ? »", "Nobody knew."],
    ],
)
def test_only_a_stop_that_ends_a_sentence_is_of_that_kind(lines):
    assert prose_sentences(" ".join(lines)) == lines
    reading = read_tokens(" ".join(lines))
    assert reading.sentence_numbers == [i for i, line in enumerate(lines) for _ in words(line)]
    assert reading.kinds.count(Kind.STOP) == len(lines)


def test_unpunctuated_text_is_cut_into_pieces_that_lose_no_word():
    spoken = " ".join(word for word in words(TEXT * 5) if word.isalpha())
    pieces = prose_sentences(textwrap.fill(spoken, 40))
    assert " ".join(pieces) == spoken
    assert all(8 <= len(piece.split()) <= 40 and not piece.endswith((" the", " of")) for piece in pieces)
    assert read(spoken).count(".") == len(prose_sentences(spoken))
    assert max(map(len, prose_sentences("猫" * 5000))) < 200


@pytest.mark.parametrize(
    "lines",
    [
        ["#Person1#: Hello", "#Person2#: Is the room open?", "#Person1#: yes it is"],
        ["Ann: are you at the library", "Tom: not yet", "Ann: See you there."],
        [
            "the room was full  <cit> .",
            "visits rose by  <dig> in the first half of the year",
            " ".join(words(f"{A} {B}")[:-1]).replace(" . ", " "),
        ],
        [
            "Thank you.",
            "Any questions?",
            "Sales grew in the U.S.",
            A + " " + B.removesuffix(".") + " in the U.S.",
        ],
    ],
)
def test_a_turn_or_a_sentence_a_line_is_prose(lines):
    found = list(split("\n".join(lines)))
    assert {sentence.role for sentence in found} == {Role.PROSE}
    assert {line[:8] for line in lines} <= {sentence.text[:8] for sentence in found}


@pytest.mark.parametrize("text", [TEXT, " ".join(words(TEXT)), "no stop here", "x = 3", "", " \n"])
def test_text_without_structure_keeps_its_tokens(text):
    reading = read_tokens(text)
    assert reading.tokens == tokenize(text)
    assert all(reading.quotable)


def test_a_missing_stop_is_the_scripts_own_and_has_no_width():
    text = "Hours\n\n图书馆\n\nগ্রন্থাগার"
    added = [(word, start) for word, start, end in read_tokens(text).tokens if start == end]
    assert added == [(".", 5), ("。", 10), ("।", len(text))]


@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_long_text_is_split_as_a_short_one_and_only_as_far_as_is_read(gap):
    class Watched(str):
        furthest = 0

        def __getitem__(self, part):
            Watched.furthest = max(Watched.furthest, getattr(part, "stop", part) or len(self))
            return super().__getitem__(part)

    book = gap.join([textwrap.fill(TEXT, 70) if gap == "\n" else TEXT] * 100)
    assert prose_sentences(book) == STORY * 100
    reading = read_tokens(Watched(book), 400)
    assert (reading.tokens, reading.truncated) == (tokenize(book, 400), True)
    assert 0 < Watched.furthest < len(book) / 5
    assert not read_tokens(TEXT, len(words(TEXT))).truncated


PIECES = [
    *STORY,
    *[
        "\n",
        "\n",
        "\n\n",
        "\r\n",
        " ",
        " ",
        " ",
        "\t",
        "- ",
        "1. ",
        "[1]",
        "²",
        "li-\n",
        "\xad",
        ".",
        ":",
        '"',
        "?",
    ],
    *[
        "Hours",
        "References",
        "```",
        "猫",
        "。",
        "Ann: ",
        "U.S.",
        "no . ",
        "4",
        "| ",
        "#",
        "and so on " * 35,
        "\u200b",
    ],
]


def test_every_view_of_a_random_text_agrees():
    rng, lexicon = random.Random(0), Lexicon()
    for _ in range(2000):
        text = "".join(rng.choices(PIECES, k=rng.randint(1, 14)))
        reading = read_tokens(text)
        forms = lexicon.encode(model_text(text))
        prepared = list(lexicon.words)
        assert [prepared[lexicon.word_of_form[form]] for form in forms] == read(text), text
        ends = [offset for _, start, end in reading.tokens for offset in (start, end)]
        assert ends == sorted(ends), text
        for word, start, end in reading.tokens:
            assert start == end or word[0] == text[start].lower() or word in "\"'", text
        assert [*filter(str.isalnum, "".join(sentences(text)))] == [*filter(str.isalnum, text)], text


def test_sentences_stop_at_a_limit():
    assert prose_sentences(f"Hours\n\n{TEXT}", len(words(A)) + 2) == [A, "Mr. Hale"]
    assert prose_sentences("Hours\n\nStaff") == ["Hours", "Staff"]
