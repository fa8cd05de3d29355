"""The inputs of step n, from the corpus, for this process's devices."""

import functools

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.data.batches import BatchPlan, round_up
from ntsumm.data.corpus import Corpus
from ntsumm.data.encode import encode_pairs
from ntsumm.text.tokens import normalize
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training import plan
from ntsumm.training.objective import Batch, Objective, StepInputs
from ntsumm.training.rewards.reward import OutputWords, Reward
from ntsumm.training.rewards.stems import Stems


class Feed:
    def __init__(self, config: Config, corpus: Corpus, vocabulary: Vocabulary) -> None:
        self.config, self.corpus, self.vocabulary = config, corpus, vocabulary
        unknown: dict[str, int] = {}
        self.numbering = vocabulary.number(map(normalize, corpus.spellings), unknown)
        self.kinds = vocabulary.kinds(unknown)
        self.stems = Stems(corpus.spellings, self.kinds[self.numbering])
        # A token can be several words to ROUGE. The limit spares every step the cost of one freak reference.
        self.reference_length = round_up(
            1.25 * corpus.summary_lengths[corpus.train].max(), max(256, 4 * config.data.target_length)
        )
        self.batches = functools.cache(self._batches)

    def _batches(self, phase: plan.Phase) -> BatchPlan:
        stage = plan.stage(self.config, phase.is_rl)
        # Rollouts take as long whatever the references' lengths, so RL gains little from more shapes.
        shapes = 1 if phase.is_rl else self.config.data.shapes
        seed = (self.config.train.seed, phase.start)
        return BatchPlan(self.corpus, stage.batch_size, phase.lengths, shapes, seed, stage.match_validation)

    def objective(self, is_rl: bool, own_reward: Reward | None = None) -> Objective:
        if not is_rl:
            return Objective(self.config)
        generated = self.vocabulary.words[: self.config.model.output_vocab_size]
        words = OutputWords(self.stems.of_vocabulary(generated), self.kinds[: len(generated)])
        return Objective(self.config, True, words, own_reward)

    def __call__(self, step: int, stop: int = 0) -> tuple[Batch, StepInputs]:
        """Every array has a first axis of local devices, before the shape that its name gives."""
        phase = plan.phase_at(self.config, step)
        batches = self.batches(phase)
        pairs, shape = batches[step - phase.start]
        parts = parallel.micro_batches(len(pairs), self.config.train.micro_batches)
        places = parallel.local_rows(len(pairs), parts)
        own = pairs[places[places < len(pairs)]]
        articles = [self.corpus.article(pair)[: shape.source] for pair in own]
        summaries = [self.corpus.summary(pair) for pair in own]
        sources, targets = ([self.numbering[words] for words in texts] for texts in (articles, summaries))
        kinds = [self.kinds[source] for source in sources]
        ids, targets_BxT = encode_pairs(sources, targets, kinds, shape, self.config.model, places.size)
        reward_inputs = None
        if phase.is_rl:
            sizes = (shape.source, self.reference_length, places.size)
            reward_inputs = self.stems.reward_inputs(articles, summaries, *sizes)
        batch = Batch(ids, targets_BxT, places.ravel().astype(np.int32), reward_inputs)
        weights = jax.tree.map(np.float32, plan.weights_at(self.config, step))
        step_inputs = StepInputs(
            np.int32(step), weights, np.float32(batches.mean_target_tokens), np.int32(stop)
        )
        return (
            jax.tree.map(lambda x: x.reshape(*places.shape, *x.shape[1:]), batch),
            jax.tree.map(parallel.on_each_device, step_inputs),
        )
