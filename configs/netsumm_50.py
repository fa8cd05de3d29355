"""NeTSumm with 50 topics.

    ntsumm train netsumm_50 --data tfds:cnn_dailymail --run runs/netsumm_50

θ enters attention and the output layer, as in the paper's equation 8.
"""

from ml_collections import ConfigDict
from ntsumm.configs import netsumm_0


def get_config() -> ConfigDict:
    config = netsumm_0.get_config()
    config.model.topics = 50
    config.train.steps = 370_000
    return config
