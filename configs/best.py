"""The model that ships with the package: `fast`, trained five times as long.

ntsumm train best --data DATA --run runs/best
"""

from ml_collections import ConfigDict
from ntsumm.configs import fast


def get_config() -> ConfigDict:
    config = fast.get_config()
    config.data.update(source_length=400, target_length=80)
    config.model.update(positions=400, dropout=0.1)
    config.train.update(steps=4800, batch_size=64)
    config.rl.update(steps=3000, batch_size=64, learning_rate=7e-4, match_validation=0.8)
    config.validation.update(every=600, examples=2048)
    config.train.checkpoint_every = 600
    return config
