"""The loss of one batch: a weighted mix of ML, coverage, selector, ELBO and RL terms.

Every term is a sum over articles, divided by the number of target tokens that a whole batch holds on
average. So the loss of a batch is the sum of its parts' losses, however it is split, and a batch of short
summaries weighs no more than its tokens. A term that the config switches off is never traced.

Shapes: B articles, K hypotheses, T target tokens, L rollout steps.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from ntsumm.config import Config
from ntsumm.ids import END, PAD, UNK, Articles
from ntsumm.model.decoder import Memory
from ntsumm.model.layers import fold
from ntsumm.model.network import ROLLOUT, Network, Params, bind, with_sharpness
from ntsumm.model.topics import topic_word_ids
from ntsumm.training import losses
from ntsumm.training.estimators import ESTIMATORS
from ntsumm.training.passes import log_probs, rollouts
from ntsumm.training.plan import Weights, stage
from ntsumm.training.rewards.reward import OutputWords, Reward, RewardInputs, rewards

Sums = dict[str, Array]


class Batch(NamedTuple):
    articles: Articles
    targets_BxT: Any
    places_B: Any  # In the whole batch, which with the step gives each article its random key.
    reward_inputs: RewardInputs | None = None


class Objective(NamedTuple):
    """What is fixed for one compiled step."""

    config: Config
    is_rl: bool = False
    output_words: OutputWords | None = None
    own_reward: Reward | None = None


class StepInputs(NamedTuple):
    """What changes from step to step, besides the batch."""

    step: Any
    weights: Weights
    tokens_per_pair: Any
    stop: Any = 0  # This process's reason to stop. The step tells it to all the others.


def loss_and_sums(
    params: Params, objective: Objective, batch: Batch, step_inputs: StepInputs
) -> tuple[Array, Sums]:
    config, network = objective.config, bind(objective.config.model, params)
    step_key = jax.random.fold_in(jax.random.key(config.train.seed), step_inputs.step)
    keys_B = jax.vmap(lambda place: jax.random.fold_in(step_key, place))(batch.places_B)
    memory = network.encode(batch.articles, keys_B)
    active_B = memory.active_B
    sums = {"examples": active_B.sum()}
    total = jnp.float32(0)

    def record(name: str, values_B: Array) -> Array:
        sums[name] = jnp.where(active_B, values_B, 0).sum()
        return sums[name]

    ml_weight = config.rl.ml_weight if objective.is_rl else 1.0
    if ml_weight:
        targets_BxT = batch.targets_BxT
        # Likelihood under RL's sharpness would only teach the weights to undo it.
        plain = bind(config.model, with_sharpness(params, 1.0)) if objective.is_rl else network
        output = plain.teacher_force(memory, targets_BxT[:, None], keys_B)
        counted_BxT = counted_targets(config, targets_BxT)
        sums["nll"] = losses.likelihood_loss(output, targets_BxT[:, None], counted_BxT[:, None])
        sums["tokens"] = counted_BxT.sum()
        record("unknown", (targets_BxT == UNK).sum(1))
        record("target_length", (targets_BxT != PAD).sum(1))
        total += ml_weight * sums["nll"]
        if config.loss.coverage:
            overlap_B = losses.coverage_loss(jnp.exp(output.log_attention_BxKxTxS[:, 0]), targets_BxT != PAD)
            total += ml_weight * step_inputs.weights.coverage * record("coverage", overlap_B)

    if memory.posterior is not None:
        # The ELBO's terms go with the likelihood, whatever that weighs in this stage.
        record("kl", losses.kl_loss(memory.posterior))
        charged_B = losses.kl_loss(memory.posterior, config.loss.free_bits)
        total += ml_weight * step_inputs.weights.kl * (charged_B * active_B).sum()
        if ml_weight and config.loss.bag_of_words and (ids := topic_word_ids(config.model)):
            log_probs_BxW = network.topics.word_log_probs(memory.theta_BxZ)
            bag_B = losses.bag_of_words_loss(log_probs_BxW, memory.input_ids_BxS, ids)
            total += ml_weight * config.loss.bag_of_words * record("bag_of_words", bag_B)
            if config.loss.topic_sparsity:
                # Any rotation of a Gaussian θ fits as well. This favours one where a dimension is one topic.
                spread = jnp.abs(network.topics.words).sum()
                total += ml_weight * config.loss.topic_sparsity * spread * sums["examples"]

    source = memory.source
    selector_weight = config.rl.selector if objective.is_rl else config.loss.selector
    if source.selector_logits_BxS is not None and selector_weight:
        missed_B = losses.selector_loss(source.selector_logits_BxS, source.copy_ids_BxS, batch.targets_BxT)
        total += selector_weight * step_inputs.tokens_per_pair * record("selector", missed_B)

    if objective.is_rl:
        rl_loss, measures = _reinforce(network, memory, objective, batch, fold(keys_B, ROLLOUT))
        total += config.rl.weight * rl_loss
        for name, values_B in measures.items():
            record(name, values_B)

    sums["loss"] = total / (stage(config, objective.is_rl).batch_size * step_inputs.tokens_per_pair)
    return sums["loss"], {name: jnp.asarray(value, jnp.float32) for name, value in sums.items()}


def counted_targets(config: Config, targets: Any) -> Any:
    """Flags of the shape of `targets`: which tokens the likelihood counts."""
    return (targets != PAD) & ((targets != UNK) | (not config.loss.skip_unknown))


def _reinforce(
    network: Network, memory: Memory, objective: Objective, batch: Batch, keys_B: Array | None
) -> tuple[Array, Sums]:
    """Roll out without gradients, reward, then score by teacher forcing, all on the one encoding."""
    config, L = objective.config.rl, objective.config.decode.max_length
    assert L is not None and batch.reward_inputs is not None and objective.output_words is not None
    estimator = ESTIMATORS[config.estimator]
    greedy, samples = estimator.greedy, 1 if estimator.greedy else config.samples
    tokens_BxKxL, lengths_BxK, log_probs_BxK = rollouts(
        network, memory, L, greedy=greedy, samples=samples, keys_B=keys_B
    )
    rewarded = rewards(
        config,
        objective.own_reward,
        objective.output_words,
        batch.reward_inputs,
        tokens_BxKxL,
        batch.articles,
        batch.targets_BxT,
    )
    rewards_BxK = rewarded.total()
    credit = rewarded.credit(config.token_credit) if config.token_credit else rewards_BxK[..., None]
    advantages = estimator.advantages(credit)
    learnt = slice(estimator.first_learnt, estimator.first_learnt + advantages.shape[1])
    targets_BxKxL, taken_BxKxL = tokens_BxKxL[:, learnt], jnp.arange(L) < lengths_BxK[:, learnt, None]
    scored_BxKxL = log_probs(network, memory, targets_BxKxL, taken_BxKxL)
    loss = losses.policy_gradient_loss(scored_BxKxL, advantages, taken_BxKxL).sum()

    drawn = slice(int(greedy), None)
    measures = {
        "sampled_reward": rewards_BxK[:, drawn].mean(1),
        "length": (lengths_BxK - (tokens_BxKxL == END).any(-1))[:, drawn].mean(1),
        # −log P of the policy's own samples estimates its entropy; this is per token.
        "entropy": (-log_probs_BxK / jnp.maximum(lengths_BxK, 1))[:, drawn].mean(1),
    }
    return loss, measures | ({"greedy_reward": rewards_BxK[:, 0]} if greedy else {})
