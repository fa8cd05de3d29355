"""Traces of one article as HTML, with the style and script beside this file written into it.

The markup alone holds the texts, marks generated words and gives each word a tooltip, because a notebook may
strip styles and scripts. It has no ids, so any number of views can share a document.

Shapes: T summary tokens, S article tokens.
"""

import bisect
import collections
import itertools
import json
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from ntsumm.inspection.marks import Mark, marks
from ntsumm.inspection.record import Record
from ntsumm.storage import Location, staged
from ntsumm.text.tokens import Token, tokenize

FIRST_LINE = "<!doctype html><!-- ntsumm inspect -->\n"
# Smaller weights are too faint to see, and would be most of the file.
FAINTEST = 0.001
DOUBTS = {
    "absent": "not in the article",
    "elsewhere": "not in the part that was read",
    "unlikely": "unlikely",
}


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
    style, *scripts = (
        Path(__file__).with_name(name).read_text("utf-8") for name in ("view.css", "panels.js", "view.js")
    )
    # Models may have read different tokens. The page shows them all.
    read = sorted({token for trace in traces.values() for token in trace.article_tokens}, key=lambda x: x[1:])
    places = {token: place for place, token in enumerate(read)}
    tokens = tokenize(next(iter(traces.values())).article)
    words = {token.word for token in tokens}
    marked = [(name, trace, marks(trace, words)) for name, trace in traces.items()]
    numbers = json.dumps(
        [_numbers(trace, own, places, len(tokens)) for _, trace, own in marked], separators=(",", ":")
    )
    summaries = "".join(itertools.starmap(_summary, marked))
    # Without the last two classes a notebook typesets what stands between dollar signs, and without the
    # last attribute JupyterLab takes the arrow keys.
    return (
        f'<style>{style}</style>\n<div class="ntsumm mathjax_ignore tex2jax_ignore" '
        f'data-traces="{escape(numbers)}" data-lm-suppress-shortcuts="true"><div class="nt-frame">'
        f'<div class="nt-summaries">{summaries}</div>{_article(list(traces.values()), read)}</div></div>\n'
        f"<script>(() => {{\n{''.join(scripts)}}})();</script>"
    )


def _article(traces: list[Record], read: list[Token]) -> str:
    """The whole text. Its sentences hold the lines' sources, which hold the tokens that were read."""
    text, at, markup = traces[0].article.rstrip(), 0, []
    sentences = max((trace.skimmed or [] for trace in traces), key=len)
    # Each tag has its place, its rank among those of that place, its markup, and where the text goes on.
    tags = [
        (start, 5 * (end > start), f'<span class="nt-source">{_text(text[start:end])}</span>', end)
        for _, start, end in read
    ]
    for start, end, score in sentences:
        tags += [
            (start, 3, f'<span class="nt-sentence" title="skimmer: {score:.2f}">', start),
            (end, 2, "</span>", end),
        ]
    for (start, end), lines in _stretches(
        traces, [at for sentence in sentences for at in sentence[:2]]
    ).items():
        tags += [
            (start, 4, f'<span class="nt-origin" data-lines="{" ".join(lines)}">', start),
            (end, 1, "</span>", end),
        ]
    for start, _, tag, end in [*sorted(tags), (len(text), 0, "", len(text))]:
        gap = _text(text[at:start])
        markup += [f'<i class="nt-unread">{gap}</i>' if text[at:start].strip() else gap, tag]
        at = max(at, end)
    return _pane("nt-article", "Article", "", "".join(markup))


def _stretches(traces: list[Record], cuts: list[int]) -> dict[tuple[int, int], list[str]]:
    """The lines' sources in pieces that overlap no other and cross no cut, each with its "trace.line"s."""
    sources = [
        (f"{n}.{line}", span)
        for n, trace in enumerate(traces)
        for line, spans in enumerate(trace.sources)
        for span in spans
    ]
    cuts, found = sorted({*cuts, *(at for _, span in sources for at in span)}), collections.defaultdict(list)
    for line, (start, end) in sources:
        for piece in itertools.pairwise(cuts[bisect.bisect_left(cuts, start) : bisect.bisect(cuts, end)]):
            found[piece].append(line)
    return found


def _summary(name: str, trace: Record, marked: list[Mark]) -> str:
    lines, at = [""], 0
    for (_, start, end), mark, probability in zip(
        trace.summary_tokens, marked, trace.probabilities_T, strict=True
    ):
        gap, *after_breaks = map(_text, trace.summary[at:start].split("\n"))
        lines[-1:] = [lines[-1] + gap, *after_breaks]
        tag = "mark" if "absent" in mark.doubts else "b" if mark.origin == "generated" else "span"
        classes = " ".join(f"nt-{each}" for each in ("word", mark.origin, *mark.doubts))
        title = ", ".join(
            [mark.origin, *map(DOUBTS.__getitem__, mark.doubts), f"probability {probability:.2g}"]
        )
        lines[-1] += (
            f'<{tag} class="{classes}" title="{title}">{_text(trace.summary[start:end]) or "∎"}</{tag}>'
        )
        at = end
    counts = collections.Counter(mark.origin for mark in marked)
    notes = [
        f'{counts[origin]} <span class="nt-{origin}">{origin}</span>'
        for origin in ("copied", "generated", "unknown")
        if counts[origin]
    ]
    notes += ["cut at the length limit"] * (not counts["end"])
    notes += [f"log P {trace.log_probs_T.sum():.1f}".replace("-", "−")]
    markup = "<br>".join(f'<span class="nt-line" dir="auto">{line}</span>' for line in lines)
    return _pane("nt-summary", name, " · ".join(notes), markup)


def _pane(css_class: str, title: str, note: str, markup: str) -> str:
    return (
        f'<div class="{css_class}"><p class="nt-heading"><strong>{_text(title)}</strong> '
        f'<small>{note}</small></p><div class="nt-text" dir="auto">{markup}</div></div>'
    )


def _text(text: str) -> str:
    # A str may hold half of a surrogate pair, which no file can.
    lines = escape(text.encode(errors="replace").decode()).replace("\r\n", "\n")
    return lines.replace("\n\n", '<br><span class="nt-blank-line"><br></span>').replace("\n", "<br>")


def _numbers(trace: Record, marked: list[Mark], places: dict[Token, int], length: int) -> dict[str, Any]:
    """What view.js reads. `places` numbers the tokens read on the page, and `length` counts all."""
    own = [places[token] for token in trace.article_tokens]

    def on_page(values_S: np.ndarray | None) -> list[float | None] | None:
        """None for the tokens that this model did not read."""
        found = dict(zip(own, _rounded(values_S) or (), strict=False))
        return None if values_S is None else [found.get(place) for place in range(len(places))]

    scores = np.array([sentence.score for sentence in trace.skimmed or ()])
    read = sum(end > start for _, start, end in trace.article_tokens)
    return {
        "read": f"{len(scores):,} sentences skimmed, " * bool(trace.skimmed)
        + f"{read:,} of {length:,} tokens read",
        "ring": [None if mark.ring is None else own[mark.ring] for mark in marked],
        "attention": _sparse(trace.attention_TxS, own),
        "plain": _sparse(trace.plain_attention_TxS, own),
        "earlier": _sparse(trace.self_attention_TxT, range(len(trace.summary_tokens))),
        "repeated": on_page(np.minimum(trace.attention_TxS, trace.coverage_TxS).sum(0)),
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
