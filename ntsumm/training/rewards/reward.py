"""The reward of a rollout: a mix of ROUGE scores or the user's own, less the splice penalty.

Shapes: B articles, K hypotheses, L steps, S source tokens, T target tokens, R words of a reference,
P words of one token, V output words.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.config import RL
from ntsumm.errors import UserError
from ntsumm.ids import END, PAD
from ntsumm.training.rewards.readability import Text, cut_costs
from ntsumm.training.rewards.running_rouge import NOTHING, UNMATCHED, Words, compact, rouge


class RewardInputs(NamedTuple):
    """What the reward needs to know of a batch."""

    source_stems_BxSxP: Array
    reference: Words  # BxR, not cut to the target length.


class Samples(NamedTuple):
    """What a reward function is given. Tokens are copy ids, so equal words of one article have equal ids."""

    tokens_BxKxL: Array  # With END where it was reached, then PAD.
    lengths_BxK: Array  # Without END.
    source_BxS: Array
    reference_BxT: Array
    rouge: dict[str, Array]  # BxK F1 from 0 to 1, under rouge1, rouge2, rougeL and rougeLsum.


Reward = Callable[[Samples], Array]


class Rewards(NamedTuple):
    """A reward in two parts: what only the whole summary earns, and what each token adds."""

    whole_BxK: Array
    by_token_BxKxL: Array

    def total(self) -> Array:
        """BxK."""
        return self.whole_BxK + self.by_token_BxKxL.sum(-1)

    def credit(self, discount: float) -> Array:
        """BxKxL: G_t = whole + Σ_{u≥t} discount^(u−t) r_u. A token gets no credit for those before it."""
        steps_L = jnp.arange(self.by_token_BxKxL.shape[-1])
        weights_LxL = jnp.tril(discount ** jnp.abs(steps_L[:, None] - steps_L))
        return self.whole_BxK[..., None] + jnp.matmul(self.by_token_BxKxL, weights_LxL, precision="highest")


def rewards(
    config: RL,
    own_reward: Reward | None,
    vocabulary_stems_VxP: Array,
    reward_inputs: RewardInputs,
    tokens_BxKxL: Array,
    source_BxS: Array,
    reference_BxT: Array,
) -> Rewards:
    """The user's reward, or the weighted mean of ROUGE scores; less the splice penalty."""
    B, K, L = tokens_BxKxL.shape
    V = len(vocabulary_stems_VxP)

    def stems_of(ids: Array) -> Array:
        """The shape of `ids`, which starts with B, and then P."""
        copied = jax.vmap(lambda stems, places: stems[places])(
            reward_inputs.source_stems_BxSxP, (ids - V).clip(0)
        )
        return jnp.where(ids[..., None] < V, jnp.asarray(vocabulary_stems_VxP)[ids.clip(max=V - 1)], copied)

    longest = (reward_inputs.reference.stems != NOTHING).sum(1).max()

    def judge(stems_LxP: Array, reference: Words) -> dict[str, Array]:
        # Room for a quarter more words than tokens; in real text, punctuation leaves fewer.
        by_word = rouge(compact(stems_LxP.ravel(), L + L // 4 + 2), reference, longest)
        words_L = jnp.cumsum((stems_LxP > NOTHING).sum(1))
        return {name: running.at[words_L].get(mode="clip") for name, running in by_word.items()}

    def as_text(ids: Array, stems: Array) -> Text:
        return Text(ids, stems[..., 0].clip(max=UNMATCHED))

    stems_BxKxLxP = stems_of(tokens_BxKxL)
    running = jax.vmap(jax.vmap(judge, (0, None)))(stems_BxKxLxP, reward_inputs.reference)
    if own_reward is None:
        weights = {name: weight for name in running if (weight := getattr(config, name))}
        mean_BxKxL = sum(weight * running[name] for name, weight in weights.items()) / sum(weights.values())
        rewarded = Rewards(jnp.zeros((B, K)), jnp.diff(mean_BxKxL, prepend=0))
    else:
        lengths_BxK = ((tokens_BxKxL != PAD) & (tokens_BxKxL != END)).sum(-1)
        scores = {name: values[..., -1] for name, values in running.items()}
        rewards_BxK = own_reward(Samples(tokens_BxKxL, lengths_BxK, source_BxS, reference_BxT, scores))
        if jnp.shape(rewards_BxK) != (B, K):
            raise UserError(
                f"the reward must have shape {(B, K)}, as lengths_BxK has, not {jnp.shape(rewards_BxK)}"
            )
        rewarded = Rewards(jnp.asarray(rewards_BxK, jnp.float32), jnp.zeros((B, K, L)))
    if config.splice_penalty:
        cut_costs_BxKxL = jax.vmap(jax.vmap(cut_costs, (0, None, None)))(
            as_text(tokens_BxKxL, stems_BxKxLxP),
            as_text(source_BxS, reward_inputs.source_stems_BxSxP),
            as_text(reference_BxT, stems_of(reference_BxT)),
        )
        rewarded = Rewards(
            rewarded.whole_BxK, rewarded.by_token_BxKxL - config.splice_penalty * cut_costs_BxKxL
        )
    return rewarded
