"""NeTSumm without topics (Siragusa and Di Caro).

    ntsumm train netsumm_0 --data tfds:cnn_dailymail --run runs/netsumm_0

Settings are from the paper's section V. It does not say when the lengths grow; those shares are ours.
"""

from ml_collections import ConfigDict
from ntsumm.configs import pointer_generator


def get_config() -> ConfigDict:
    config = pointer_generator.get_config()
    config.model.update(coverage=True, output="tanh", output_reads_word=True, dropout=0.2)
    config.train.update(steps=470_000, curriculum=((0.15, 0.5), (0.3, 0.75)))
    config.validation.best_by = "loss"
    return config
