"""The terms of the loss, as plain functions of arrays. All but the first give a value for every article.

Shapes: B articles, K hypotheses, T and L steps, S source tokens, Z topics, W topic words.
"""

import jax.numpy as jnp
import optax
from jax import Array, lax

from ntsumm.ids import PAD
from ntsumm.model.copy import Output
from ntsumm.model.topics import Posterior


def likelihood_loss(output: Output, targets_BxKxT: Array, weights_BxKxT: Array) -> Array:
    """−Σ w log P(y_t), over the whole batch, since the gradient of a sum takes one large product fewer."""
    return -output.score(targets_BxKxT, weights_BxKxT)[0]


def coverage_loss(attention_BxTxS: Array, real_BxT: Array) -> Array:
    """Σ_t Σ_i min(a_ti, Σ_{j<t} a_ji) (See et al.)."""
    T = real_BxT.shape[1]
    # A product with a triangle, which is faster than a running sum, on accelerators and CPUs alike.
    coverage_BxTxS = jnp.einsum("tj,bjs->bts", jnp.tri(T, k=-1), attention_BxTxS, precision="highest")
    return (jnp.minimum(attention_BxTxS, coverage_BxTxS).sum(-1) * real_BxT).sum(-1)


def kl_divergence(posterior: Posterior) -> Array:
    """KL(N(μ, σ²) ‖ N(0, 1)) = (μ² + σ² − log σ² − 1) / 2, for each dimension: BxZ."""
    mean, log_variance = posterior
    return 0.5 * (mean**2 + jnp.exp(log_variance) - log_variance - 1)


def kl_loss(posterior: Posterior, free_bits: float = 0.0) -> Array:
    """Σ_z max(KL_z, free bits). With the likelihood loss of a drawn θ, and none free, it makes −ELBO."""
    return jnp.maximum(kl_divergence(posterior), free_bits).sum(1)


def bag_of_words_loss(log_probs_BxW: Array, input_ids_BxS: Array, ids: range) -> Array:
    """−Σ_i log P(x_i | θ), over the article's words that are among `ids`."""
    counted_BxS = (input_ids_BxS >= ids.start) & (input_ids_BxS < ids.stop)
    columns_BxS = jnp.where(counted_BxS, input_ids_BxS - ids.start, 0)
    return -(jnp.take_along_axis(log_probs_BxW, columns_BxS, 1) * counted_BxS).sum(1)


def selector_loss(logits_BxS: Array, source_BxS: Array, target_BxT: Array) -> Array:
    """Mean cross-entropy of "this word lies in a bigram that the reference holds"."""
    real_BxS = source_BxS != PAD
    same_BxSxT = (source_BxS[:, :, None] == target_BxT[:, None]) & real_BxS[..., None]
    starts_bigram = (same_BxSxT[:, :-1, :-1] & same_BxSxT[:, 1:, 1:]).any(-1)
    labels_BxS = jnp.pad(starts_bigram, ((0, 0), (0, 1))) | jnp.pad(starts_bigram, ((0, 0), (1, 0)))
    losses_BxS = optax.sigmoid_binary_cross_entropy(logits_BxS, labels_BxS)
    return (losses_BxS * real_BxS).sum(1) / jnp.maximum(real_BxS.sum(1), 1)


def policy_gradient_loss(log_probs_BxKxL: Array, advantages_BxKxL: Array, weights_BxKxL: Array) -> Array:
    """−Σ_k Σ_t w A log P(y_t), with the advantages held constant."""
    return -(weights_BxKxL * lax.stop_gradient(advantages_BxKxL) * log_probs_BxKxL).sum((1, 2))
