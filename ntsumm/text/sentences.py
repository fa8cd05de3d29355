"""Sentences as strings, for baselines and scoring."""

import itertools
from collections.abc import Iterable

from ntsumm.text.blocks import Role
from ntsumm.text.stops import missing_stop
from ntsumm.text.structure import split
from ntsumm.text.tokens import TOKEN


def sentences(text: str, limit: int | None = None) -> list[str]:
    """The sentences among the first `limit` tokens, each on one line. No word is left out."""
    ends = (sentence.end for sentence, _ in itertools.pairwise(split(text)))
    cuts = itertools.pairwise(itertools.chain([0], ends, [len(text)]))
    return _first_tokens((text[start:end] for start, end in cuts), limit)


def prose_sentences(text: str, limit: int | None = None) -> list[str]:
    """The sentences that may be quoted, as they are read, as far as `limit` tokens of them go."""
    prose = (sentence.text for sentence in split(text) if sentence.role == Role.PROSE)
    headings = (sentence.text for sentence in split(text) if sentence.role == Role.HEADING)
    return _first_tokens(prose, limit) or _first_tokens(headings, limit)


def _first_tokens(found: Iterable[str], limit: int | None) -> list[str]:
    lines = []
    for sentence in found:
        if limit == 0:
            break
        tokens = list(itertools.islice(TOKEN.finditer(sentence), limit))
        if tokens:
            lines.append(" ".join(sentence[tokens[0].start() : tokens[-1].end()].split()))
        limit = None if limit is None else limit - len(tokens)
    return lines


def with_stops(summary: str) -> str:
    """A summary with a stop after each line, which is how the model sees where its sentences end."""
    return "\n".join(
        f"{line} {stop}" if (stop := missing_stop(line)) else line for line in summary.split("\n")
    )
