"""Weights that make a draw from the training split resemble the validation split, in style and length.

Shapes: N pairs, F features.
"""

import functools

import numpy as np

from ntsumm.data.corpus import Corpus

# The commonest words show a publisher's style. Rarer ones would show only the topics of validation's weeks.
STYLE_WORDS = 200
OPENING_TOKENS = 256
MOST_FITTED = 20_000
RIDGE = 0.02
MOST_WEIGHT = 10
# Standard errors by which held-out validation pairs must stand apart, or the weights would be noise.
LEAST_EVIDENCE = 4


def _features(corpus: Corpus, pairs_N: np.ndarray, length_edges: np.ndarray) -> np.ndarray:
    """NxF flags: the common words of the article's opening, those of the summary, and its length's decile."""
    common = corpus.ranking[:STYLE_WORDS]
    columns = np.full(len(corpus.word_pairs), STYLE_WORDS)
    columns[common] = np.arange(len(common))
    words = np.zeros((len(pairs_N), 2, STYLE_WORDS + 1), bool)
    for flags, pair in zip(words, pairs_N, strict=True):
        flags[0, columns[corpus.article(pair)[:OPENING_TOKENS]]] = True
        flags[1, columns[corpus.summary(pair)]] = True
    longer = corpus.summary_lengths[pairs_N, None] > length_edges
    return np.concatenate([words.reshape(len(pairs_N), -1), longer], 1)


def _deciles(values: np.ndarray) -> np.ndarray:
    return np.percentile(values, range(10, 100, 10))


@functools.lru_cache(maxsize=1)  # The skimmer and each phase of a run ask for the same.
def validation_weights(corpus: Corpus) -> np.ndarray:
    """For each training pair, how much commoner pairs like it are in validation. The mean is 1."""
    length_edges = _deciles(corpus.summary_lengths[corpus.validation])
    train_NxF, validation_NxF = (
        _features(corpus, pairs, length_edges) for pairs in (corpus.train, corpus.validation)
    )
    # Fisher's discriminant, from a part of each split. The rest show how far it really tells them apart.
    stride = max(2, 1 + len(train_NxF) // MOST_FITTED)
    sample_NxF = train_NxF[::stride]
    fitted_NxF, held_NxF = validation_NxF[::2], validation_NxF[min(1, len(validation_NxF) - 1) :: 2]
    covariance_FxF = np.cov(sample_NxF.T, bias=True) + RIDGE * np.eye(sample_NxF.shape[1])
    direction_F = np.linalg.solve(covariance_FxF, fitted_NxF.mean(0) - sample_NxF.mean(0))
    # Whole numbers, so that every host ranks the pairs alike.
    direction_F = np.round(1000 * direction_F).astype(np.int64)
    scores_N, held_N = (np.einsum("nf,f->n", features, direction_F) for features in (train_NxF, held_NxF))
    ordered_N = np.sort(scores_N[min(1, len(scores_N) - 1) :: stride])
    ranks_N = (ordered_N.searchsorted(held_N) + ordered_N.searchsorted(held_N, "right")) / (
        2 * len(ordered_N)
    )
    if (ranks_N.mean() - 0.5) * np.sqrt(12 * len(held_N)) < LEAST_EVIDENCE:
        return np.ones(len(scores_N))
    bins_N, wanted_N = (np.searchsorted(_deciles(held_N), scores, "right") for scores in (scores_N, held_N))
    # The added count keeps a small validation split from ruling anything out.
    ratio_N = (np.bincount(wanted_N, minlength=10) + 5)[bins_N] / np.bincount(bins_N)[bins_N]
    weights_N = np.minimum(ratio_N / ratio_N.mean(), MOST_WEIGHT)
    return weights_N / weights_N.mean()
