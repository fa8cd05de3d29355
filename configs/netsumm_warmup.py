"""NeTSumm's future work: the KL weight warmed up from 0, and θ kept out of attention.

    ntsumm train netsumm_warmup --data tfds:cnn_dailymail --run runs/netsumm_warmup

Free bits and the bag-of-words loss are our additions, so that θ is really used.
"""

from ml_collections import ConfigDict
from ntsumm.configs import netsumm_50


def get_config() -> ConfigDict:
    config = netsumm_50.get_config()
    config.model.update(topics_in_attention=False, topic_words=10_000)
    config.loss.update(kl_warmup=0.3, free_bits=0.1)
    return config
