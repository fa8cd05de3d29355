"""Cuts against a plain recursion, and guided search against the equations."""

import functools
import itertools

import equations
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import random_pairs, random_params, tiny

from ntsumm.decoding import cuts
from ntsumm.decoding.beam import beam_search
from ntsumm.decoding.constraints import Rules
from ntsumm.decoding.guidance import SURPRISE, Guide, guided
from ntsumm.decoding.stepping import step_function
from ntsumm.ids import END, PAD, Kind
from ntsumm.model.network import bind
from ntsumm.text.tokens import kind

KINDS = np.array([Kind.MARK] * 4 + [Kind.WORD, Kind.PAUSE, Kind.MARK, Kind.STOP] + [Kind.WORD] * 15)


def since_last_word(tokens):
    """The kinds of what follows a text's last word. A text begins after a stop."""
    return set(itertools.takewhile(Kind.WORD.__ne__, [*map(int, KINDS[list(tokens)[::-1]]), Kind.STOP]))


def cost_of_last(article, summary, place, previous):
    """With the last token, and the one before, each at a given position of the article or at None."""
    *written, token = summary
    between, total = Kind.STOP in since_last_word(written), 0
    if token == END or place is None:
        return not (token == END and between)
    if not (previous == place - 1 and KINDS[written[-1]] != Kind.STOP):
        before = since_last_word(article[:place])
        late = cuts.LATE_START_AT_PAUSE if Kind.PAUSE in before else cuts.LATE_START
        total += late * (Kind.STOP not in before) if between else 1
    if KINDS[token] == Kind.STOP:
        total += {Kind.STOP: 0, Kind.PAUSE: cuts.EARLY_END_AT_PAUSE}.get(
            KINDS[article[place]], cuts.EARLY_END
        )
    return total


def places_of(article, token):
    return [None, *(i for i, word in enumerate(article) if word == token or KINDS[token] == Kind.STOP)]


@functools.cache
def ending_at(article, summary, place):
    if len(summary) == 1:
        return cost_of_last(article, summary, place, None)
    return min(
        ending_at(article, summary[:-1], previous) + cost_of_last(article, summary, place, previous)
        for previous in places_of(article, summary[-2])
    )


def cheapest(article, summary, last_place=None):
    if not len(summary):
        return 0
    places = places_of(article, summary[-1]) if last_place is None else [last_place]
    return min(ending_at(tuple(article), tuple(summary), place) for place in places)


def test_the_cuts_add_up_to_the_cheapest_of_all_ways():
    @jax.jit
    def added(article, kinds, *summary):
        prices = cuts.prices(article, kinds)
        return jax.lax.scan(lambda at, x: cuts.advance(prices, at, *x), cuts.beginning(prices), summary)[1]

    rng, totals = np.random.default_rng(0), set()
    for _ in range(150):
        article = rng.choice([4, 4, 5, 6, 7, 8, 9, 10], 8)
        pieces = [article[start:][: rng.integers(1, 4)] for start in rng.integers(0, 8, 5)]
        summary = np.append(np.concatenate(pieces)[:4], [rng.choice([7, 7, 11]), END])
        found = np.cumsum(added(article, KINDS[article], summary, KINDS[summary]))
        assert_allclose(found, [cheapest(article, summary[: t + 1]) for t in range(6)], atol=1e-5)
        totals.add(round(float(found[-1]), 3))
    assert len(totals) > 12


@pytest.mark.parametrize(("bonus", "penalty"), [(3, 0), (0, 2), (4, 6)])
def test_a_guided_beams_score_is_the_equations_and_the_gains(bonus, penalty):
    model, K, L = tiny("fast").model, 3, 6
    params, (articles, _) = random_params(model), random_pairs(model, ((9, 1), (7, 1), (8, 1), (1, 1)))
    articles = articles._replace(kinds_BxS=KINDS[articles.copy_ids_BxS])

    @jax.jit
    def search(params):
        network = bind(model, params)
        memory = network.encode(articles)
        plain = step_function(network, memory), network.start(memory, K, L)
        chances, anywhere = jax.nn.sigmoid(memory.source.selector_logits_BxS), np.ones((4, 9), bool)
        guide = Guide(bonus, penalty, KINDS[: model.output_vocab_size], articles, chances, anywhere, anywhere)
        step, state = guided(guide, *plain, K)
        return beam_search(step, state, memory.active_B, K, L, Rules(4, 0)), memory.source.selector_logits_BxS

    best, logits = jax.tree.map(np.asarray, search(params))
    for row, tokens in enumerate(best.tokens_BxL):
        article, summary = articles.copy_ids_BxS[row], tokens[tokens != PAD].tolist()
        cost, expected = functools.partial(cheapest, article), 0
        for t, token in enumerate(summary):
            written, gains = summary[:t], []
            for place in places_of(article, token):
                worth = 0
                if place is not None and KINDS[token] == Kind.WORD:
                    is_old = place > 0 and (article[place - 1], token) in itertools.pairwise(written)
                    worth = (
                        (1 - is_old) * (0.5 if token in written else 1) / (1 + np.exp(-logits[row, place]))
                    )
                gains.append(bonus * worth - penalty * (cost(summary[: t + 1], place) - cost(written)))
            expected += max(gains)
        log_probs = equations.log_probs(model, params, articles, row, tokens)
        expected += log_probs.sum() - (0 if penalty else SURPRISE * (log_probs**2).sum())
        assert_allclose(best.log_prob_B[row], expected, atol=2e-3)


def test_tokens_have_kinds_in_any_script():
    words = ["cat", "3.5", "猫", "'s", ".", "।", "。", ",", "--", "，", "،", '"', "-"]
    assert list(map(kind, words)) == [Kind.WORD] * 4 + [Kind.STOP] * 3 + [Kind.PAUSE] * 4 + [Kind.MARK] * 2


def test_an_unsafe_cut_costs_a_jump_and_a_dot_inside_a_sentence_costs_nothing():
    article = np.array([4, 5, 8, 7, 9, 7])  # a , b . c . where the first dot ends no sentence
    kinds = np.where(np.arange(6) == 3, Kind.MARK, KINDS[article])

    def cost(summary, may_start=True, may_end=True):
        prices, summary = cuts.prices(article, kinds, may_start, may_end), np.array([*summary, END])
        steps = jax.lax.scan(
            lambda at, x: cuts.advance(prices, at, *x), cuts.beginning(prices), (summary, KINDS[summary])
        )
        return pytest.approx(float(steps[1].sum()))

    first, last = np.arange(6) == 0, np.arange(6) == 5
    assert cost(article, first, last) == 0
    assert (cost([4, 7]), cost([4, 7], first, last)) == (cuts.EARLY_END_AT_PAUSE, 1)
    assert (cost(article[2:]), cost(article[2:], first, last)) == (cuts.LATE_START_AT_PAUSE, 1)
