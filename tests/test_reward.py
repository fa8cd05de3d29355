"""The reward on the device against rouge-score."""

import itertools
import random

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from rouge_score.rouge_scorer import RougeScorer

from ntsumm.config import RL
from ntsumm.data.encode import copy_numbering, padded
from ntsumm.evaluation.rouge import METRICS, rouge
from ntsumm.ids import END, SPECIAL_WORDS
from ntsumm.text.tokens import tokenize
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training.rewards.reward import OutputWords, rewards
from ntsumm.training.rewards.stems import Stems

KNOWN = ["the", "runs", "running", "cat", ".", ",", "u.s."]
RARE = ["cats", "zorb", "zorbs", "1,250", "250", "!"]
VOCABULARY = Vocabulary((*SPECIAL_WORDS, *KNOWN))


def device_rewards(*arguments):
    return earned(*arguments).total()[:, 0]


def earned(config, article, summaries, references, own_reward=None):
    """Each summary against its own reference, all from one article."""
    unknown = {}
    number = lambda text: VOCABULARY.number((token.word for token in tokenize(text)), unknown)  # noqa: E731
    articles, wanted = [number(article)] * len(summaries), list(map(number, references))
    written = padded([np.array([*number(summary), END]) for summary in summaries], 40)
    source, V = padded(articles, len(articles[0])), len(VOCABULARY)
    ids, tokens = copy_numbering(source, written, V, V)
    kinds = VOCABULARY.kinds(unknown)
    stems = Stems([*VOCABULARY.words, *unknown], kinds)
    words = OutputWords(stems.of_vocabulary(VOCABULARY.words), kinds[:V])
    inputs = stems.reward_inputs(articles, wanted, source.shape[1], 60)
    targets = copy_numbering(source, padded(wanted, 40), V, V)[1]
    return jax.jit(lambda *rest: rewards(config, own_reward, words, *rest))(
        inputs, tokens[:, None], ids._replace(kinds_BxS=kinds[source]), targets
    )


def random_texts(seed, count=300):
    rng = random.Random(seed)
    words = [word for word in KNOWN + RARE if word not in ".!"]
    sentence = lambda: " ".join(rng.choices(words[: rng.randint(2, 11)], k=rng.randint(0, 7)))  # noqa: E731
    return [
        "\n".join(f"{sentence()} {rng.choice('.!')}" for _ in range(rng.randint(0, 4))) for _ in range(count)
    ]


@pytest.mark.parametrize("weights", [*np.eye(4).tolist(), [1, 2, 0.5, 3]], ids=[*METRICS, "mix"])
def test_rewards_equal_rouge_score(weights):
    summaries, references = random_texts(0), random_texts(1)
    scorer = RougeScorer(METRICS, use_stemmer=True)
    scores = [
        [score.fmeasure for score in scorer.score(*pair).values()]
        for pair in zip(references, summaries, strict=True)
    ]
    found = device_rewards(
        RL(**dict(zip(METRICS, weights, strict=True))), " ".join(RARE), summaries, references
    )
    assert_allclose(found, np.average(scores, 1, weights), atol=1e-6)


def test_unk_earns_nothing_and_costs_precision():
    only_rouge1 = RL(rouge2=0, rougeLsum=0)
    assert_allclose(device_rewards(only_rouge1, "the", ["cat absent"], ["cat absent"]), [0.5])


@pytest.mark.parametrize(
    ("summary", "reference"),
    [
        ("猫坐在垫子上。\n狗跑了。", "狗跑了。\n猫在上。"),
        ("Кот спит дома.\nПёс лает.", "Пёс спит.\nКот дома."),
        ("बिल्ली सो रही है।", "बिल्ली खा रही है।"),
    ],
)
def test_the_reward_is_the_reported_score_in_any_script(summary, reference):
    expected = np.average(rouge(summary, [reference]), weights=[1, 1, 0, 1])
    assert 0 < expected < 1
    assert_allclose(device_rewards(RL(), summary, [summary], [reference]), [expected], atol=1e-6)


@pytest.mark.parametrize(
    ("summary", "count"),
    [
        ("the cat runs , cats run .", 0),
        ("zorbs zorb 250 ! the cat runs , cats run !", 0),  # Whole sentences, in any order, with any stop.
        ("cat running zorb .", 0),  # The reference's.
        ("the cat runs .", 0.1),  # Cut short at a pause.
        ("the cat .", 0.4),
        ("cats run .", 0.1),  # Begun late at a pause.
        ("run .", 0.6),
        ("the cat runs . cats run .", 0.2),
        ("the cat runs , zorbs zorb 250 .", 1),
        ("the cat runs", 1),
        ("zorbs zorb 250 . zorbs zorb 250 .", 2 / 3),  # With the stop before, and with the one after.
    ],
)
def test_the_splice_penalty_counts_cuts_and_repeated_phrases(summary, count):
    zero = lambda samples: 0.0 * samples.lengths_BxK  # noqa: E731
    article, reference = "the cat runs , cats run . zorbs zorb 250 !", "cat running zorb ."
    found = device_rewards(RL(splice_penalty=0.1), article, [summary], [reference], zero)
    assert_allclose(found, [-0.1 * count], atol=1e-6)


def test_a_token_is_credited_with_what_it_and_later_ones_add_to_the_score():
    summary, reference = "the 1,250 zorbs , running cat . cats runs .", "the zorb runs .\n250 cats ."
    words, scorer = summary.split(), RougeScorer(["rouge1", "rouge2"], use_stemmer=True)
    prefixes = [scorer.score(reference, " ".join(words[:n])) for n in range(len(words) + 1)]
    added = np.diff([np.mean([score.fmeasure for score in scores.values()]) for scores in prefixes])
    expected = [added[t:] @ 0.9 ** np.arange(len(added) - t) for t in range(len(added))]
    credit = earned(RL(rougeLsum=0), " ".join(RARE), [summary], [reference]).credit(0.9)[0, 0]
    assert_allclose(credit, np.pad(expected, (0, len(credit) - len(expected))), atol=1e-6)


@pytest.mark.parametrize("name", [*METRICS, "splice_penalty"])
def test_undiscounted_token_credit_gives_the_exact_policy_gradient(name):
    """Over all summaries of four tokens, under a policy with a logit for each token after each prefix."""
    words, L = ["the", "cat", "runs", "."], 4
    paths = np.array(list(itertools.product(range(len(words)), repeat=L)))
    config = RL(**dict.fromkeys(METRICS, 0.0) | {"rouge1": 1e-6, name: 1.0})
    summaries = [" ".join(words[i] for i in path) for path in paths]
    found = earned(config, "the cat runs . cat the .", summaries, ["the cat runs .\nruns the ."] * len(paths))
    total, credit = np.asarray(found.total()[:, 0]), np.asarray(found.credit(1.0)[:, 0, :L])
    rng = np.random.default_rng(0)
    policies = [rng.dirichlet(np.ones(len(words)), (len(words),) * t) for t in range(L)]
    chances = np.prod([policy[tuple(paths.T[: t + 1])] for t, policy in enumerate(policies)], 0)
    assert np.abs(credit - total[:, None]).max() > 0.1
    for t, policy in enumerate(policies):
        prefixes = tuple(paths.T[:t])
        d_log_prob = np.eye(len(words))[paths[:, t]] - policy[prefixes]
        exact, estimated = (
            ((chances * returns)[:, None] * d_log_prob).reshape(len(words) ** t, -1, len(words)).sum(1)
            for returns in (total, credit[:, t])
        )
        assert_allclose(estimated, exact, atol=1e-6)
