"""The inputs of step n, from the corpus, for this process's devices."""

import functools

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.data.batches import BatchPlan, round_up
from ntsumm.data.corpus import Corpus
from ntsumm.data.encode import encode_pairs
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training import plan
from ntsumm.training.objective import Batch, Objective, StepInputs
from ntsumm.training.rewards.reward import Reward
from ntsumm.training.rewards.stems import Stems


class Feed:
    def __init__(self, config: Config, corpus: Corpus, vocabulary: Vocabulary) -> None:
        self.config, self.corpus, self.vocabulary = config, corpus, vocabulary
        self.numbering = corpus.numbering(vocabulary)
        self.stems = Stems(corpus.spellings)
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
        return Objective(self.config, True, self.stems.of_vocabulary(generated), own_reward)

    def __call__(self, step: int, stop: int = 0) -> tuple[Batch, StepInputs]:
        """Every array has a first axis of local devices, before the shape that its name gives."""
        phase = plan.phase_at(self.config, step)
        batches = self.batches(phase)
        pairs, shape = batches[step - phase.start]
        parts = parallel.micro_batches(len(pairs), self.config.train.micro_batches)
        places = parallel.local_rows(len(pairs), parts)
        articles, summaries = (
            [
                text(pairs[place])[:most] if place < len(pairs) else np.zeros(0, np.int32)
                for place in places.flat
            ]
            for text, most in ((self.corpus.article, shape.source), (self.corpus.summary, None))
        )
        numbered = [[self.numbering[words] for words in texts] for texts in (articles, summaries)]
        ids, targets_BxT = encode_pairs(numbered[0], numbered[1], shape, self.config.model)
        reward_inputs = (
            self.stems.reward_inputs(articles, summaries, shape.source, self.reference_length)
            if phase.is_rl
            else None
        )
        batch = Batch(ids, targets_BxT, places.ravel().astype(np.int32), reward_inputs)
        weights = jax.tree.map(np.float32, plan.weights_at(self.config, step))
        step_inputs = StepInputs(
            np.int32(step), weights, np.float32(batches.mean_target_tokens), np.int32(stop)
        )
        return (
            jax.tree.map(lambda x: x.reshape(*places.shape, *x.shape[1:]), batch),
            jax.tree.map(parallel.on_each_device, step_inputs),
        )
