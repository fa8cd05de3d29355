"""`netsumm_warmup`, small enough for a few minutes of one core. The topics in papers.md come from it."""

from ml_collections import ConfigDict
from ntsumm.configs import netsumm_warmup


def get_config() -> ConfigDict:
    config = netsumm_warmup.get_config()
    config.data.update(source_length=200, target_length=48, shapes=1)
    config.model.update(vocab_size=12_000, output_vocab_size=4000, topic_words=6000, dropout=0.0)
    config.model.update(embedding_size=64, encoder_size=48, decoder_size=96, attention_size=32)
    config.model.update(output_size=96, document_size=96)
    config.train.update(steps=1500, batch_size=32, curriculum=())
    config.train.update(optimizer="adamw", learning_rate=5e-3, warmup=0.03, decay=0.3)
    config.validation.every = 500
    return config
