"""Train the skimmer, before the reader's first step.

It is two networks, each trained on half of the articles. The reader's training articles are cut by the one
that has not seen them, so that it meets the mistakes that it will meet later. New articles go through both.

Shapes: N words of a stretch, H hashed features.
"""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from ntsumm.config import Config
from ntsumm.data.corpus import Corpus
from ntsumm.data.features import CodedCorpus, Features
from ntsumm.data.resemblance import validation_weights
from ntsumm.data.stretches import packed
from ntsumm.ids import HASHED, Skimmable
from ntsumm.model.network import Params
from ntsumm.model.skimmer import Skimmer, initial_skimmer

# Words in a step. A small corpus needs small steps, to get enough of them.
STRETCH, SMALL_STRETCH, SMALL_CORPUS = 8192, 2048, 2_000_000
LEARNING_RATE, DROPOUT, BIGRAM_WEIGHT = 0.01, 0.2, 2.0
MOST_PASSES, FEWEST_STEPS = 3, 30


def _optimizer(learning_rate: Any = 0.0) -> optax.GradientTransformation:
    return optax.adam(learning_rate, b2=0.99)


def geometric_loss(logits: Array, counts: Array) -> Array:
    """−log P(count), where P(at least k) = pᵏ."""
    return counts * jax.nn.softplus(-logits) + jax.nn.softplus(logits)


@jax.jit(donate_argnums=0)
def _step(
    state: tuple, words: Skimmable, kept_HxN: Array, counts_2xN: Array, weights_2xN: Array, rate: Array
) -> tuple:
    def loss(params: Params) -> Array:
        logits_2xN: Any = Skimmer(len(params["embedding"])).apply(
            {"params": params}, words, kept_HxN / (1 - DROPOUT)
        )
        return (weights_2xN * geometric_loss(logits_2xN, counts_2xN)).mean()

    params, moments = state
    updates, moments = _optimizer(rate).update(jax.grad(loss)(params), moments)
    return optax.apply_updates(params, updates), moments


def drawn_in_order(weights: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """So many places, a pass at a time. Those of high weight are the last to come, and to be left out."""
    waits = random.exponential(1 / weights, (math.ceil(count / len(weights)), len(weights)))
    return np.argsort(-waits).ravel()[-count:]


def _fit_half(
    corpus: CodedCorpus, order: np.ndarray, params: Params, random: np.random.Generator, longest: int
) -> Params:
    labels: dict[int, np.ndarray] = {}

    def documents() -> Iterator[tuple[int, Features]]:
        for place, pair in enumerate(order):
            features = Features(corpus.article(pair), longest)
            # A word counts for less each time that it comes again, or "the" would be most of the loss.
            weights_2xN = np.stack([features.of_word.total, features.of_bigram.total]) ** -0.5
            labels[place] = np.stack(
                [features.labels(corpus.summary(pair)), weights_2xN * [[1], [BIGRAM_WEIGHT]]]
            )
            yield place, features

    N = STRETCH if corpus.corpus.article_lengths[order].sum() > SMALL_CORPUS else SMALL_STRETCH
    state = jax.tree.map(lambda x: np.zeros(x.shape, x.dtype), jax.eval_shape(_optimizer().init, params))
    state = params, state
    for words, pieces in packed(documents(), N):
        labels_2x2xN = np.zeros((2, 2, N), np.float32)
        for place, own, places in pieces:
            labels_2x2xN[..., places] = labels[place][..., own]
            if own.stop == labels[place].shape[-1]:
                del labels[place]
        done = pieces[0].document / len(order)
        rate = np.float32(LEARNING_RATE * min(0.1 + 30 * done, 1, 1.5 * (1 - done)))
        kept_HxN = random.integers(0, 256, (HASHED, N), np.uint8) >= 256 * DROPOUT
        state = _step(state, words, kept_HxN, *labels_2x2xN, rate)
    return jax.device_get(state[0])


def fit_skimmer(config: Config, corpus: Corpus, inherited: Params | None = None) -> Params:
    """Both networks' weights, along a first axis."""
    coded, rows = CodedCorpus(corpus), config.model.skimmer
    halves = np.array([coded.half(pair) for pair in corpus.train])

    weights = validation_weights(corpus) if config.train.match_validation else np.ones(len(halves))

    def fit(half: int) -> Params:
        is_own = (halves == half) | (halves != half).all()
        pairs = corpus.train[is_own]
        enough = max(
            MOST_PASSES * len(pairs), FEWEST_STEPS * SMALL_STRETCH // corpus.article_lengths[pairs].max()
        )
        seed = 2 * config.train.seed + half
        params = jax.tree.map(lambda x: x[half], inherited) if inherited else initial_skimmer(rows, seed)
        random, count = np.random.default_rng(seed), min(config.train.skimmer_articles // 2, enough)
        order = pairs[drawn_in_order(weights[is_own], count, random)]
        return _fit_half(coded, order, params, random, config.data.longest)

    with ThreadPoolExecutor(2) as pool:
        return jax.tree.map(lambda *both: np.stack(both), *pool.map(fit, range(2)))
