"""The parts of training, for a loop of your own. `docs/research.md` shows them at work.

All but `batch`, `to_text` and `save` are pure, and can be jitted and differentiated. Tokens are copy ids.
Shapes: B articles, K hypotheses, T target tokens, L most steps.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from ntsumm.config import RL
from ntsumm.data.encode import Shape
from ntsumm.decoding import beam
from ntsumm.decoding.constraints import Rules
from ntsumm.decoding.stepping import step_function
from ntsumm.errors import UserError
from ntsumm.ids import END, PAD, SKIMMER, Articles
from ntsumm.inference.batching import encoded
from ntsumm.inference.skimming import in_parts
from ntsumm.inference.summarizer import Summarizer
from ntsumm.inference.writing import word_of
from ntsumm.model.decoder import Memory
from ntsumm.model.network import Network, Params, bind, saved_shapes
from ntsumm.runs.folder import Run, write_export
from ntsumm.runs.state import by_path, shaped_like
from ntsumm.storage import Location
from ntsumm.text import render
from ntsumm.text.sentences import with_stops
from ntsumm.text.tokens import tokenize
from ntsumm.training.losses import coverage_loss, kl_loss, likelihood_loss, policy_gradient_loss
from ntsumm.training.passes import log_probs, rollouts
from ntsumm.training.rewards.reward import OutputWords, RewardInputs, rewards
from ntsumm.training.rewards.stems import Stems

__all__ = [
    "Batch",
    "Network",
    "batch",
    "beam_search",
    "bind",
    "coverage_loss",
    "kl_loss",
    "likelihood_loss",
    "log_probs",
    "policy_gradient_loss",
    "rollouts",
    "rouge_reward",
    "save",
    "to_text",
]
# Room for a reference's words, in target lengths. The reward sees more of it than likelihood does.
REFERENCE_LENGTHS = 4


class Batch(NamedTuple):
    articles: Articles
    targets_BxT: Any
    reward_inputs: RewardInputs
    output_words: OutputWords


def batch(model: Summarizer, articles: Sequence[str], summaries: Sequence[str]) -> Batch:
    """Pairs as the model reads them, padded to its own lengths, so that one compilation serves all batches.

    A model that writes in parts has a row for each part.
    """
    config, vocabulary = model.config, model.vocabulary
    if isinstance(articles, str) or not 0 < len(articles) == len(summaries):
        raise UserError("a batch takes a list of articles, and a list of as many summaries")
    parts, targets = in_parts(model.read(articles), [tokenize(with_stops(text)) for text in summaries])
    shape, unknown = Shape(config.data.source_length, config.data.target_length), dict[str, int]()
    ids, targets_BxT = encoded(parts, targets, shape, config.model, vocabulary)
    sources, references = (
        [vocabulary.number((token.word for token in text), unknown) for text in texts]
        for texts in ([part.tokens for part in parts], targets)
    )
    kinds, V = vocabulary.kinds(unknown), config.model.output_vocab_size
    stems = Stems([*vocabulary.words, *unknown], kinds)
    output_words = OutputWords(stems.of_vocabulary(vocabulary.words[:V]), kinds[:V])
    inputs = stems.reward_inputs(sources, references, shape.source, REFERENCE_LENGTHS * shape.target)
    return Batch(ids, targets_BxT, inputs, output_words)


def rouge_reward(batch: Batch, tokens_BxKxL: Array, settings: RL | None = None) -> Array:
    """BxK, from 0 to 1: the mean F1 of ROUGE-1, -2 and -Lsum, or the reward of a config's `rl` settings."""
    given = (batch.output_words, batch.reward_inputs, tokens_BxKxL, batch.articles, batch.targets_BxT)
    return rewards(settings or RL(), None, *given).total()


def beam_search(
    network: Network,
    memory: Memory,
    L: int,
    K: int = 4,
    *,
    min_length: int = 0,
    block_ngrams: int = 3,
    length_penalty: float = 1.0,
) -> beam.Best:
    """Each article's best summary: its `tokens_BxL`, `log_prob_B` and `score_B`."""
    step, state = step_function(network, memory), network.start(memory, K, L)
    return beam.beam_search(
        step, state, memory.active_B, K, L, Rules(min_length, block_ngrams), length_penalty
    )


def to_text(model: Summarizer, articles: Sequence[str], tokens_BxL: Any) -> list[str]:
    """One summary for each row of the `batch` of these articles."""
    parts, texts = [part for article in model.read(articles) for part in article.parts], []
    for part, ids in zip(parts, np.asarray(tokens_BxL).tolist(), strict=True):
        words = [word_of(i, part, model.config, model.vocabulary) for i in ids if i not in (PAD, END)]
        texts.append(render.write(words, part, model.vocabulary.spelling).text)
    return texts


def save(model: Summarizer, params: Params, out: Location) -> None:
    """Write the model with these weights to a new folder, which `ntsumm.load` opens."""
    weights = by_path(jax.device_get(params | {SKIMMER: model.skimmer}))
    shaped_like(saved_shapes(model.config.model), weights)
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise UserError("the weights are not finite, and were not saved")
    write_export(Run(Path(), model.config, model.vocabulary, "", None, False), weights, out)
