"""Text in any encoding is read rightly, or refused by line."""

import pytest

from ntsumm.data.readers import read_text
from ntsumm.errors import UserError

ENGLISH = "The council met on Tuesday and agreed to repair the bridge before the winter. "
FRENCH = (
    "Le café de l’île a rouvert mardi, après un été de travaux. Le dîner coûte 25 € et le thé est offert."
)
POLISH = (
    "Rada miasta zdecydowała we wtorek, że most zostanie naprawiony przed zimą. Mieszkańcy są zadowoleni."
)
RUSSIAN = "Кошка спит дома, а собака лает во дворе."
JAPANESE = "市議会は火曜日に、冬になる前に橋を修理することを決めました。住民はとても喜んでいます。"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (FRENCH, "cp1252"),
        (ENGLISH * 400 + "It will cost £5 million, the mayor’s office said.", "cp1252"),
        (POLISH, "cp1250"),
        (POLISH, "iso8859-2"),
        ("Belediye meclisi salı günü köprünün kıştan önce onarılmasına karar verdiğini açıkladı.", "cp1254"),
        (
            "Το δημοτικό συμβούλιο αποφάσισε την Τρίτη να επισκευάσει τη γέφυρα πριν από τον χειμώνα.",
            "cp1253",
        ),
        (RUSSIAN, "cp1251"),
        (RUSSIAN, "koi8-r"),
        (ENGLISH * 400 + RUSSIAN * 5, "cp1251"),
        ("عقد اليوم اجتماع في القاهرة لمناقشة القضايا الاقتصادية", "cp1256"),
        ("今天在北京举行了会议，讨论了经济问题。", "gbk"),
        ("市議會星期二決定在冬天以前修理這座橋，居民都認為這是一個好消息。", "big5"),
        (JAPANESE, "cp932"),
        (JAPANESE, "euc-jp"),
        ("시의회는 화요일에 겨울이 오기 전에 다리를 수리하기로 결정했습니다.", "cp949"),
        *((ENGLISH * 4000 + JAPANESE, encoding) for encoding in ("utf-8", "utf-16", "utf-32")),
        ("GIF89a est un format d'image âgé.", "utf-8"),
        ('<meta charset="windows-1252"> Un été', "utf-8"),
    ],
    ids=lambda value: value if len(value) < 10 else "",
)
def test_text_as_it_is_saved_around_the_world(text, encoding):
    assert read_text(text.encode(encoding), "stdin").article == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("“Naïve” – £5", "cp1252"),
        ("橋", "big5"),
        (FRENCH, "mac-roman"),
        ("Die Brücke über den Fluss wird früher geöffnet, als die Bürger dachten.", "cp850"),
    ],
)
def test_an_encoding_in_doubt_is_refused_by_line(text, encoding):
    with pytest.raises(UserError, match=r"stdin, line 3: not UTF-8, and it could be .*save it as UTF-8"):
        read_text(f"\n\n{text}".encode(encoding), "stdin")


@pytest.mark.parametrize("text", ["L'été à Noël était très doux.", RUSSIAN, JAPANESE])
def test_one_bad_byte_in_utf8_is_refused_by_line(text):
    with pytest.raises(UserError, match="line 2: the encoding changes"):
        read_text(f"{text}\n".encode() + b"Le caf\xe9 est chaud.", "stdin")


def test_a_line_of_utf8_among_windows_lines_is_refused():
    with pytest.raises(UserError, match="line 2: the encoding changes"):
        read_text("Un café.\n".encode() + FRENCH.encode("cp1252"), "stdin")
