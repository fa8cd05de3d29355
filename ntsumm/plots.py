"""Figures of attention, training and topics. Each shows itself in a notebook, and has `savefig`.

They are made without pyplot, so they need no display and hold no global state.
Shapes: T summary tokens, S article tokens.
"""

import io
import itertools
import math
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import matplotlib.figure
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ntsumm.config import Config
from ntsumm.errors import UserError
from ntsumm.inference.summarizer import Topics
from ntsumm.inspection.trace import Trace
from ntsumm.runs.folder import Run
from ntsumm.storage import Location
from ntsumm.training import plan
from ntsumm.training.metrics import read_records

# For each kind of heat map: the field of a trace, and what the colours show.
KINDS = {
    "attention": ("attention_TxS", "attention"),
    "plain": ("plain_attention_TxS", "attention without temporal normalization"),
    "coverage": ("coverage_TxS", "coverage"),
    "self": ("self_attention_TxT", "self-attention"),
}
SPLIT_STYLES: dict[str, dict[str, Any]] = {
    "train": {"linewidth": 1.2, "alpha": 0.7},
    "validation": {"marker": "o", "markersize": 4, "linestyle": ":", "linewidth": 1},
}
INCHES_PER_WORD = 0.17
LONGEST_LABEL = 18
STYLE: dict[Any, Any] = {
    # Users' words are text, even between dollar signs.
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
}


class Figure(matplotlib.figure.Figure):
    """A notebook can show a plain figure only once pyplot has been used."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png")
        return file.getvalue()


@matplotlib.rc_context(STYLE)
def attention(
    traces: Trace | Mapping[str, Trace], kind: str = "attention", words: slice = slice(40), columns: int = 50
) -> Figure:
    """A heat map of a trace, or one each of several by name. Darker is more, as in NeTSumm's figures 3 and 4.

    Rows are the summary's `words`. Columns are the article's tokens that those attend to most, with a line
    where others are left out. `kind` is "attention", "plain" (without temporal normalization), "coverage" or
    "self".
    """
    named = traces if isinstance(traces, Mapping) else {"": traces}
    if not named or not all(isinstance(trace, Trace) for trace in named.values()):
        raise UserError("give a trace, or traces by name")
    if kind not in KINDS:
        raise UserError(f"unknown kind {kind!r}; give one of {', '.join(KINDS)}")
    if columns < 1:
        raise UserError(f"columns must be at least 1, not {columns}")
    field, meaning = KINDS[kind]
    for name, trace in named.items():
        if getattr(trace, field) is None:
            part = "temporal normalization" if kind == "plain" else meaning
            raise UserError(f"the model {f'of {name} ' * bool(name)}has no {part}")
        if not isinstance(words, slice) or not trace.summary_tokens[words]:
            raise UserError(f"words must be a slice of the summary's {len(trace.summary_tokens)} tokens")

    maps_TxS = [getattr(trace, field)[words] for trace in named.values()]
    heights = [INCHES_PER_WORD * len(weights) for weights in maps_TxS]
    width = INCHES_PER_WORD * min(columns, max(weights.shape[1] for weights in maps_TxS))
    figure = Figure(figsize=(max(width, 2.5) + 2.2, sum(heights) + 1.4 * len(heights)))
    panels = figure.subplots(len(named), squeeze=False, height_ratios=heights)[:, 0]
    # The root keeps small weights visible. Coverage goes past 1 where a word is attended to again.
    norm = PowerNorm(0.5, 0, max(1, *(weights.max() for weights in maps_TxS)))
    for axes, weights_TxS, (name, trace) in zip(panels, maps_TxS, named.items(), strict=True):
        kept = np.sort(np.argsort(-weights_TxS.max(0), kind="stable")[:columns])
        image = axes.imshow(weights_TxS[:, kept], "Blues", norm, aspect="auto", interpolation="none")
        read = trace.summary_words if kind == "self" else trace.article_words
        axes.set_xticks(range(len(kept)), [_label(read[i]) for i in kept], rotation=90)
        axes.set_yticks(range(len(weights_TxS)), list(map(_label, trace.summary_words[words])))
        axes.set(title=name, xlabel="summary" if kind == "self" else "article", ylabel="summary")
        axes.tick_params(length=0)
        axes.spines[:].set(visible=True, color="0.8")
        for gap in np.flatnonzero(np.diff(kept) > 1):
            axes.axvline(gap + 0.5, color="0.8", linewidth=0.8)
    figure.colorbar(image, ax=panels, label=meaning, shrink=0.8, aspect=30, pad=0.02)
    return figure


def _label(word: str) -> str:
    return word if len(word) <= LONGEST_LABEL else word[: LONGEST_LABEL - 1] + "…"


@matplotlib.rc_context(STYLE)
def curves(*runs: Location, metrics: Sequence[str] | None = None) -> Figure:
    """A panel for each metric: training as a line, validation as dots, and a mark where each stage begins.

    By default the metrics are `nll`, `rouge1`, `rouge2` and, after RL, `sampled_reward`. Runs may still be
    training.
    """
    if not runs:
        raise UserError("give at least one run")
    opened = [Run.open(run) for run in runs]
    logs = list(map(_records, opened))
    logged = {name for log in logs for record in log for name in record} - {
        "step",
        "split",
        "stage",
        "samples",
    }
    usual = [name for name in ("nll", "rouge1", "rouge2", "sampled_reward") if name in logged]
    metrics = [metrics] if isinstance(metrics, str) else metrics or usual
    if missing := [name for name in metrics if name not in logged]:
        raise UserError(f"no run has logged {missing[0]!r}; there are {', '.join(sorted(logged))}")

    across = 2 if len(metrics) == 4 else min(3, len(metrics))
    down = math.ceil(len(metrics) / across)
    figure = Figure(figsize=(max(5, 3.6 * across), 2.6 * down + 0.4))
    for i, metric in enumerate(metrics):
        axes = figure.add_subplot(down, across, i + 1, sharex=figure.axes[0] if i else None)
        axes.set(title=metric, xlabel="step")
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.grid(axis="y", alpha=0.25)
        for n, log in enumerate(logs):
            _draw_metric(axes, log, metric, f"C{n}")
        _mark_stages(
            axes, [_stages(run.config, log[-1]["step"]) for run, log in zip(opened, logs, strict=True)]
        )
    keys = [Line2D([], [], color=f"C{n}", linewidth=4) for n in range(len(runs))]
    keys += [Line2D([], [], color="0.4", **style) for style in SPLIT_STYLES.values()]
    labels = [*map(str, runs), *SPLIT_STYLES]
    figure.legend(
        keys, labels, loc="outside lower center", ncols=min(len(keys), 2 * across + 1), frameon=False
    )
    return figure


def _records(run: Run) -> list[dict[str, Any]]:
    if not (records := read_records(run.folder)):
        raise UserError(f"{run.folder} has no metrics: it is an export, or has logged no step yet")
    return records


def _draw_metric(axes: Axes, records: list[dict[str, Any]], metric: str, colour: str) -> None:
    for split, style in SPLIT_STYLES.items():
        found = [record for record in records if record["split"] == split and metric in record]
        # A loss means something else in each stage, so training's line breaks between them.
        for _, part in itertools.groupby(
            found, lambda record: record["split"] == "train" and record["stage"]
        ):
            steps, values = zip(*((record["step"], record[metric]) for record in part), strict=True)
            (line,) = axes.plot(steps, values, color=colour, marker="." * (len(steps) == 1))
            line.set(**style)


def _stages(config: Config, last_step: int) -> list[tuple[int, str]]:
    """The steps, up to the last, at which the lengths or the terms of the loss change."""
    starts = [
        (phase.start, "RL" if phase.is_rl else f"{phase.lengths.source} tokens")
        for phase in plan.phases(config)
    ]
    starts.append((plan.coverage_start(config), "coverage loss"))
    return [(step, name) for step, name in starts if 0 < step <= last_step]


def _mark_stages(axes: Axes, stages_by_run: list[list[tuple[int, str]]]) -> None:
    """A mark that several runs share is grey."""
    for stage in sorted(set(itertools.chain(*stages_by_run))):
        owners = [n for n, stages in enumerate(stages_by_run) if stage in stages]
        colour, (step, name) = f"C{owners[0]}" if len(owners) == 1 else "0.4", stage
        axes.axvline(step, color=colour, linestyle="--", linewidth=0.8, alpha=0.7)
        axes.annotate(
            name,
            (step, 1),
            (-2, 0),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            color=colour,
            rotation=90,
            ha="right",
            va="top",
            size=8,
        )


@matplotlib.rc_context(STYLE)
def topics(found: Topics) -> Figure:
    """What `Summarizer.topics` gives: all of θ, and below it the strongest dimensions with their words."""
    if not isinstance(found, Topics):
        raise UserError("give the result of model.topics(text)")
    theta_Z, strongest = found
    heights = [1.8, 0.45 * len(strongest) + 0.7]
    figure = Figure(figsize=(8, sum(heights)))
    # Apart, so that the words beside the lower panel take no room from the upper.
    parts = np.ravel(figure.subfigures(2, height_ratios=heights, squeeze=False))
    above, below = (part.subplots() for part in parts)
    colours = {topic.dimension: "C0" if topic.weight > 0 else "C1" for topic in strongest}
    above.bar(range(len(theta_Z)), theta_Z, color=[colours.get(z, "0.8") for z in range(len(theta_Z))])
    above.set(title="θ", xlabel="dimension")
    above.xaxis.set_major_locator(MaxNLocator(integer=True))

    rows = range(len(strongest))
    below.barh(rows, [topic.weight for topic in strongest], 0.6, color=list(colours.values()))
    below.set_yticks(rows, [str(topic.dimension) for topic in strongest])
    below.set(title="The strongest dimensions, and the words that they favour", ylabel="dimension")
    below.axvline(0, color="0.4", linewidth=0.8)
    below.invert_yaxis()
    for row, topic in enumerate(strongest):
        text = textwrap.fill(", ".join(map(_label, topic.words)), 65, max_lines=2, placeholder=" …")
        below.text(1.03, row, text, transform=below.get_yaxis_transform(), va="center")
    return figure
