"""Chang et al.'s "improved attention" row, read as temporal attention and decoder self-attention.

    ntsumm train chang_improved --data tfds:cnn_dailymail --run runs/chang_improved

All else is as in `chang_storing`.
"""

from ml_collections import ConfigDict
from ntsumm.configs import chang_storing


def get_config() -> ConfigDict:
    config = chang_storing.get_config()
    config.model.self_attention = True
    return config
