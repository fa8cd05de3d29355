"""The two passes of the network that every loss is made from: scoring given tokens, and writing its own.

Shapes: B articles, K hypotheses, T target tokens, L most steps.
"""

from jax import Array, lax

from ntsumm.decoding.rollout import Rollouts, rollout
from ntsumm.decoding.stepping import step_function
from ntsumm.ids import PAD
from ntsumm.model.decoder import Memory
from ntsumm.model.network import Network, bind


def log_probs(
    network: Network, memory: Memory, tokens_BxKxT: Array, counted_BxKxT: Array | None = None
) -> Array:
    """BxKxT: log P(y_t | y_<t, x), with a gradient. What is not counted, by default padding, reads 0."""
    counted_BxKxT = tokens_BxKxT != PAD if counted_BxKxT is None else counted_BxKxT
    return network.teacher_force(memory, tokens_BxKxT).log_probs(tokens_BxKxT, counted_BxKxT)


def rollouts(
    network: Network,
    memory: Memory,
    L: int,
    *,
    greedy: bool = False,
    samples: int = 0,
    keys_B: Array | None = None,
) -> Rollouts:
    """A greedy summary and then samples, without a gradient. Sampling takes a key for each article."""
    params, memory = lax.stop_gradient((network.variables["params"], memory))
    policy = bind(network.config, dict(params))
    step, state = step_function(policy, memory), policy.start(memory, greedy + samples, L)
    return rollout(step, state, memory.active_B, L, greedy=greedy, samples=samples, keys_B=keys_B)
