"""The inputs of step n, from the corpus, for this process's devices."""

import functools

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.data.batches import BatchPlan, encode_pairs, round_up
from ntsumm.data.corpus import Corpus
from ntsumm.data.vocab import Vocabulary
from ntsumm.training import schedules
from ntsumm.training.objective import Batch, Moment, Objective
from ntsumm.training.reward import Reward
from ntsumm.training.stems import Stems


class Feed:
    def __init__(self, config: Config, corpus: Corpus, vocabulary: Vocabulary) -> None:
        self.config, self.corpus, self.vocabulary = config, corpus, vocabulary
        self.numbering = corpus.numbering(vocabulary)
        self.stems = Stems(corpus.spellings)
        # A token can be several words to ROUGE. The limit spares every step the cost of one freak reference.
        self.reference_length = round_up(
            1.25 * corpus.summary_lengths[corpus.train].max(), max(256, 4 * config.data.target_length)
        )
        self.plan = functools.cache(self._plan)

    def _plan(self, phase: schedules.Phase) -> BatchPlan:
        stage = schedules.stage(self.config, phase.is_rl)
        # Rollouts take as long whatever the references' lengths, so RL gains little from more shapes.
        shapes = 1 if phase.is_rl else self.config.data.shapes
        seed = (self.config.train.seed, phase.start)
        return BatchPlan(self.corpus, stage.batch_size, phase.lengths, shapes, seed, stage.match_validation)

    def objective(self, is_rl: bool, own_reward: Reward | None = None) -> Objective:
        if not is_rl:
            return Objective(self.config)
        generated = self.vocabulary.words[: self.config.model.output_vocab_size]
        return Objective(self.config, True, self.stems.of_vocabulary(generated), own_reward)

    def __call__(self, step: int, stop: int = 0) -> tuple[Batch, Moment]:
        """Every array has a first axis of local devices, before the shape that its name gives."""
        phase = schedules.phase_at(self.config, step)
        plan = self.plan(phase)
        pairs, shape = plan[step - phase.start]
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
        judging = (
            self.stems.judging(articles, summaries, shape.source, self.reference_length)
            if phase.is_rl
            else None
        )
        batch = Batch(ids, targets_BxT, places.ravel().astype(np.int32), judging)
        weights = jax.tree.map(np.float32, schedules.weights_at(self.config, step))
        moment = Moment(np.int32(step), weights, np.float32(plan.mean_target_tokens), np.int32(stop))
        return (
            jax.tree.map(lambda x: x.reshape(*places.shape, *x.shape[1:]), batch),
            jax.tree.map(parallel.on_each_device, moment),
        )
