"""`fast`, on more examples and longer passages, and with the shipped model's further parts.

    ntsumm train best --data DATA --run runs/best

The settings are ours. docs/model.md says how the shipped model differs, and has a form for an accelerator.
"""

from ml_collections import ConfigDict
from ntsumm.configs import fast


def get_config() -> ConfigDict:
    config = fast.get_config()
    config.data.update(source_length=400)
    config.model.update(
        temporal=True, positions=400, repetition=True, rereading_size=64, sentence_features=True
    )
    config.model.dropout = 0.1
    # With twice the steps, the selector learns the most often drawn pairs by heart.
    config.train.update(skimmer_articles=40_000, steps=3000, batch_size=64, checkpoint_every=200)
    config.rl.update(steps=1200, batch_size=32, match_validation=0.8, splice_penalty=0.013)
    config.validation.update(every=1500, examples=1024)
    config.decode.beam_size = 5
    return config
