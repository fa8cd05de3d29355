"""Traces of one article as HTML, with the style and script beside this file written into it.

The markup alone holds the texts, marks generated words and gives each word a tooltip, because a notebook may
strip styles and scripts. It has no ids, so any number of views can share a document.

Shapes: T summary tokens, S article tokens.
"""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from ntsumm.inspection.record import Record
from ntsumm.storage import Location, staged
from ntsumm.text.tokens import Token

FIRST_LINE = "<!doctype html><!-- ntsumm inspect -->\n"
# Smaller weights are too faint to see, and would be most of the file.
FAINTEST = 0.001


def document(traces: Mapping[str, Record]) -> str:
    """A whole page, which the browser is told to let load nothing."""
    policy = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
    title = " ".join(next(iter(traces.values())).article[:60].split())
    return (
        f'{FIRST_LINE}<html lang="en" class="ntsumm-page"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>ntsumm: {_text(title)}</title></head>\n<body><main>{view(traces)}</main></body></html>\n"
    )


def is_first_line(line: bytes) -> bool:
    return line.strip() == FIRST_LINE.strip().encode()


def save(traces: Mapping[str, Record], path: Location) -> None:
    with staged(Path(path).expanduser().resolve()) as draft:
        draft.write_text(document(traces), encoding="utf-8")


def view(traces: Mapping[str, Record]) -> str:
    """A fragment, for a notebook's cell or a page's body."""
    style, script = (Path(__file__).with_name(name).read_text("utf-8") for name in ("view.css", "view.js"))
    # Models may have read different tokens. The page shows them all.
    read = sorted({token for trace in traces.values() for token in trace.article_tokens}, key=lambda x: x[1:])
    places = {token: place for place, token in enumerate(read)}
    numbers = json.dumps([_numbers(trace, places) for trace in traces.values()], separators=(",", ":"))
    summaries = "".join(_summary(name, trace) for name, trace in traces.items())
    skimmed = max(traces.values(), key=lambda trace: len(trace.skimmed or ()))
    # Without the last two classes a notebook typesets what stands between dollar signs, and without the
    # last attribute JupyterLab takes the arrow keys.
    return (
        f'<style>{style}</style>\n<div class="ntsumm mathjax_ignore tex2jax_ignore" '
        f'data-traces="{escape(numbers)}" data-lm-suppress-shortcuts="true"><div class="nt-frame">'
        f'<div class="nt-summaries">{summaries}</div>{_article(skimmed, read)}</div></div>\n'
        f"<script>{script}</script>"
    )


def _article(trace: Record, read: list[Token]) -> str:
    """The whole text. The tokens that were read, and the sentences that were skimmed, are marked."""
    text, at, markup = trace.article.rstrip(), 0, []
    # Each mark has its place, its rank among those of that place, its markup, and where the text goes on.
    marks = [
        (start, 1 + 3 * (end > start), f'<span class="nt-source">{_text(text[start:end])}</span>', end)
        for _, start, end in read
    ]
    for start, end, score in trace.skimmed or ():
        marks += [
            (start, 3, f'<span class="nt-sentence" title="skimmer: {score:.2f}">', start),
            (end, 2, "</span>", end),
        ]
    for start, _, mark, end in [*sorted(marks), (len(text), 0, "", len(text))]:
        gap = _text(text[at:start])
        markup += [f'<i class="nt-unread">{gap}</i>' if text[at:start].strip() else gap, mark]
        at = max(at, end)
    note = f"{len(read):,} tokens read"
    if trace.skimmed:
        note = f"{len(trace.skimmed):,} sentences skimmed, {note}"
    elif text[read[-1].end :]:
        note = f"the first {note}"
    return _pane("nt-article", "Article", note, "".join(markup))


def _summary(name: str, trace: Record) -> str:
    kinds = [_kind(trace, t) for t in range(len(trace.summary_tokens))]
    words = []
    for word, kind, probability in zip(trace.summary_words, kinds, trace.probabilities_T, strict=True):
        tag = "b" if kind == "generated" else "span"
        words.append(
            f'<{tag} class="nt-word nt-{kind}" tabindex="0" title="{kind}, probability {probability:.2g}">'
            f"{'∎' if kind == 'end' else _text(word)}</{tag}>"
        )
    notes = [
        f'{kinds.count(kind)} <span class="nt-{kind}">{kind}</span>'
        for kind in ("copied", "generated", "unknown")
        if kind in kinds
    ]
    notes += ["cut at the length limit"] * ("end" not in kinds)
    notes += [f"log P {trace.log_probs_T.sum():.1f}".replace("-", "−")]
    return _pane("nt-summary", name, " · ".join(notes), _in_place(words, trace.summary, trace.summary_tokens))


def _kind(trace: Record, t: int) -> str:
    token = trace.summary_tokens[t]
    if token.start == token.end:
        return "end"
    if trace.unknown_T[t]:
        return "unknown"
    return "copied" if trace.copied_T[t] > 0.5 else "generated"


def _pane(css_class: str, title: str, note: str, markup: str) -> str:
    return (
        f'<div class="{css_class}"><p class="nt-heading"><strong>{_text(title)}</strong> '
        f'<small>{note}</small></p><div class="nt-text" dir="auto">{markup}</div></div>'
    )


def _in_place(words: Iterable[str], text: str, tokens: list[Token]) -> str:
    """Each token's markup, with what stood between the tokens in `text`."""
    gaps = ["", *(text[before.end : after.start] for before, after in itertools.pairwise(tokens))]
    return "".join(_text(gap) + word for gap, word in zip(gaps, words, strict=True))


def _text(text: str) -> str:
    # A str may hold half of a surrogate pair, which no file can.
    lines = escape(text.encode(errors="replace").decode()).replace("\r\n", "\n")
    return lines.replace("\n\n", '<br><span class="nt-blank-line"><br></span>').replace("\n", "<br>")


def _numbers(trace: Record, places: dict[Token, int]) -> dict[str, Any]:
    """What view.js reads. `places` numbers the article's tokens on the page."""
    own = [places[token] for token in trace.article_tokens]

    def on_page(values_S: np.ndarray | None) -> list[float | None] | None:
        """None for the tokens that this model did not read."""
        found = dict(zip(own, _rounded(values_S) or (), strict=False))
        return None if values_S is None else [found.get(place) for place in range(len(places))]

    scores = np.array([sentence.score for sentence in trace.skimmed or ()])
    return {
        "attention": _sparse(trace.attention_TxS, own),
        "plain": _sparse(trace.plain_attention_TxS, own),
        "earlier": _sparse(trace.self_attention_TxT, range(len(trace.summary_tokens))),
        "total": on_page(trace.attention_TxS.sum(0)),
        "selector": on_page(trace.selector_S),
        "skimmer": _rounded(scores / (scores.max() or 1)) if trace.skimmed else None,
        "gate": _rounded(trace.gate_T),
        "copied": _rounded(trace.copied_T),
        "probability": _rounded(trace.probabilities_T),
        "runnersUp": [[(word, round(p, 3)) for word, p in others] for others in trace.runners_up],
        "theta": _rounded(trace.theta_Z),
    }


def _rounded(values: np.ndarray | None) -> list[float] | None:
    return None if values is None else np.nan_to_num(values).astype(float).round(3).tolist()


def _sparse(rows: np.ndarray | None, places: Sequence[int]) -> list[list[tuple[int, float]]] | None:
    """For each row, pairs of position and weight."""
    if rows is None:
        return None
    return [
        [(places[int(i)], round(float(row[i]), 3)) for i in np.flatnonzero(row >= FAINTEST)] for row in rows
    ]
