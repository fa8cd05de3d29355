"""Greedy and sampled decoding, side by side in one scan.

Shapes: B articles, K hypotheses, L most steps.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from ntsumm.decoding.choose import draw, tempered, top_k
from ntsumm.decoding.constraints import Rules, Step, forbid
from ntsumm.ids import END, PAD, START


class Rollouts(NamedTuple):
    tokens_BxKxL: Array  # With END where it was reached, then PAD.
    lengths_BxK: Array  # Steps taken, END included.
    log_probs_BxK: Array


def scan_until[Carry](
    done: Callable[[Carry], Array], step: Callable[[Carry, Array], Carry], carry: Carry, L: int
) -> Carry:
    """L steps on the device, whose work is skipped once all is done."""

    def guarded(carry: Carry, position: Array) -> tuple[Carry, None]:
        return lax.cond(done(carry), lambda carry, _: carry, step, carry, position), None

    return lax.scan(guarded, carry, jnp.arange(L))[0]


def rollout(
    step: Step,
    state: Any,
    active_B: Array,
    max_length: int,
    *,
    greedy: bool = False,
    samples: int = 0,
    keys_B: Array | None = None,
    rules: Rules | None = None,
    temperature: Array | None = None,
) -> Rollouts:
    """K = greedy + samples hypotheses, the greedy one first.

    Without `rules` the samples follow the model's own distribution, as a policy gradient needs.
    At a `temperature` T they follow p^(1/T).
    """
    B, first = len(active_B), int(greedy)
    K = first + samples
    if samples:
        uniforms_BxLxKx2 = jax.vmap(lambda key: jax.random.uniform(key, (max_length, samples, 2)))(keys_B)

    def extend(carry: tuple, position: Array) -> tuple:
        state, last_BxK, alive_BxK, so_far = carry
        state, probabilities, _ = step(state, last_BxK)
        if rules is not None:
            probabilities = forbid(probabilities, so_far.tokens_BxKxL, position, rules)
        choices = [top_k(probabilities[:, :1], 1)[1][..., 0]] if greedy else []
        if samples:
            choices.append(
                draw(tempered(probabilities[:, first:], temperature), uniforms_BxLxKx2[:, position])
            )
        chosen_BxK = jnp.concatenate(choices, 1)
        log_probs_BxK = jnp.log(jnp.take_along_axis(probabilities, chosen_BxK[..., None], -1)[..., 0])
        so_far = Rollouts(
            so_far.tokens_BxKxL.at[..., position].set(jnp.where(alive_BxK, chosen_BxK, PAD)),
            so_far.lengths_BxK + alive_BxK,
            so_far.log_probs_BxK + jnp.where(alive_BxK, log_probs_BxK, 0),
        )
        return state, chosen_BxK, alive_BxK & (chosen_BxK != END), so_far

    nothing = Rollouts(
        jnp.full((B, K, max_length), PAD, jnp.int32), jnp.zeros((B, K), int), jnp.zeros((B, K))
    )
    carry = (state, jnp.full((B, K), START, jnp.int32), jnp.broadcast_to(active_B[:, None], (B, K)), nothing)
    return scan_until(lambda carry: ~carry[2].any(), extend, carry, max_length)[-1]
