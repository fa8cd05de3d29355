"""Where sentences begin and end."""

import regex

from ntsumm.text.tokens import SPACED_STOPS, STOPS, TOKEN, Token, tokenize

_CLOSERS = frozenset("\"')]」』）")
_SCRIPT_STOPS = (
    (regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}]"), "。"),
    (regex.compile(r"[\p{Devanagari}\p{Bengali}]"), "।"),
)


def sentence_starts(tokens: list[Token]) -> list[int]:
    """The index of each sentence's first token."""
    starts, stop = [0] if tokens else [], None
    for i, token in enumerate(tokens):
        if stop is not None:
            attached = token.start == tokens[i - 1].end
            if token.word in STOPS or (attached and token.word in _CLOSERS):
                continue
            inside_word = attached and tokens[stop].word in SPACED_STOPS  # example.org
            numbered = stop > 0 and tokens[stop - 1].word == "no" and token.word.isdigit()
            if not (inside_word or numbered or token.word == ","):
                starts.append(i)
        stop = i if token.word in STOPS else None
    return starts


def sentences(text: str, limit: int | None = None) -> list[str]:
    """The sentences among the first `limit` tokens, each on one line."""
    tokens = tokenize(text, limit)
    starts = sentence_starts(tokens)
    return [
        " ".join(text[tokens[first].start : tokens[after - 1].end].split())
        for first, after in zip(starts, [*starts[1:], len(tokens)], strict=False)
    ]


def with_stops(summary: str) -> str:
    """A summary with a stop after each line, which is how the model sees where its sentences end."""
    lines = []
    for line in summary.split("\n"):
        last_chunk = line.rstrip("\"')]」』）”’» \t\r\xa0").rsplit(maxsplit=1)[-1:]
        # By token, since the dot of "U.S." is no stop.
        tokens = TOKEN.findall("".join(last_chunk))
        if tokens and tokens[-1] not in STOPS:
            line += " " + next((stop for script, stop in _SCRIPT_STOPS if script.match(tokens[-1])), ".")
        lines.append(line)
    return "\n".join(lines)
