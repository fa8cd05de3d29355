"""Chang et al.'s full model: `chang_improved`, then RL on ROUGE-L with the paper's own estimator.

    ntsumm train chang_rl --data tfds:cnn_dailymail --run runs/chang_rl --init-from runs/chang_improved

With `--set train.steps=230000` in place of `--init-from`, one run holds both stages.
The paper gives no length, rate or mixing weight for RL; these are ours, and untuned at full size.
"""

from ml_collections import ConfigDict
from ntsumm.configs import chang_improved


def get_config() -> ConfigDict:
    config = chang_improved.get_config()
    config.train.steps = 0
    config.rl.update(steps=20_000, estimator="greedy", rouge1=0.0, rouge2=0.0, rougeL=1.0, rougeLsum=0.0)
    config.validation.every = 500
    return config
