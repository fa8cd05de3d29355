"""How sure a mean score is.

Shapes: N articles, M metrics.
"""

import numpy as np

RESAMPLES = 2000
# A bootstrap only redraws the scores that it has seen, so with fewer articles it is far too sure.
FEWEST_TO_RESAMPLE = 30


def intervals(scores_NxM: np.ndarray, seed: int, limits: tuple[float, float] = (0, 100)) -> np.ndarray:
    """Mx2: the mean's 95% percentile bootstrap interval, widened where the scores are few or all alike."""
    random, N = np.random.default_rng(seed), len(scores_NxM)
    means = [np.bincount(random.integers(N, size=N), minlength=N) @ scores_NxM / N for _ in range(RESAMPLES)]
    drawn_Mx2 = np.percentile(means, [2.5, 97.5], axis=0).T
    # N draws miss a kind of article this common 2.5% of the time, and it could score at either limit.
    unseen = 1 - 0.025 ** (1 / N)
    allowed_Mx2 = (1 - unseen) * scores_NxM.mean(0)[:, None] + unseen * np.array(limits)
    widened_Mx2 = np.sort(np.hstack([drawn_Mx2, allowed_Mx2]))[:, [0, -1]]
    too_sure_M = (N < FEWEST_TO_RESAMPLE) | (np.ptp(scores_NxM, axis=0) < 1e-9)
    return np.where(too_sure_M[:, None], widened_Mx2, drawn_Mx2)


def p_values(differences_NxM: np.ndarray, seed: int) -> np.ndarray:
    """M: a two-sided paired permutation test, which swaps the two systems' summaries at random."""
    random, N = np.random.default_rng(seed), len(differences_NxM)
    swapped = np.array([(2.0 * random.integers(2, size=N) - 1) @ differences_NxM for _ in range(RESAMPLES)])
    as_large = np.abs(swapped) >= np.abs(differences_NxM.sum(0)) - 1e-9
    return (1 + as_large.sum(0)) / (1 + RESAMPLES)
