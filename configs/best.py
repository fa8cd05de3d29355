"""The model that ships with the package: `fast`, trained five times as long.

ntsumm train best --data DATA --run runs/best
"""

from ml_collections import ConfigDict
from ntsumm.configs import fast


def get_config() -> ConfigDict:
    config = fast.get_config()
    config.data.update(target_length=80, shapes=2)
    config.train.update(steps=6400, batch_size=32)
    config.rl.update(steps=3600, batch_size=32)
    config.validation.update(every=1000, examples=1024)
    config.train.checkpoint_every = 1000
    config.decode.beam_size = 1
    return config
