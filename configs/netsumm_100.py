"""NeTSumm with 100 topics.

    ntsumm train netsumm_100 --data tfds:cnn_dailymail --run runs/netsumm_100

All else is as in `netsumm_50`.
"""

from ml_collections import ConfigDict
from ntsumm.configs import netsumm_50


def get_config() -> ConfigDict:
    config = netsumm_50.get_config()
    config.model.topics = 100
    return config
