"""The network as search sees it: one step at a time."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from ntsumm.decoding.constraints import BLOCK, Step
from ntsumm.model.decoder import Memory
from ntsumm.model.network import Network, rounded


def step_function(network: Network, memory: Memory) -> Step:
    network, memory = rounded(network, memory)

    def step(state: Any, tokens_BxK: Array) -> tuple[Any, Array, Array]:
        state, output = network.advance(memory, state, tokens_BxK[..., None])
        return state, output.probabilities(BLOCK)[:, :, 0], jnp.exp(output.log_attention_BxKxTxS[:, :, 0])

    return step
