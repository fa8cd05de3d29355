"""The reward of a rollout: a mix of ROUGE scores or the user's own, less the splice penalty.

Shapes: B articles, K hypotheses, L steps, S source tokens, T target tokens, R words of a reference,
P words of one token, V output words.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.config import RL
from ntsumm.errors import UserError
from ntsumm.ids import END, PAD, Articles, Kind
from ntsumm.model.copy import look_up
from ntsumm.training.rewards.readability import Text, cut_costs
from ntsumm.training.rewards.running_rouge import NOTHING, Words, compact, rouge


class RewardInputs(NamedTuple):
    """What the reward needs to know of a batch."""

    source_stems_BxSxP: Array
    reference: Words  # BxR, not cut to the target length.


class OutputWords(NamedTuple):
    """What the reward needs to know of the words that can be generated."""

    stems_VxP: Any
    kinds_V: Any


class Samples(NamedTuple):
    """What a reward function is given. Tokens are copy ids, so equal words of one article have equal ids."""

    tokens_BxKxL: Array  # With END where it was reached, then PAD.
    lengths_BxK: Array  # Without END.
    source_BxS: Array
    reference_BxT: Array
    rouge: dict[str, Array]  # BxK F1 from 0 to 1, under rouge1, rouge2, rougeL and rougeLsum.


Reward = Callable[[Samples], Array]


class Rewards(NamedTuple):
    """A reward in two parts: what only the whole summary earns, and what each token adds.

    The second depends on no later token, so that leaving out earlier ones biases no gradient.
    """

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
    output_words: OutputWords,
    inputs: RewardInputs,
    tokens_BxKxL: Array,
    articles: Articles,
    reference_BxT: Array,
) -> Rewards:
    """The user's reward, or the weighted mean of ROUGE scores; less the penalty for cuts."""
    B, K, L = tokens_BxKxL.shape
    longest = (inputs.reference.stems != NOTHING).sum(1).max()

    def as_text(ids: Array) -> Text:
        return Text(ids, look_up(output_words.kinds_V, articles.kinds_BxS, ids))

    def score(stems_LxP: Array, kinds_L: Array, reference: Words) -> tuple[dict[str, Array], ...]:
        sentences_N = jnp.repeat(jnp.cumsum(kinds_L == Kind.STOP), stems_LxP.shape[1])
        # Room for a quarter more words than tokens; in real text, punctuation leaves fewer.
        final, by_word = rouge(compact(stems_LxP.ravel(), sentences_N, L + L // 4 + 2), reference, longest)
        words_L = jnp.cumsum((stems_LxP > NOTHING).sum(1))
        return final, {name: running.at[words_L].get(mode="clip") for name, running in by_word.items()}

    summaries = as_text(tokens_BxKxL)
    stems_BxKxLxP = look_up(output_words.stems_VxP, inputs.source_stems_BxSxP, tokens_BxKxL)
    final, running = jax.vmap(jax.vmap(score, (0, 0, None)))(stems_BxKxLxP, summaries.kinds, inputs.reference)
    if own_reward is None:
        weights = {name: weight for name in final if (weight := getattr(config, name))}
        mean_BxK, mean_BxKxL = (
            jnp.asarray(sum(weight * scores[name] for name, weight in weights.items()))
            / sum(weights.values())
            for scores in (final, running)
        )
        whole_BxK, by_token_BxKxL = mean_BxK - mean_BxKxL[..., -1], jnp.diff(mean_BxKxL, prepend=0)
    else:
        lengths_BxK = ((tokens_BxKxL != PAD) & (tokens_BxKxL != END)).sum(-1)
        whole_BxK = own_reward(
            Samples(tokens_BxKxL, lengths_BxK, articles.copy_ids_BxS, reference_BxT, final)
        )
        if jnp.shape(whole_BxK) != (B, K):
            raise UserError(
                f"the reward must have shape {(B, K)}, as lengths_BxK has, not {jnp.shape(whole_BxK)}"
            )
        by_token_BxKxL = jnp.zeros((B, K, L))
    if config.splice_penalty:
        by_token_BxKxL -= config.splice_penalty * jax.vmap(jax.vmap(cut_costs, (0, None, None)))(
            summaries, Text(articles.copy_ids_BxS, articles.kinds_BxS), as_text(reference_BxT)
        )
    return Rewards(jnp.asarray(whole_BxK, jnp.float32), by_token_BxKxL)
