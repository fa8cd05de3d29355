"""Beam search over many articles at once, wholly on the device.

A hypothesis ends when END is among the K best continuations. Hypotheses are ranked by
(log P − β Σ_i max(coverage_i − 1, 0)) / length^α, and an article is done once K have ended and no
unfinished one ranks above them. If none has ended at the length limit, the best unfinished one is given.
With K = 1 this is greedy decoding.

Shapes: B articles, K hypotheses, L most steps, S source tokens, C candidates.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.decoding.choose import top_k
from ntsumm.decoding.constraints import Rules, Step, forbid
from ntsumm.decoding.rollout import scan_until
from ntsumm.ids import END, PAD, START


class Best(NamedTuple):
    tokens_BxL: Array  # With END where it was reached, then PAD.
    log_prob_B: Array
    score_B: Array  # With the penalties.


class _Beams(NamedTuple):
    state: Any
    tokens_BxKxL: Array
    log_probs_BxK: Array
    coverage_BxKxS: Array | None
    best: Best
    ended_B: Array
    done_B: Array


def _pick(tree: Any, indices_BxK: Array) -> Any:
    """Reorder hypotheses. Scalars are common to all of them."""
    rows_Bx1 = jnp.arange(len(indices_BxK))[:, None]
    return jax.tree.map(lambda x: x[rows_Bx1, indices_BxK] if x.ndim else x, tree)


def beam_search(
    step: Step,
    state: Any,
    active_B: Array,
    K: int,
    max_length: int,
    rules: Rules,
    length_penalty: float = 0.0,
    coverage_penalty: float = 0.0,
) -> Best:
    """`state` holds K hypotheses for each article. Articles that are not active cost no steps."""
    B = len(active_B)
    start_BxK = jnp.full((B, K), START, jnp.int32)

    def best_of(tokens_BxKxL: Array, log_probs_BxK: Array, coverage: Array | None, length: Any) -> Best:
        excess = 0 if coverage is None else jnp.maximum(coverage - 1, 0).sum(-1)
        scores_BxK = (log_probs_BxK - coverage_penalty * excess) / jnp.float32(length) ** length_penalty
        best = _pick(Best(tokens_BxKxL, log_probs_BxK, scores_BxK), scores_BxK.argmax(1, keepdims=True))
        return jax.tree.map(lambda x: x[:, 0], best)

    def extend(beams: _Beams, position: Array) -> _Beams:
        last_BxK = jnp.where(position == 0, start_BxK, beams.tokens_BxKxL[..., position - 1])
        state, probabilities, attention_BxKxS = step(beams.state, last_BxK)
        coverage = None if beams.coverage_BxKxS is None else beams.coverage_BxKxS + attention_BxKxS
        # One more than K from each parent, since one of them may be END.
        top, ids = top_k(forbid(probabilities, beams.tokens_BxKxL, position, rules), K + 1)
        log_top = jnp.where(top < 0, -jnp.inf, jnp.log(jnp.maximum(top, jnp.finfo(top.dtype).tiny)))
        totals_BxC, ids_BxC = (beams.log_probs_BxK[..., None] + log_top).reshape(B, -1), ids.reshape(B, -1)

        def survivors(totals_BxC: Array) -> tuple[Array, Array, Array]:
            log_probs_BxK, places_BxK = lax.top_k(totals_BxC, K)
            parents_BxK = places_BxK // ids.shape[-1]
            tokens = _pick(beams.tokens_BxKxL, parents_BxK).at[..., position].set(_pick(ids_BxC, places_BxK))
            return tokens, log_probs_BxK, parents_BxK

        tokens, log_probs, parents = survivors(totals_BxC)
        # An article that is done stays as it is, so that its result does not depend on its neighbours.
        ends = (tokens[..., position] == END) & (log_probs > -jnp.inf) & ~beams.done_B[:, None]
        newest = best_of(tokens, jnp.where(ends, log_probs, -jnp.inf), _pick(coverage, parents), position + 1)
        best = _where(newest.score_B > beams.best.score_B, newest, beams.best)

        tokens, log_probs, parents = survivors(jnp.where(ids_BxC == END, -jnp.inf, totals_BxC))
        state, coverage = _pick((state, coverage), parents)
        ended_B = beams.ended_B + ends.sum(1)
        overtaken_B = best_of(tokens, log_probs, coverage, position + 1).score_B <= best.score_B
        return _Beams(
            state, tokens, log_probs, coverage, best, ended_B, beams.done_B | (ended_B >= K) & overtaken_B
        )

    blank_BxKxL = jnp.full((B, K, max_length), PAD, jnp.int32)
    never_B = jnp.full(B, -jnp.inf, jnp.float32)
    beams = _Beams(
        state,
        blank_BxKxL,
        jnp.full((B, K), -jnp.inf, jnp.float32).at[:, 0].set(0),  # All K start alike, so only one counts.
        jnp.zeros(jax.eval_shape(step, state, start_BxK)[2].shape) if coverage_penalty else None,
        Best(blank_BxKxL[:, 0], never_B, never_B),
        jnp.zeros(B, jnp.int32),
        ~active_B,
    )
    beams = scan_until(lambda beams: beams.done_B.all(), extend, beams, max_length)
    unfinished = best_of(beams.tokens_BxKxL, beams.log_probs_BxK, beams.coverage_BxKxS, max_length)
    return _where(beams.ended_B > 0, beams.best, unfinished)


def _where(condition_B: Array, first: Best, second: Best) -> Best:
    return jax.tree.map(lambda a, b: jnp.where(condition_B, a.T, b.T).T, first, second)
