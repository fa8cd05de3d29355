"""A small model that trains on a laptop's CPU in minutes, and reads whole documents: likelihood, then RL.

    ntsumm train fast --data DATA --run runs/fast

The settings are ours, chosen on the validation splits of CNN/DailyMail, DialogSum, ECTSum and SumPubMed.
"""

from ml_collections import ConfigDict

from ntsumm.config import defaults


def get_config() -> ConfigDict:
    config = defaults()
    config.data.update(source_length=352, target_length=0, parts=0, min_pairs=3, copy_numbers=True, shapes=2)
    config.model.update(vocab_size=20_000, output_vocab_size=2000, embedding_size=64)
    config.model.update(skimmer=2**16, dropout=None)
    config.model.update(encoder_size=96, decoder_size=192, feed_context=False)
    config.model.update(attention="dot", attention_size=96)
    config.model.update(match_features=True, selector=True, selective_read=True)
    config.model.update(output="tanh", output_size=128, output_reads_word=True)
    config.loss.skip_unknown = True
    config.train.update(
        steps=2000, epochs=25.0, noise=0.15, batch_size=32, match_validation=0.3, cpu_devices=2
    )
    config.train.update(word_vectors=True, skimmer_articles=16_000)
    config.train.update(optimizer="muon", learning_rate=4e-3, warmup=0.05, decay=0.5)
    config.train.update(weight_decay=0.1, clip=1.0, log_every=25)
    config.rl.update(steps=1600, epochs=5.0, match_validation=0.9, learning_rate=5e-4)
    config.rl.update(estimator="leave_one_out", token_credit=0.95, sharpness=2.0)
    config.rl.update(ml_weight=0.01, selector=0.5, splice_penalty=0.02)
    config.validation.every = 400
    # Validation chooses these: guidance gains on summaries that copy, and loses much on those that do not.
    config.decode.update(selector_bonus=None, splice_penalty=None, length_penalty=None, block_ngrams=None)
    config.decode.extract = None
    return config
