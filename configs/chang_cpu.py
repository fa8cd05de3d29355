"""Chang et al.'s equations at sizes for a CPU: likelihood, then RL on ROUGE-L.

    ntsumm train chang_cpu --data DATA --run runs/chang_cpu

The sizes, optimizer, curriculum and first weights are ours, chosen on CNN/DailyMail's validation split.
Search blocks repeated trigrams, as in Paulus et al.
"""

from ml_collections import ConfigDict
from ntsumm.configs import chang_rl

# These suit any of the papers' models, and change no equation.
SMALL = {
    "data.source_length": 304,
    "data.target_length": 80,
    "data.min_pairs": 3,
    "data.shapes": 1,
    "model.vocab_size": 20_000,
    "model.output_vocab_size": 1000,
    "model.embedding_size": 64,
    "model.encoder_size": 96,
    "model.decoder_size": 128,
    "model.attention_size": 48,
    "model.output_size": 96,
    "model.document_size": 64,
    "loss.skip_unknown": True,
    "train.steps": 1600,
    "train.batch_size": 32,
    "train.curriculum": ((0.5, 0.5),),
    "train.match_validation": 0.5,
    "train.word_vectors": True,
    "train.optimizer": "muon",
    "train.learning_rate": 6e-3,
    "train.warmup": 0.05,
    "train.decay": 0.5,
    "train.weight_decay": 0.1,
    "train.clip": 1.0,
    "train.cpu_devices": 2,
    "rl.learning_rate": 5e-4,
    "rl.match_validation": 0.9,
    "validation.every": 800,
}


def get_config() -> ConfigDict:
    config = chang_rl.get_config()
    config.update_from_flattened_dict(SMALL)
    config.rl.update(steps=400, estimator="leave_one_out", rougeL=0.0, rougeLsum=1.0, sharpness=2.0)
    # Left to itself, a small model ends after 44 words, which is too soon for news.
    config.decode.update(block_ngrams=3, min_length=55)
    return config
