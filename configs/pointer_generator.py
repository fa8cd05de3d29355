"""See, Liu and Manning's pointer-generator (2017), the baseline of both papers.

    ntsumm train pointer_generator --data tfds:cnn_dailymail --run runs/pointer_generator

The schema's defaults are that paper's settings. It decodes as there, without trigram blocking.
"""

from ml_collections import ConfigDict

from ntsumm.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.decode.block_ngrams = 0
    return config
