"""How sure a mean score is.

Shapes: N articles, M metrics.
"""

import numpy as np

RESAMPLES = 2000


def intervals(scores_NxM: np.ndarray, seed: int) -> np.ndarray:
    """Mx2: the mean's 95% percentile bootstrap interval."""
    random, N = np.random.default_rng(seed), len(scores_NxM)
    means = [np.bincount(random.integers(N, size=N), minlength=N) @ scores_NxM / N for _ in range(RESAMPLES)]
    return np.percentile(means, [2.5, 97.5], axis=0).T


def p_values(differences_NxM: np.ndarray, seed: int) -> np.ndarray:
    """M: a two-sided paired permutation test, which swaps the two systems' summaries at random."""
    random, N = np.random.default_rng(seed), len(differences_NxM)
    swapped = np.array([(2.0 * random.integers(2, size=N) - 1) @ differences_NxM for _ in range(RESAMPLES)])
    as_large = np.abs(swapped) >= np.abs(differences_NxM.sum(0)) - 1e-9
    return (1 + as_large.sum(0)) / (1 + RESAMPLES)
