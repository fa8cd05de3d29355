"""`fast`, on three times the examples. It scores a little higher, and splices more.

    ntsumm train best --data DATA --run runs/best

The settings are ours. docs/model.md has the scores, and the form for an accelerator.
"""

from ml_collections import ConfigDict
from ntsumm.configs import fast


def get_config() -> ConfigDict:
    config = fast.get_config()
    config.data.update(source_length=400, target_length=80)
    config.model.update(dropout=0.1)
    config.train.update(steps=6000, batch_size=64)
    config.rl.update(steps=2000, batch_size=32, match_validation=0.8)
    config.validation.update(every=1000, examples=1024)
    config.train.checkpoint_every = 200
    return config
