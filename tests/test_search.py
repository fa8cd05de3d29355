"""Search against brute force, on a Markov chain that stands in for a model."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ntsumm.decoding.beam import beam_search
from ntsumm.decoding.choose import draw, top_k
from ntsumm.decoding.constraints import BLOCK, Rules, forbid
from ntsumm.decoding.rollout import rollout
from ntsumm.ids import END, PAD, START, UNK

WORDS = (4, 5, 6)
L = 6


def chains(count, seed=0):
    """Second-order chains, so that a hypothesis needs its own state. <unk> is the likeliest word."""
    rng = np.random.default_rng(seed)
    tables = np.zeros((count, 7, 7, BLOCK), np.float32)
    tables[..., :7] = rng.dirichlet([0.1, 3, 0.1, 0.2, 0.5, 0.5, 0.5], (count, 7, 7))
    return tables, rng.dirichlet([0.3, 0.3], 7).astype(np.float32)


def step_of(tables, attention):
    def step(before_BxK, last_BxK):
        rows = jnp.arange(len(tables))[:, None]
        return last_BxK, jnp.asarray(tables)[rows, before_BxK, last_BxK], jnp.asarray(attention)[last_BxK]

    return step


def brute_force(table, attention, rules, alpha, beta):
    scored = []
    for length in range(rules.min_length, L):
        for words in itertools.product(WORDS, repeat=length):
            runs = list(zip(*(words[i:] for i in range(rules.block_ngrams)), strict=False))
            if len(set(runs)) == len(runs):
                path = [START, START, *words, END]
                log_prob = sum(np.log(table[tuple(path[i : i + 3])]) for i in range(length + 1))
                excess = np.maximum(attention[path[1:-1]].sum(0) - 1, 0).sum()
                scored.append(((log_prob - beta * excess) / (length + 1) ** alpha, path[2:]))
    return max(scored)


@pytest.mark.parametrize(
    ("rules", "alpha", "beta"),
    [(Rules(0, 0), 0, 0), (Rules(5, 3), 0, 0), (Rules(2, 2), 1.5, 2.0), (Rules(5, 4), 0, 0)],
)
def test_a_wide_beam_equals_brute_force(rules, alpha, beta):
    tables, attention = chains(12)
    K = 4 * 3 ** (L - 1)
    best = beam_search(
        step_of(tables, attention), jnp.full((12, K), START), jnp.ones(12, bool), K, L, rules, alpha, beta
    )
    for table, tokens, score in zip(tables, np.asarray(best.tokens_BxL), best.score_B, strict=True):
        expected_score, expected = brute_force(table, attention, rules, alpha, beta)
        assert tokens[tokens != PAD].tolist() == expected
        assert_allclose(score, expected_score, rtol=1e-4)


def test_an_articles_result_does_not_depend_on_its_neighbours():
    tables, attention = chains(30)

    @jax.jit
    def search(tables):
        B = len(tables)
        return beam_search(
            step_of(tables, attention),
            jnp.full((B, 2), START),
            jnp.ones(B, bool),
            2,
            12,
            Rules(0, 0),
            2.0,
        )

    assert_array_equal(search(tables).tokens_BxL, [search(table[None]).tokens_BxL[0] for table in tables])


def test_unlikely_short_endings_do_not_stop_the_search_for_a_likely_long_one():
    table = np.zeros((1, 7, 7, BLOCK), np.float32)
    for last, following in ((START, 4), (4, 5), (5, 6), (6, END)):
        table[0, :, last, END] = 0.01
        table[0, :, last, following] = 0.99
    step = step_of(table, chains(1)[1])
    best = beam_search(step, jnp.full((1, 2), START), jnp.ones(1, bool), 2, L, Rules(0, 0))
    assert best.tokens_BxL.tolist() == [[4, 5, 6, END, PAD, PAD]]


def test_no_steps_run_once_all_are_done():
    tables, attention = chains(2)
    tables[..., END] = 100
    calls = []

    def step(*arguments):
        jax.debug.callback(lambda: calls.append(1))
        return step_of(tables, attention)(*arguments)

    result = rollout(step, jnp.full((2, 1), START), jnp.ones(2, bool), 50, greedy=True, rules=Rules(3, 0))
    assert result.lengths_BxK.tolist() == [[4], [4]]
    jax.effects_barrier()
    assert len(calls) == 4


def test_samples_obey_the_rules_even_when_only_unk_has_any_probability():
    tables, attention = chains(50)
    tables[:25] = np.eye(BLOCK)[UNK]
    keys = jax.random.split(jax.random.key(0), 50)
    step = step_of(tables, attention)
    result = rollout(
        step,
        jnp.full((50, 4), START),
        jnp.ones(50, bool),
        9,
        greedy=True,
        samples=3,
        keys_B=keys,
        rules=Rules(6, 3),
    )
    for tokens, length in zip(
        result.tokens_BxKxL.reshape(-1, 9).tolist(), result.lengths_BxK.ravel(), strict=True
    ):
        written = tokens[:length]
        trigrams = list(zip(written, written[1:], written[2:], strict=False))
        assert not {PAD, UNK, START} & set(written) and END not in written[:6]
        assert len(set(trigrams)) == len(trigrams)


def test_two_stage_top_k_is_exact():
    values = np.random.default_rng(0).random((40, 20 * BLOCK), np.float32)
    values[0, 70:75] = np.arange(2, 7)  # All in one block.
    assert_array_equal(top_k(values, 5)[1], np.argsort(-values)[:, :5])


def test_draws_follow_the_probabilities():
    ids, shares = [3, 63, 64, 150], [0.1, 0.2, 0.3, 0.15]
    probabilities = np.zeros(3 * BLOCK, np.float32)
    probabilities[ids], probabilities[5] = shares, -1
    uniforms = np.mgrid[0:1:200j, 0:1:100j].reshape(2, -1).T.astype(np.float32)
    drawn, counts = np.unique(draw(np.tile(probabilities, (20_000, 1)), uniforms), return_counts=True)
    assert drawn.tolist() == ids
    assert_allclose(counts / 20_000, np.array(shares) / 0.75, atol=0.01)


@pytest.mark.parametrize("temperature", [0.001, 0.5, 3.0])
def test_samples_follow_the_probabilities_to_the_power_of_one_over_the_temperature(temperature):
    tables, attention = chains(1)
    tables[..., :7] = [0, 0.6, 0, 0, 0.2, 0.15, 0.05]  # The likeliest, <unk>, is forbidden.
    options = {"samples": 8000, "keys_B": jax.random.split(jax.random.key(0), 1), "rules": Rules(1, 0)}
    step, state = step_of(tables, attention), jnp.full((1, 8000), START)
    drawn = rollout(step, state, jnp.ones(1, bool), 1, temperature=temperature, **options).tokens_BxKxL
    expected = np.array([1, 0.75, 0.25]) ** (1 / temperature)
    assert_allclose(np.bincount(drawn.ravel(), minlength=7)[4:] / 8000, expected / expected.sum(), atol=0.02)


def test_each_article_has_its_own_length_limits():
    tables, attention = chains(4)
    tables[:2, ..., END], tables[2:, ..., END] = 100, 1e-9
    rules = Rules(np.array([1, 4, 1, 1]), 0, np.array([6, 6, 2, 5]))
    best = beam_search(step_of(tables, attention), jnp.full((4, 2), START), jnp.ones(4, bool), 2, L, rules)
    assert (best.tokens_BxL == END).argmax(1).tolist() == [1, 4, 2, 5]


@pytest.mark.parametrize(("written", "free"), [([4, 5, 4, 6, 4], 5), ([4, 5, 4, 6, 4, 5], 4)])
def test_blocking_breaks_no_name_that_is_held_together_by_marks(written, free):
    tokens = jnp.array([[[6, *written, PAD, PAD]]])
    found = [
        forbid(jnp.ones((1, 1, BLOCK)), tokens, len(written) + 1, Rules(0, 3, glue=glue))
        for glue in (None, 4)
    ]
    assert [float(allowed[0, 0, free]) for allowed in found] == [-1, 1]
