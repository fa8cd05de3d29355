import random
import unicodedata

import pytest

from ntsumm.data.lexicon import Lexicon
from ntsumm.text.render import write
from ntsumm.text.sentences import sentences, with_stops
from ntsumm.text.structure import read_tokens
from ntsumm.text.tokens import compose, tokenize


def render(written, article, *rest, **options):
    return write(written, read_tokens(article), *rest, **options).text


def words(text):
    return [token.word for token in tokenize(text)]


@pytest.mark.parametrize(
    ("raw", "tokenized"),
    [
        ("Don't go to Miami-Dade, she can't.", "do n't go to miami - dade , she ca n't ."),
        ("Mr. O’Neil’s “big” win (in the U.S.)", "mr. o'neil 's `` big '' win -lrb- in the u.s. -rrb-"),
        (
            "It cost $1,250.50 — I’m told… SHOULDN'T it?",
            "it cost $ 1,250.50 -- i 'm told ... should n't it ?",
        ),
        ("We cannot stay: ‘no’.", "we can not stay : ` no ' ."),
        ("L’homme qu'il a vu « aujourd'hui »", "l' homme qu' il a vu \" aujourd'hui \""),
    ],
)
def test_raw_and_tokenized_text_give_the_same_tokens(raw, tokenized):
    assert words(raw) == words(tokenized)
    assert len(words(raw)) == len(tokenized.split())


def test_offsets_point_into_the_text_and_prepare_sees_the_same_words():
    rng = random.Random(0)
    pieces = [
        "İ",
        "a",
        "Mr",
        "n't",
        "l'",
        "'s",
        ".",
        ",",
        " ",
        " ",
        "\n",
        "3",
        "-",
        "猫",
        "कि",
        "\u200b",
        "can",
        "not",
        "\xa0",
        "x",
    ]
    lexicon = Lexicon()
    for _ in range(3000):
        text = "".join(rng.choices(pieces, k=8))
        forms = lexicon.encode(text)
        spelt = list(lexicon.forms)
        assert [text[token.start : token.end] for token in tokenize(text)] == [spelt[form] for form in forms]


def test_a_very_long_word_is_one_token():
    assert words("x9" * 200_000 + " end") == ["x9" * 200_000, "end"]


SCRIPTS = {
    "French": ["L'été, M. Dupont n'a pas dormi !", "Qu’a-t-il fait à Noël ?"],
    "Russian": ["Кот В. Иванова спит, а пёс лает.", "Всё хорошо."],
    "Hindi": ["बिल्ली सो रही है।", "क्या कुत्ता भौंकता है?"],
    "Bengali": ["বিড়াল ঘুমাচ্ছে।", "কুকুর ডাকছে।"],
    "Arabic": ["هل نام القط، أم لا؟", "نعم نامَ."],
    "Chinese": ["猫在睡觉，狗有3只。", "天气很好！"],
    "English": ['Dr. Lee of example.org is No. 1, "by far."', "She won 3.5 points."],
}


@pytest.mark.parametrize("script", SCRIPTS)
def test_sentences_and_spacing_in_any_script(script):
    lines = [compose(line) for line in SCRIPTS[script]]
    article = ("" if script == "Chinese" else " ").join(lines)
    assert sentences(article) == lines
    assert render(words(lines[1]) + words(lines[0]), article, str) == f"{lines[1]}\n{lines[0]}"


def test_words_keep_their_marks():
    assert words("बिल्ली নামে نامَ 猫在") == ["बिल्ली", "নামে", "نامَ", "猫", "在"]
    assert words(compose(unicodedata.normalize("NFD", "Été"))) == ["été"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("mcadam does n't sell iphones in miami - dade .", "McAdam doesn't sell iPhones in Miami-Dade."),
        (
            "police say the mayor left . london ( a city ) is n't his .",
            "Police say the mayor left.\nLondon (a city) isn't his.",
        ),
        ('he said " no " , for $ 5 - a - day .', 'He said "no", for $5-a-day.'),
        ("l' ami d' ici", "L'ami d'ici"),
        ("猫 狗 。", "猫狗。"),
        ("", ""),
    ],
)
def test_render(written, expected):
    article = "The mayor left. McAdam doesn't sell iPhones in Miami-Dade, the firm says."
    assert render(written.split(), article, lambda word: word.replace("lond", "Lond")) == expected


def test_a_dot_may_open_a_number_and_is_not_doubled_after_an_abbreviation():
    article = "He had a .45 gun in the U.S. last year."
    written = words("he had a .45 gun in the u.s. . he had")
    assert render(written, article, str) == "He had a .45 gun in the U.S.\nHe had"


@pytest.mark.parametrize("ending", ["the U.S.", "Lee Jr.", "and so...", '"vitamin D."'])
def test_a_line_that_ends_in_the_dot_of_a_word_gets_a_stop(ending):
    assert words(with_stops(f"{ending}\nNext.")) == [*words(ending), ".", "next", "."]


def test_a_cut_summary_loses_only_its_unfinished_sentence():
    assert render(words("one left . two went to"), "", str, complete=False) == "One left."
    assert render(words("two went to"), "", str, complete=False) == "Two went to"
    article = 'One left. "Two told example.org so."'
    for written, expected in ((article[:-5], "One left."), (article, article.replace(". ", ".\n"))):
        assert render(words(written), article, str, complete=False) == expected


def test_each_line_of_a_reference_gets_its_scripts_stop():
    assert words(with_stops('One\n"Two!"\n猫\nहै')) == ["one", ".", '"', "two", "!", '"', "猫", "。", "है", "।"]
