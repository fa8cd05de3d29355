"""The copy distribution: P(y) = g P_vocab(y) + (1 − g) Σ_{i: x_i = y} a_i, over the copy ids of `ntsumm.ids`.

Shapes: B articles, K hypotheses, T steps, N = BKT tokens, S source tokens, L most steps, F features,
V output words.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.model.kernels.products import matmul
from ntsumm.model.kernels.softmax import (
    Targets,
    softmax_odds,
    target_log_probs,
    weighted_log_prob,
)
from ntsumm.model.layers import MASKED


class Output(NamedTuple):
    """The next word's distribution at T steps, left in factors until one of its two views is asked for."""

    features_BxKxTxF: Array
    kernel_FxV: Array
    bias_V: Array
    gate_logit_BxKxT: Array
    log_attention_BxKxTxS: Array
    copy_ids_BxS: Array
    # For looking inside the model. A compiled program that does not read them does not compute them.
    log_plain_attention_BxKxTxS: Array  # Without temporal normalization.
    self_attention_BxKxTxL: Array | None

    def probabilities(self, multiple: int = 1) -> Array:
        """BxKxTx(V + S), padded with zeros to a `multiple`."""
        B, K, T, S = self.log_attention_BxKxTxS.shape
        gate_logit = self.gate_logit_BxKxT.reshape(B, K * T, 1)
        logits = matmul(self.features_BxKxTxF.reshape(B * K * T, -1), self.kernel_FxV) + self.bias_V
        odds = softmax_odds(logits)[0].reshape(B, K * T, -1)
        generated = odds * (jax.nn.sigmoid(gate_logit) / odds.sum(-1, keepdims=True))
        copied = jax.nn.sigmoid(-gate_logit) * jnp.exp(self.log_attention_BxKxTxS).reshape(B, K * T, S)
        extended = jnp.pad(generated, ((0, 0), (0, 0), (0, S + -(len(self.bias_V) + S) % multiple)))
        mixed = jax.vmap(lambda p, ids, a: p.at[:, ids].add(a, mode="promise_in_bounds"))
        return mixed(extended, self.copy_ids_BxS, copied).reshape(B, K, T, -1)

    def log_copied(self, targets_BxKxT: Array) -> Array:
        """BxKxT: log (1 − g) Σ_{i: x_i = y} a_i."""
        is_target = self.copy_ids_BxS[:, None, None] == targets_BxKxT[..., None]
        log_attended = jax.nn.logsumexp(jnp.where(is_target, self.log_attention_BxKxTxS, MASKED), -1)
        return jax.nn.log_sigmoid(-self.gate_logit_BxKxT) + log_attended

    def log_probs(self, targets_BxKxT: Array, counted_BxKxT: Array) -> Array:
        """BxKxT: log P(target), without building the distribution. Uncounted tokens are free, and read 0."""
        targets = self._targets(targets_BxKxT, counted_BxKxT != 0)
        return target_log_probs(targets, self.kernel_FxV, self.bias_V).reshape(targets_BxKxT.shape)

    def score(self, targets_BxKxT: Array, weights_BxKxT: Array) -> tuple[Array, Array]:
        """Σ weight · log P(target), and `log_probs`. The sum's gradient takes one large product fewer."""
        total = weighted_log_prob(self._targets(targets_BxKxT, weights_BxKxT), self.kernel_FxV, self.bias_V)
        return total, self.log_probs(targets_BxKxT, weights_BxKxT)

    def _targets(self, targets_BxKxT: Array, weights_BxKxT: Array) -> Targets:
        return Targets(
            self.features_BxKxTxF.reshape(targets_BxKxT.size, -1),
            jax.nn.log_sigmoid(self.gate_logit_BxKxT).ravel(),
            self.log_copied(targets_BxKxT).ravel(),
            targets_BxKxT.ravel(),
            weights_BxKxT.ravel().astype(jnp.float32),
        )


def look_up(generated_V: Array, copied_BxS: Array, ids: Array) -> Array:
    """For copy ids (Bx…), their entries in a table of output words or of the article's positions."""
    V = len(generated_V)
    copied = jax.vmap(lambda row, places: row[places])(jnp.asarray(copied_BxS), (ids - V).clip(0))
    is_generated = (ids < V).reshape(ids.shape + (1,) * (copied.ndim - ids.ndim))
    return jnp.where(is_generated, jnp.asarray(generated_V)[ids.clip(max=V - 1)], copied)
