"""NeTSumm with 50 topics, at sizes for a CPU.

    ntsumm train netsumm_cpu --data DATA --run runs/netsumm_cpu

θ enters attention and the output layer, as in the paper, and `netsumm_warmup`'s losses keep it in use.
Sizes, training and search are as in `chang_cpu`.
"""

from ml_collections import ConfigDict
from ntsumm.configs import chang_cpu, netsumm_warmup


def get_config() -> ConfigDict:
    config = netsumm_warmup.get_config()
    config.update_from_flattened_dict(chang_cpu.SMALL)
    config.model.update(topics_in_attention=True, topic_words=6000, dropout=0.0)
    config.train.steps = 1000
    config.validation.every = 1000
    config.decode = chang_cpu.get_config().decode
    return config
