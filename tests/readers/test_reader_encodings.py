"""Text is read in the encoding that is given, or else in one that is found and named."""

import pytest

from ntsumm.data.readers import Columns, open_source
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


@pytest.fixture
def read(tmp_path):
    def read(data, encoding=None):
        (tmp_path / "a.txt").write_bytes(data)
        return next(open_source(tmp_path / "a.txt", Columns(encoding=encoding)).read(summaries=False)).article

    return read


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("The mayor’s office said that it won’t close the bridge.", "cp1252"),
        (JAPANESE, "iso2022_jp"),
        (FRENCH, "utf-16-le"),
        (ENGLISH * 6000 + FRENCH, "cp1252"),
        ("\x1b[1mBold\x1b[0m " + ENGLISH * 8000 + FRENCH, "utf-8"),
        *(("x" * padding + "市长说桥不开。" * 40_000, "utf-8") for padding in range(3)),
        (FRENCH, "cp1252"),
        (ENGLISH * 400 + "It will cost £5 million, the mayor’s office said.", "cp1252"),
        (POLISH, "cp1250"),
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
def test_text_as_it_is_saved_around_the_world(read, capsys, text, encoding):
    assert read(text.encode(encoding)) == text
    said = capsys.readouterr().err
    assert said == "" if encoding == "utf-8" else text.encode(encoding).decode(said.split()[3][:-1]) == text


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("“Naïve” – £5", "cp1252"),
        ("橋", "big5"),
        (POLISH, "iso8859-2"),
        (FRENCH, "mac-roman"),
        ("Die Brücke über den Fluss wird früher geöffnet, als die Bürger dachten.", "cp850"),
    ],
)
def test_a_given_encoding_is_used(read, capsys, text, encoding):
    assert read(text.encode(encoding), encoding) == text and not capsys.readouterr().err


@pytest.mark.parametrize(
    ("encoding", "cause"),
    [("utf-8", "line 2: not utf-8"), ("utf-16", "not utf-16"), ("hex", "unknown encoding")],
)
def test_a_wrong_encoding_is_refused(read, encoding, cause):
    with pytest.raises(UserError, match=cause):
        read(b"One\ncaf\xe9s", encoding)


def test_the_encoding_is_named_once_however_often_a_file_is_read(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(f'split,text,summary\ntest,"{FRENCH}",a\n', "cp1252")
    assert next(open_source(tmp_path / "a.csv").read("test")).article == FRENCH
    assert capsys.readouterr().err.count("Windows-1252") == 1


@pytest.mark.parametrize("text", ["L'été à Noël était très doux.", RUSSIAN, JAPANESE])
def test_one_bad_byte_in_utf8_is_refused_by_line(read, text):
    with pytest.raises(UserError, match="line 2: not utf-8"):
        read(f"{text}\n".encode() + b"Le caf\xe9 est chaud.")


def test_a_line_of_utf8_among_windows_lines_is_refused(read):
    with pytest.raises(UserError, match="line 2: not utf-8"):
        read("Un café.\n".encode() + FRENCH.encode("cp1252"))
