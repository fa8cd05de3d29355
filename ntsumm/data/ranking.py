"""Sentences in the order of what each adds to a summary, by the skimmer's probabilities.

A summary that holds a word with probability p is taken to hold it k times with probability pᵏ. So a sentence
is worth the words and bigrams that it can be expected to match, and less once others have said them.
Shapes: N words, M sentences, C candidate sentences, W their words.
"""

from typing import NamedTuple

import numpy as np

from ntsumm.data.features import Features

BIGRAM_WEIGHT = 2.0
# Added to a sentence's length, since a very short one seldom says enough.
PRIOR_WORDS = 3
# Sentences are chosen from those that rank first by themselves, up to this many times the tokens wanted.
CANDIDATES = 3
# More sentences than this are taken several at a time, so that the work grows only as their number does.
MOST_ROUNDS = 100


class Ranking(NamedTuple):
    order: np.ndarray  # The sentences that have a word, best first.
    worth_M: np.ndarray  # For each word of a sentence, given those that rank before it.


def ranked(features: Features, chances_2xN: np.ndarray, tokens: int) -> Ranking:
    """The first `tokens` are chosen in turn, so that they say different things."""
    text, sizes = features.text, features.sizes_M
    sentences = np.flatnonzero(text.words_M)
    weights_2 = np.array([1, BIGRAM_WEIGHT], np.float32)
    worth = np.add.reduceat(weights_2 @ chances_2xN, features.starts_M) / (sizes + PRIOR_WORDS)
    order = np.argsort(-worth, kind="stable")
    lengths = text.tokens_M[sentences]
    chosen_C = np.sort(order[: 1 + np.searchsorted(np.cumsum(lengths[order]), CANDIDATES * tokens)])
    sizes_C, C = sizes[chosen_C], len(chosen_C)
    starts_C = np.cumsum(sizes_C) - sizes_C
    words_W = (features.starts_M[chosen_C] - starts_C).repeat(sizes_C) + np.arange(sizes_C.sum())
    keys_2xW = np.stack([features.of_word.first[words_W], len(features) + features.of_bigram.first[words_W]])
    chances_2xW = chances_2xN[:, words_W]
    values_2xW, left = weights_2[:, None] * chances_2xW, np.ones(2 * len(features), np.float32)
    taken: list[int] = []
    open_C, total = 1 / (sizes_C + PRIOR_WORDS), 0
    per_round = 1 + C // (CANDIDATES * MOST_ROUNDS)
    while len(taken) < C and total < tokens:
        worth_C = np.add.reduceat((values_2xW * left[keys_2xW]).sum(0), starts_C) * open_C - (open_C == 0)
        for best in np.argsort(-worth_C, kind="stable")[: min(per_round, C - len(taken))]:
            own = slice(starts_C[best], starts_C[best] + sizes_C[best])
            np.multiply.at(left, keys_2xW[:, own], chances_2xW[:, own])
            taken.append(chosen_C[best])
            open_C[best], worth[taken[-1]], total = 0, worth_C[best], total + lengths[taken[-1]]
    worth_M, rest = np.zeros(len(text.words_M)), order[~np.isin(order, taken)]
    worth[rest] = np.minimum(worth[rest], worth[taken].min())
    worth_M[sentences] = worth
    return Ranking(sentences[np.concatenate([taken, rest])], worth_M)
