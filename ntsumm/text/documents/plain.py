"""How markup is written in plain text, so that `blocks` can tell it again."""

import re
from collections.abc import Callable

from ntsumm.text.blocks import SPEAKER
from ntsumm.text.gaps import rejoined

Decode = Callable[[bytes], str]

_RAISED = str.maketrans("0123456789-−+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁻⁺")
_NUMBERS = re.compile(r"[-−+]?\d[\d,]*+")


def one_line(text: str) -> str:
    return " ".join(text.split())


def item(text: str) -> str:
    """An item keeps a marker, for without its stop it would look like a heading."""
    return f"- {text.strip()}" if text.strip() else ""


def raised(text: str) -> str:
    """Raised numbers stay raised: a footnote mark is then known for one, and 10⁶ is not read as 106."""
    return text.translate(_RAISED) if _NUMBERS.fullmatch(text.strip()) else text


def unwrapped(paragraph: str) -> str:
    """A paragraph on one line, unless its lines are the turns of a dialogue."""
    lines = paragraph.strip().split("\n")
    return paragraph if len(lines) > 1 and all(map(SPEAKER.match, lines)) else rejoined(paragraph)
