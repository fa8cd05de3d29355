"""A trace's arrays against the equations in NumPy, and its texts against `summarize` and `score`."""

import dataclasses

import equations
import jax
import numpy as np
import pytest
from equations import affine, sigmoid, softmax
from support import EVERYTHING, copy_task, random_params, tiny

import ntsumm
from ntsumm import parallel
from ntsumm.data.encode import Shape, encode_pairs
from ntsumm.ids import SPECIAL_WORDS, START
from ntsumm.text.render import write
from ntsumm.text.structure import read_tokens
from ntsumm.text.tokens import tokenize
from ntsumm.text.vocabulary import Vocabulary

# With words that can be generated, that only have an embedding, and that have neither.
ARTICLE = "A b, Zed a t Zed b. T Yon"
SUMMARY = "Zed a t c Nowhere b"


def untrained(*settings):
    config = tiny("fast", *settings, {"decode.min_length": 0, "decode.max_length": 8})
    words = (*SPECIAL_WORDS, ".", *"abcdefghijklmnopqrt")
    return ntsumm.Summarizer(config, Vocabulary(words), parallel.replicate(random_params(config.model)))


def as_ids(model):
    unknown = {}
    source, target = (
        model.vocabulary.number([token.word for token in tokenize(text)], unknown)
        for text in (ARTICLE, f"{SUMMARY} .")
    )
    articles, targets = encode_pairs(
        [source],
        [target],
        [model.vocabulary.kinds(unknown)[source]],
        Shape(len(source), len(target) + 1),
        model.config.model,
    )
    return *jax.tree.map(lambda ids: ids[0], articles), targets[0]


def close(found, expected):
    np.testing.assert_allclose(found, expected, rtol=2e-3, atol=2e-5)


@pytest.fixture(scope="module")
def whole():
    """A model with every part, its trace, and the equations' distributions and attention."""
    model = untrained(EVERYTHING)
    steps = equations.steps(model.config.model, model.params, *as_ids(model))
    return model, model.trace(ARTICLE, SUMMARY), *map(np.array, zip(*steps, strict=True))


def test_probabilities_attention_and_runners_up_are_the_equations(whole):
    model, trace, distributions, attention = whole
    targets = as_ids(model)[-1]
    assert trace.article_words == ["A", "b", ",", "Zed", "a", "t", "Zed", "b.", "T", "Yon"]
    assert trace.summary_words == ["Zed", "a", "t", "c", "Nowhere", "b", ".", "</s>"]
    assert trace.unknown_T.tolist() == [word == "Nowhere" for word in trace.summary_words]
    close(trace.attention_TxS, attention)
    close(trace.coverage_TxS, [attention[:t].sum(0) for t in range(len(targets))])
    close(trace.probabilities_T, distributions[range(len(targets)), targets])
    assert trace.log_probs_T.sum() == pytest.approx(model.score(ARTICLE, SUMMARY), abs=1e-3)

    names = [
        *model.vocabulary.words[: model.config.model.output_vocab_size],
        *map(str.lower, trace.article_words),
    ]
    for runners_up, distribution, target in zip(trace.runners_up, distributions, targets, strict=True):
        others = [i for i in np.argsort(-distribution) if i != target][:4]
        assert [word for word, _ in runners_up] == [names[i] for i in others]
        close([p for _, p in runners_up], distribution[others])


def test_the_parts_within_a_step_are_the_equations(whole):
    model, trace, distributions, attention = whole
    input_ids, copy_ids, kinds, _, targets = as_ids(model)
    p = jax.tree.map(lambda x: np.asarray(x, np.float64), model.params)
    d, V = p["decoder"], model.config.model.output_vocab_size
    source, own, sharpness = d["attention"], d["self_attention"], d["sharpness"]
    states, s, cell = equations.encode(model.config.model, p, input_ids, copy_ids, kinds, None)
    theta = equations.posterior(p, states)[0]
    close(trace.theta_Z, theta)
    close(trace.selector_S, sigmoid(affine(p["encoder"]["selector"], x=states)[:, 0]))

    context, past_odds, earlier = np.zeros(states.shape[1]), 0, np.zeros((0, len(s)))
    for t, previous in enumerate([START, *targets[:-1]]):
        word = p["embedding"][previous if previous < V else input_ids[previous - V]]
        word = word + affine(
            p["decoder"]["selective_read"],
            x=equations.origins(list(copy_ids), [START, *targets[:t]]) @ states,
        )
        s, cell = equations.lstm(d["lstm"], word, s, cell, affine(d["feed"], x=context))
        context = attention[t] @ states

        # Temporal normalization divided by the past odds, so multiplying by them undoes it.
        plain = attention[t] * (past_odds if t else 1) ** sharpness
        close(trace.plain_attention_TxS[t], plain / plain.sum())
        hidden = affine(source["key"], x=states) + affine(source["query"], state=s, theta=theta)
        past_odds += np.exp(
            np.tanh(hidden + np.outer(attention[:t].sum(0), source["coverage"])) @ source["v"]
        )

        scores = np.tanh(affine(own["key"], x=earlier) + affine(own["query"], x=s)) @ own["v"]
        looked = softmax(scores) if t else scores
        close(trace.self_attention_TxT[t], np.pad(looked, (0, len(targets) - t)))

        gate = sigmoid(
            sharpness * affine(d["gate"], context=context, own_context=looked @ earlier, state=s, word=word)
        )[0]
        close(trace.gate_T[t], gate)
        copied = (1 - gate) * attention[t, copy_ids == targets[t]].sum()
        close(trace.copied_T[t], copied / distributions[t, targets[t]])
        earlier = np.vstack([earlier, s])
    assert trace.copied_T[0] == pytest.approx(1) and 0 < trace.copied_T[1] < 1 and trace.copied_T[3] == 0


def test_plain_attention_is_that_of_the_same_weights_without_temporal_normalization():
    """Without coverage or context feeding all steps are taken at once, which is another path."""
    model = untrained({"model.temporal": True})
    trace = model.trace(ARTICLE, SUMMARY)
    without = dataclasses.replace(model.config.model, temporal=False)
    close(trace.plain_attention_TxS, [a for _, a in equations.steps(without, model.params, *as_ids(model))])
    assert np.abs(trace.plain_attention_TxS - trace.attention_TxS).max() > 0.01
    assert trace.self_attention_TxT is None and trace.theta_Z is None


def test_parts_that_are_switched_off_are_none():
    off = {"model.temporal": False, "model.selector": False, "decode.selector_bonus": 0}
    trace = untrained(off).trace("a", "")
    assert trace.plain_attention_TxS is None and trace.selector_S is None
    assert trace.summary_words == ["</s>"] and trace.attention_TxS.tolist() == [[1]]


def test_a_trace_without_a_summary_is_of_the_models_own(trained):
    model = ntsumm.load(trained)
    for row in copy_task(4, 9):
        trace = model.trace(row["article"])
        assert trace.summary == model.summarize(row["article"])
        assert trace.summary_words == [trace.summary.split()[0], "won", ".", "</s>"]
        assert trace.article_words[trace.attention_TxS[0].argmax()] == trace.summary_words[0]
        assert (trace.copied_T > 0.5).tolist()[:2] == [True, False]
        assert trace.log_probs_T.sum() == pytest.approx(model.score(row["article"], trace.summary), abs=1e-4)

    theta = [100, -100, 100]
    steered = model.trace(row["article"], theta=theta)
    assert steered.summary == model.summarize(row["article"], theta) and steered.theta_Z.tolist() == theta
    cut = ntsumm.load(trained, settings={"decode.max_length": 2, "decode.beam_size": 1}).trace(row["article"])
    assert cut.summary_words == trace.summary_words[:2]
    close(cut.log_probs_T, trace.log_probs_T[:2])


def test_tokens_keep_their_places_when_a_capital_is_longer_or_a_sentence_is_dropped():
    text, tokens, _ = write(
        ["(", "ﬁne", ")", "day", ".", "so", "it", "is", ".", "and"], read_tokens(""), str, complete=False
    )
    assert text == "(Fine) day.\nSo it is."
    assert [text[start:end] for _, start, end in tokens] == [
        "(",
        "Fine",
        ")",
        "day",
        ".",
        "So",
        "it",
        "is",
        ".",
    ]


def test_bad_input_is_refused(whole):
    model, trace, *_ = whole
    for arguments, cause in (
        ((" \n",), "empty article"),
        (([ARTICLE],), "one article"),
        ((ARTICLE, ["a"]), "at most one summary"),
        ((ARTICLE, "a " * 2000), "the limit is 1,999"),
        ((ARTICLE, None, [1]), "theta must be"),
    ):
        with pytest.raises(ntsumm.UserError, match=cause):
            model.trace(*arguments)
    for traces, cause in (
        ({}, "by name"),
        ([trace], "by name"),
        ({"one": trace, "other": dataclasses.replace(trace, article="Other.")}, "same article"),
    ):
        with pytest.raises(ntsumm.UserError, match=cause):
            ntsumm.compare(traces)
