"""Training batches: of like lengths, on a few fixed shapes, and a pure function of the step.

Shapes: B pairs, S source tokens, T target tokens (END included).
"""

import math
from collections.abc import Sequence

import numpy as np

from ntsumm.data.corpus import Corpus
from ntsumm.data.encode import Shape
from ntsumm.data.resemblance import validation_weights

# A target token costs about as much as this many source tokens.
TARGET_COST = 4
# Another shape must save this share of the work to be worth its compilation.
WORTHWHILE = 0.03


def round_up(length: float, limit: int) -> int:
    return min(8 * math.ceil(length / 8), limit)


def _costs(shapes: Sequence[Shape], source_N: np.ndarray, target_N: np.ndarray) -> np.ndarray:
    """Shapes x N: what each pair costs in each shape; infinite where it does not fit."""
    return np.stack(
        [np.where((source_N <= S) & (target_N <= T), S + TARGET_COST * T, np.inf) for S, T in shapes]
    )


def choose_shapes(source_N: np.ndarray, target_N: np.ndarray, limit: Shape, most: int) -> list[Shape]:
    """One shape that holds every pair, then greedily those that save the most padding."""
    shapes = [Shape(round_up(source_N.max(), limit.source), round_up(target_N.max(), limit.target))]
    source_N, target_N = (lengths[:: 1 + len(lengths) // 5000] for lengths in (source_N, target_N))
    sources, targets = (
        sorted({round_up(length, most_tokens) for length in np.percentile(lengths, range(10, 101, 10))})
        for lengths, most_tokens in zip((source_N, target_N), limit, strict=True)
    )
    candidates = [Shape(S, T) for S in sources for T in targets]
    candidate_costs = _costs(candidates, source_N, target_N)
    while len(shapes) < most:
        now = _costs(shapes, source_N, target_N).min(0)
        totals = np.minimum(candidate_costs, now).sum(1)
        if totals.min() > (1 - WORTHWHILE) * now.sum():
            break
        shapes.append(candidates[totals.argmin()])
    return shapes


class BatchPlan:
    """Which pairs each step of one phase of training takes, and in what shape.

    Where summaries have several `parts`, each counts as a pair, numbered pair × parts + part.
    """

    def __init__(
        self,
        corpus: Corpus,
        size: int,
        limit: Shape,
        most_shapes: int,
        seed: Sequence[int],
        matched: float,
        parts: int = 1,
    ) -> None:
        pairs, self.size, self.seed = corpus.train.repeat(parts), size, seed
        self.pairs = pairs * parts + np.arange(len(pairs)) % parts
        source_N = np.minimum(corpus.article_lengths[pairs], limit.source)
        target_N = np.minimum(corpus.summary_lengths[pairs] // parts + 1, limit.target)
        # How long a part is shows only when its article is cut.
        self.shapes = choose_shapes(source_N, target_N, limit, most_shapes) if parts == 1 else [limit]
        self.costs = _costs(self.shapes, source_N, target_N)
        self.weights = np.full(len(self.pairs), 1.0 - matched)
        if matched:
            self.weights += matched * validation_weights(corpus).repeat(parts)
        self.mean_target_tokens = float(np.average(target_N, weights=self.weights))
        self.steps_per_epoch = max(1, len(self.pairs) // size)
        self._epoch: tuple[int, np.ndarray] | None = None

    def __getitem__(self, step: int) -> tuple[np.ndarray, Shape]:
        """The numbers of `size` pairs, and the cheapest shape that holds them."""
        epoch, index = divmod(step, self.steps_per_epoch)
        if self._epoch is None or self._epoch[0] != epoch:
            self._epoch = (epoch, self._order(epoch))
        rows = self._epoch[1][index]
        return self.pairs[rows], self.shapes[self.costs[:, rows].max(1).argmin()]

    def _order(self, epoch: int) -> np.ndarray:
        random = np.random.default_rng([*self.seed, epoch])
        # Systematic resampling: with equal weights, every pair once.
        running = np.cumsum(self.weights)
        marks = (np.arange(len(running)) + random.random()) * (running[-1] / len(running))
        rows = random.permutation(np.searchsorted(running, marks, "right").clip(max=len(running) - 1))
        rows = np.resize(rows, self.steps_per_epoch * self.size)
        rows = rows[np.argsort(self.costs[:, rows].argmin(0), kind="stable")]
        return random.permutation(rows.reshape(-1, self.size))
