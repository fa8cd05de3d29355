"""What the figures hold, read back from their axes."""

import dataclasses
import io

import numpy as np
import pytest
from support import tiny, write_jsonl
from traces import made_up

from ntsumm import UserError, plots
from ntsumm.inference.summarizer import Topic, Topics
from ntsumm.runs.folder import Run
from ntsumm.text.vocabulary import Vocabulary

TRACE = made_up(
    "The old bridge reopened today", "Bridge opens today", [2, 3, 4, 4], self_attention_TxT=np.eye(4, k=-1)
)
# As mathematics, this would not even parse.
DOLLARS = r"_$\nothing{$"


def labels(ticks):
    return [tick.get_text() for tick in ticks]


def logged_run(folder, records, *settings):
    Run(folder, tiny("fast", *settings), Vocabulary(("word",) * 24), "", None, False).write()
    write_jsonl(folder / "metrics.jsonl", records)
    return folder


def test_a_heat_map_keeps_the_most_attended_columns_in_order_and_dark_is_more():
    figure = plots.attention({"a": TRACE, "b": TRACE}, words=slice(1, 3), columns=3)
    axes = figure.axes[1]
    assert (labels(axes.get_yticklabels()), axes.get_title("left")) == (["opens", "today"], "b")
    assert labels(axes.get_xticklabels()) == ["The", "reopened", "today"]
    assert axes.images[0].get_array().tolist() == [[0.1, 0.9, 0], [0.1, 0, 0.9]]
    assert [line.get_xdata()[0] for line in axes.lines] == [0.5]
    assert sum(axes.images[0].to_rgba(0.9)) < sum(axes.images[0].to_rgba(0.1))
    assert figure._repr_png_().startswith(b"\x89PNG")

    own = plots.attention(TRACE, "self").axes[0]
    assert labels(own.get_xticklabels()) == ["Bridge", "opens", "today", "</s>"]
    assert plots.attention(TRACE, "coverage").axes[0].images[0].get_array()[2].tolist() == [
        0.2,
        0,
        0.9,
        0.9,
        0,
    ]


def test_curves_show_each_runs_values_and_the_stages_that_it_has_reached(tmp_path):
    train = [
        {"step": step, "split": "train", "stage": "rl" if step > 100 else "ml", "loss": 500 / step}
        for step in (50, 100, 125, 250)
    ]
    validation = [{"step": 100, "split": "validation", "stage": "ml", "loss": 7, "rouge1": 30}]
    stages = {
        "train.steps": 100,
        "train.curriculum": [[0.2, 0.5]],
        "loss.coverage": 1,
        "loss.coverage_from": 0.6,
    }
    staged = logged_run(tmp_path / "staged", train + validation, stages)
    young = logged_run(tmp_path / "young", train[:1], {"train.steps": 80})
    with (young / "metrics.jsonl").open("a") as file:
        file.write('{"step": 7')

    (axes,) = plots.curves(staged, young, metrics=["loss"]).axes
    drawn = [
        (line.get_color(), line.get_xydata().tolist()) for line in axes.lines if line.get_linestyle() != "--"
    ]
    assert drawn == [
        ("C0", [[50, 10], [100, 5]]),
        ("C0", [[125, 4], [250, 2]]),
        ("C0", [[100, 7]]),
        ("C1", [[50, 10]]),
    ]
    assert {text.get_text(): text.xy[0] for text in axes.texts} == {
        "16 tokens": 20,
        "coverage loss": 60,
        "RL": 100,
    }


def test_curves_of_a_real_run(trained):
    titles = [axes.get_title("left") for axes in plots.curves(trained).axes if len(axes.lines) > 1]
    assert titles == ["nll", "rouge1", "rouge2", "sampled_reward"]


def test_topics_stand_beside_their_words():
    found = Topics(np.array([0.5, 0, -2]), [Topic(2, -2, ["river", "bank"]), Topic(0, 0.5, ["otter"])])
    above, below = plots.topics(found).axes
    assert [bar.get_height() for bar in above.patches] == [0.5, 0, -2]
    rows = zip(labels(below.get_yticklabels()), below.patches, labels(below.texts), strict=True)
    assert [(z, bar.get_width(), words) for z, bar, words in rows] == [
        ("2", -2, "river, bank"),
        ("0", 0.5, "otter"),
    ]


def test_users_text_is_not_mathematics(tmp_path):
    one_token = [TRACE.article_tokens[0]._replace(end=len(DOLLARS))] * 5
    trace = dataclasses.replace(
        TRACE, article=DOLLARS, summary=DOLLARS, article_tokens=one_token, summary_tokens=one_token[:4]
    )
    run = logged_run(tmp_path / DOLLARS, [{"step": 1, "split": "train", "stage": "ml", "nll": 1}])
    curves = plots.curves(run)
    assert labels(curves.legends[0].texts)[0] == str(run)
    for figure in (
        curves,
        plots.attention({DOLLARS: trace}),
        plots.topics(Topics(np.ones(1), [Topic(0, 1, [DOLLARS])])),
    ):
        figure.savefig(io.BytesIO())


def test_bad_input_is_refused(tmp_path):
    run = logged_run(tmp_path / "run", [{"step": 1, "split": "train", "stage": "ml", "nll": 1}])
    for cause, call in {
        "give a trace": lambda: plots.attention("text"),
        "unknown kind 'copy'": lambda: plots.attention(TRACE, "copy"),
        "has no temporal normalization": lambda: plots.attention(TRACE, "plain"),
        "summary's 4 tokens": lambda: plots.attention(TRACE, words=slice(9, 12)),
        "at least 1": lambda: plots.attention(TRACE, columns=0),
        "at least one run": plots.curves,
        "logged 'kl'; there are nll": lambda: plots.curves(run, metrics=["kl"]),
        "has no metrics": lambda: plots.curves(logged_run(tmp_path / "empty", [])),
        "model.topics": lambda: plots.topics(np.ones(3)),
    }.items():
        with pytest.raises(UserError, match=cause):
            call()
