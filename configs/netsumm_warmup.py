"""NeTSumm's future work: the KL weight warmed up from 0, and θ kept out of attention.

    ntsumm train netsumm_warmup --data tfds:cnn_dailymail --run runs/netsumm_warmup

Free bits and a sparse bag-of-words decoder are our additions, so that θ is really used.
"""

from ml_collections import ConfigDict
from ntsumm.configs import netsumm_50


def get_config() -> ConfigDict:
    config = netsumm_50.get_config()
    config.model.update(topics_in_attention=False, topic_words=10_000)
    config.loss.update(kl_warmup=0.3, free_bits=0.5, bag_of_words=3.0, topic_sparsity=0.004)
    return config
