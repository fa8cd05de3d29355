"""See, Liu and Manning's pointer-generator with coverage (2017).

    ntsumm train pointer_coverage --data tfds:cnn_dailymail --run runs/pointer_coverage

As in that paper, the coverage loss comes in for the last 3,000 steps.
"""

from ml_collections import ConfigDict
from ntsumm.configs import pointer_generator


def get_config() -> ConfigDict:
    config = pointer_generator.get_config()
    config.model.coverage = True
    config.train.steps = 233_000
    config.validation.every = 1000
    config.loss.update(coverage=1.0, coverage_from=230 / 233)
    return config
