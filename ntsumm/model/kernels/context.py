"""The context vector: the encoder's states, weighted by attention.

Shapes: B articles, K hypotheses, T steps, S source tokens, C encoder state.
"""

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.model.kernels.backend import accelerated


def context_of(log_attention_BxKxTxS: Array, states_BxSxC: Array) -> Array:
    """BxKxTxC."""
    attention_BxKxTxS = jnp.exp(log_attention_BxKxTxS)
    if attention_BxKxTxS.shape[1:3] != (1, 1):
        return jnp.einsum("bkts,bsc->bktc", attention_BxKxTxS, states_BxSxC)
    if accelerated():
        # A product with one row would leave the matrix units idle, and cannot be fused.
        return (attention_BxKxTxS[..., None] * states_BxSxC[:, None, None]).sum(3)
    return _one_row(attention_BxKxTxS[:, 0, 0], states_BxSxC)[:, None, None]


@jax.custom_vjp
def _one_row(attention_BxS: Array, states_BxSxC: Array) -> Array:
    return jnp.einsum("bs,bsc->bc", attention_BxS, states_BxSxC)


def _gradient(inputs: tuple[Array, Array], d_context_BxC: Array) -> tuple[Array, Array]:
    """Autodiff's outer product would be stored at each step. This one is fused with a scan's running sum."""
    attention_BxS, states_BxSxC = inputs
    d_attention_BxS = jnp.einsum("bsc,bc->bs", states_BxSxC, d_context_BxC)
    return d_attention_BxS, attention_BxS[..., None] * d_context_BxC[:, None]


_one_row.defvjp(lambda *inputs: (_one_row(*inputs), inputs), _gradient)
