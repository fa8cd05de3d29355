"""Where a sentence may be cut. `[` marks each later start, and `]` each earlier end."""

import re

import pytest

from ntsumm.text.clauses import hangs, safe_cuts
from ntsumm.text.structure import read_tokens
from ntsumm.text.tokens import tokenize


@pytest.mark.parametrize(
    "marked",
    [
        "Ostwick (Reuters) [The library opened on Monday], the council said.",
        "After a long winter, [the library opened], with two new rooms.",
        "But [the room was dark], and it has stayed so.",
        "The mayor, who has led the town for years, resigned on Monday], according to her office.",
        "The family of Tom Reed, who died in May, has filed a suit.",
        "Police said the driver, a teacher, was not hurt.",
        "If the board agrees, the room will open at ten.",
        "The room will open at ten, unless the board objects.",
        "The room will open at ten, with two staff, if the board agrees.",
        "The plan was approved, but not by the full board.",
        "Myth: the ferry is late every day.",
        "Without a permit, the work was illegal.",
        "The firm was paid twice, the suit claims.",
        "The room opened in June ]and has been full since.",
        "The man who came late and was turned away has written to the board.",
        "Students at the college, who had asked for it, were glad.",
        "World Health Organization (WHO) staff visited the town.",
        "They bought maps, desks and lamps.",
        "The vote was set for May, but on Friday, the board put it off.",
        "Selon le maire, la salle ouvrira lundi, après les travaux.",
    ],
)
@pytest.mark.parametrize("form", [str, str.lower])
def test_a_cut_keeps_the_subject_the_verb_and_any_condition_or_denial(marked, form):
    text = form(re.sub(r"[][]", "", marked))
    reading = read_tokens(text)
    starts, ends = safe_cuts(reading)
    assert starts[0] and ends[-1]
    for at in reversed(range(1, len(starts) - 1)):
        place = reading.tokens[at].start
        text = text[:place] + "[" * starts[at] + "]" * ends[at] + text[place:]
    assert text == form(marked)


def test_no_sentence_starts_in_a_heading_or_in_one_that_was_not_read_to_its_end():
    reading = read_tokens(
        "Longer hours\n\nThe room shut. It will open, with two staff, if the board agrees.", 14
    )
    starts, _ = safe_cuts(reading)
    assert [token.word for token, start in zip(reading.tokens, starts, strict=True) if start] == ["the"]


@pytest.mark.parametrize(
    ("sentence", "leans"),
    [
        ("The new vessel is faster.", True),
        ('"They were late," she said.', True),
        ("Staff had warned of these problems.", True),
        ("The harbour board voted on Monday.", False),
        ("Ann Reed has left her post.", False),
    ],
)
def test_a_sentence_that_leans_on_an_earlier_one(sentence, leans):
    assert hangs([token.word for token in tokenize(sentence)]) == leans
