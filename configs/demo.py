"""A tiny model that learns to write docstrings' first lines from Python code, in about two minutes.

    ntsumm train demo

It needs no data: the pairs are read from the standard library and the installed dependencies.
"""

from ml_collections import ConfigDict
from ntsumm.configs import fast


def get_config() -> ConfigDict:
    config = fast.get_config()
    config.data.update(
        default="demo:docstrings", source_length=96, target_length=24, shapes=1, copy_numbers=False
    )
    config.model.update(
        vocab_size=4000, output_vocab_size=1000, encoder_size=64, decoder_size=128, positions=96
    )
    config.model.update(temporal=True, skimmer=0, dropout=0.0, selective_read=False)
    config.train.update(
        steps=800,
        epochs=5.0,
        noise=0.0,
        weight_decay=0.02,
        optimizer="adamw",
        learning_rate=4e-3,
        match_validation=0.0,
    )
    config.rl.steps = 0
    config.validation.every = 200
    config.decode.update(block_ngrams=3, selector_bonus=0.0, splice_penalty=0.0, length_penalty=1.0)
    return config
