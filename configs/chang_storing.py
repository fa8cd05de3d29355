"""Chang et al.'s "storing attention" row, read as temporal attention alone.

    ntsumm train chang_storing --data tfds:cnn_dailymail --run runs/chang_storing

Sizes and optimizer are from the paper's section 4; what it leaves out is See et al.'s.
"""

from ml_collections import ConfigDict
from ntsumm.configs import pointer_generator


def get_config() -> ConfigDict:
    config = pointer_generator.get_config()
    config.model.update(temporal=True, feed_context=False, output="none", gate_reads_word=False)
    return config
