"""Settings that follow from the data, so that a preset made for news suits other corpora too."""

import math

import numpy as np

from ntsumm.config import MAX_TARGET_LENGTH, Config, freeze
from ntsumm.data.batches import round_up
from ntsumm.data.corpus import Corpus
from ntsumm.text.vocabulary import Vocabulary

# See et al.'s, which is also what the rule below gives on their corpus.
NEWS_MIN_LENGTH = 35
# Fresh weights need this many steps of a stage, whatever its cap on epochs. Trained ones would only overfit.
FEWEST_STEPS = 200


def fit_to_data(config: Config, corpus: Corpus, vocabulary: Vocabulary, inherits: bool = False) -> Config:
    """Fill in the decoding lengths that are unset, and shrink the vocabulary and stages to the corpus."""
    lengths = corpus.summary_lengths[corpus.validation]
    min_length, max_length = config.decode.min_length, config.decode.max_length
    if max_length is None:
        longest = min(np.percentile(lengths, 99) + 1, 1.2 * config.data.target_length)
        max_length = round_up(max(longest, (min_length or 0) + 1), MAX_TARGET_LENGTH)
    if min_length is None:
        min_length = min(NEWS_MIN_LENGTH, int(0.65 * np.median(lengths)), max_length - 1)
    settings = {
        "model.vocab_size": len(vocabulary),
        "model.output_vocab_size": min(config.model.output_vocab_size, len(vocabulary)),
        "decode.min_length": min_length,
        "decode.max_length": max_length,
    }
    for name, stage in (("train", config.train), ("rl", config.rl)):
        if stage.epochs:
            steps = math.ceil(stage.epochs * len(corpus.train) / stage.batch_size)
            settings[f"{name}.steps"] = min(stage.steps, steps if inherits else max(steps, FEWEST_STEPS))
    return freeze(config, settings)
