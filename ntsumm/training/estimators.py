"""The RL estimators: which rollouts each draws, which of them it learns from, and with what advantage.

Shapes: B articles, K rollouts, L steps (or 1, if every token is credited with the whole reward).
"""

from collections.abc import Callable
from typing import NamedTuple

from jax import Array


class Estimator(NamedTuple):
    greedy: bool  # The rollouts are a greedy one and a sample; else `rl.samples` samples.
    # From all rollouts' returns (BxKxL), the advantages of those that it learns from.
    advantages: Callable[[Array], Array]
    first_learnt: int = 0  # Those follow one another, from this one on.


def self_critical(returns_Bx2xL: Array) -> Array:
    """For the sample: A = R(sample) − R(greedy) (Rennie et al.)."""
    return returns_Bx2xL[:, 1:] - returns_Bx2xL[:, :1]


def greedy(returns_Bx2xL: Array) -> Array:
    """For the greedy rollout: A = R(greedy) − R(sample) (Chang et al.)."""
    return returns_Bx2xL[:, :1] - returns_Bx2xL[:, 1:]


def leave_one_out(returns_BxKxL: Array) -> Array:
    """For each sample: A = (R − the others' mean R) / K."""
    return (returns_BxKxL - returns_BxKxL.mean(1, keepdims=True)) / (returns_BxKxL.shape[1] - 1)


ESTIMATORS = {
    "self_critical": Estimator(True, self_critical, first_learnt=1),
    "greedy": Estimator(True, greedy),
    "leave_one_out": Estimator(False, leave_one_out),
}
