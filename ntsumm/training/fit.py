"""Settings that follow from the data, so that a preset made for news suits other corpora too."""

import math
from typing import Any

import numpy as np

from ntsumm.config import MAX_TARGET_LENGTH, RL, Config, Train, freeze
from ntsumm.data.batches import round_up
from ntsumm.data.corpus import Corpus
from ntsumm.data.passages import SLACK
from ntsumm.text.vocabulary import Vocabulary

# See et al.'s, which is also what the rule below gives on their corpus.
NEWS_MIN_LENGTH = 35
# Fresh weights need this many steps of a stage, whatever its cap on epochs. Trained ones would only overfit.
FEWEST_STEPS = 200
# A part has at least this many tokens, in a summary of the usual length.
PART_LENGTH = 64
# Dropout that is left unset grows by 0.1 with each doubling of the passes over the corpus, from two on.
MOST_DROPOUT = 0.3


def parts_for(config: Config, corpus: Corpus) -> int:
    usual = np.median(corpus.summary_lengths[corpus.validation])
    return config.data.parts or (max(1, int(usual / PART_LENGTH)) if config.model.skimmer else 1)


def most_steps(stage: Train | RL, examples: int, inherits: bool) -> float:
    """What a stage's cap on passes allows."""
    steps = math.ceil(stage.epochs * examples / stage.batch_size) or math.inf
    return steps if inherits else max(steps, FEWEST_STEPS)


def fit_to_data(config: Config, corpus: Corpus, vocabulary: Vocabulary, inherits: bool = False) -> Config:
    """Fill in the lengths that are unset, and shrink the vocabulary and stages to the corpus."""
    usual, parts = np.median(corpus.summary_lengths[corpus.validation]), parts_for(config, corpus)
    lengths = corpus.summary_lengths[corpus.validation] / parts
    enough = np.percentile(corpus.summary_lengths[corpus.train] / parts, 90) * (1 if parts == 1 else SLACK)
    target_length = config.data.target_length or round_up(enough + 1, 2 * PART_LENGTH)
    min_length, max_length = config.decode.min_length, config.decode.max_length
    if max_length is None:
        longest = min(np.percentile(lengths, 99) + 1, 1.2 * target_length)
        max_length = round_up(max(longest, (min_length or 0) + 1), MAX_TARGET_LENGTH)
    if min_length is None:
        median = np.median(lengths)
        least = max(0.5 * median, min(NEWS_MIN_LENGTH, 0.65 * median))
        min_length = min(int(least), max_length - 1)
    settings: dict[str, Any] = {
        "data.parts": parts,
        "data.target_length": target_length,
        "model.vocab_size": len(vocabulary),
        "model.output_vocab_size": min(config.model.output_vocab_size, len(vocabulary)),
        "decode.min_length": min_length,
        "decode.max_length": max_length,
        "decode.usual_length": config.decode.usual_length or round(usual),
    }
    if config.model.skimmer and not config.data.longest:
        settings["data.longest"] = int(np.percentile(corpus.article_lengths[corpus.train], 99))
    for name, stage in (("train", config.train), ("rl", config.rl)):
        settings[f"{name}.steps"] = min(stage.steps, most_steps(stage, parts * len(corpus.train), inherits))
    if config.model.dropout is None:
        passes = settings["train.steps"] * config.train.batch_size / parts / len(corpus.train)
        settings["model.dropout"] = min(MOST_DROPOUT, int(math.log2(max(1, passes / 2))) / 10)
    return freeze(config, settings)
