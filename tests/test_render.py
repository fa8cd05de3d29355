"""Summaries as text, and their places in the article."""

import random

import pytest

from ntsumm.text.render import write
from ntsumm.text.structure import read_tokens
from ntsumm.text.tokens import tokenize


def words(text):
    return [token.word for token in tokenize(text)]


def spelling(word):
    """As a vocabulary does, this fails on a word that it lacks."""
    return {form.lower(): form for form in ("Frank", "Ostwick", "is", "working", "says", "hello", "'s", ".")}[
        word
    ]


@pytest.mark.parametrize(
    ("article", "summary", "expected"),
    [
        ("Ann: Is Frank here?\nTom: Working.", "frank is working .", "Frank is working."),
        ("Ostwick votes. Brandt is here.", "brandt says ostwick votes .", "Brandt says Ostwick votes."),
        ("Brandt votes. It ends.", "it says brandt votes .", "It says Brandt votes."),
        ("Room Is Open\n\nThe room shut.", "the room is shut .", "The room is shut."),
        ("See https://a.org/Hours now.", "https://a.org/hours is .", "https://a.org/Hours is."),
        ("See https://a.org/b/c?d=1 now.", "see https://a.org .", "See https://a.org/b/c?d=1."),
        ("Ask ann.reed@a.org now.", "reed@a.org says .", "ann.reed@a.org says."),
        ("It is an example.org page.", "it is an example .", "It is an example."),
        (
            "#Person1#: Hello.\n#Person2#: Hello.",
            "#person1# says hello . #person2#'s working",
            "#Person1# says hello.\n#Person2#'s working",
        ),
        ('He said: "We won. We left," and sat.', 'he said : " we won .', 'He said: "We won."'),
        ("He said “we won, and left”.", "he said “ we won .", "He said “we won.”"),
        ('"We won. We left," he said.', 'we left , " he said .', "We left, he said."),
        ('"We won today," he said.', '" we won he said .', "We won he said."),
        ('"We won. We left." He sat.', '"we won. we left." he sat.', '"We won."\nWe left.\nHe sat.'),
        ("It shut (for a day) again.", "it shut ( for a day .", "It shut for a day."),
        ("The boys' 12\" discs of the '90s sold.", "the boys' 12\" discs of the '90s sold.", None),
        ("图书馆开门。学生来了。", "图书馆开门 . 学生来了。 .", "图书馆开门。\n学生来了。"),
        ("ঘর খোলা আছে। সবাই এল।", "ঘর খোলা .", "ঘর খোলা।"),
        ("The li-\nbrary won the quarter-\nfinals.", "the library won the quarter-finals.", None),
        ("The li\xadbrary [1], it\nsays, shut.[2] So", "the library, it says, shut.", None),
        (
            "- The room shuts\n- It opens at ten",
            "the room shuts. it opens at ten.",
            "The room shuts.\nIt opens at ten.",
        ),
        ("It has an est. 3 rooms. It shut.", "it has an est. 3 rooms.", None),
    ],
)
def test_a_summary_is_written_as_a_person_would(article, summary, expected):
    usual = expected or summary[0].upper() + summary[1:]
    reading = read_tokens(article)
    assert write(words(summary), reading, spelling).text == usual


def test_sources_are_the_stretches_that_were_copied():
    rng = random.Random(0)
    for _ in range(300):
        # No word is used twice, so that there is one right answer.
        pool = iter(rng.sample([f"w{a}{b}{c}ord" for a in "aeiou" for b in "bdklmn" for c in "aeiou"], 150))
        article, placed = "", []
        for _ in range(6):
            is_item = rng.random() < 0.3
            article += "\n\n- " * is_item
            placed.append([])
            for i in range(rng.randint(8, 12)):
                word = next(pool)
                form = rng.choice([word, word, f"{word[:3]}\xad{word[3:]}"])
                article += " " * (i > 0) + (form if i else form.capitalize())
                placed[-1].append((word, len(article) - len(form), len(article)))
            article += "\n\n" if is_item else rng.choice([". ", ".[4] ", ".\n\n"])
        summary, expected = [], []
        for sentence in rng.sample(placed, 3):
            parts = [sentence[rng.randint(0, 1) : 3], sentence[4 : rng.randint(6, 7)]]
            summary += [word for part in parts for word, _, _ in part] + ["."]
            expected.append([(part[0][1], part[-1][2]) for part in parts])
        result = write(summary, read_tokens(article), str)
        assert result.sources == expected, article
        for line, spans in zip(result.text.split("\n"), result.sources, strict=True):
            copied = " ".join(article[start:end] for start, end in spans).replace("\xad", "")
            assert line == copied.capitalize() + "."


def test_any_words_give_one_token_each_and_no_open_quote():
    rng = random.Random(1)
    article = 'Hours\n\n#P1#: "See https://a.org/b (now)," he said.[1] It\'s “shut”. 猫在。'
    article += "\n\n- The li-\nbrary is .45 wide"
    reading = read_tokens(article)
    known = [token.word for token in reading.tokens]
    for _ in range(1500):
        starts = rng.choices(range(len(known)), k=rng.randint(0, 5))
        summary = [word for at in starts for word in known[at : at + rng.randint(1, 7)]]
        text, tokens, sources = write(summary, reading, str)
        assert [token.word for token in tokens] == summary
        assert len(sources) == text.count("\n") + bool(text), summary
        for line in text.splitlines():
            assert line.count("(") == line.count(")"), summary
            assert line and line.strip() == line and "  " not in line, summary
