"""The inputs of step n, from the corpus, for this process's devices."""

import functools

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import Config
from ntsumm.data.batches import BatchPlan, round_up
from ntsumm.data.corpus import Corpus
from ntsumm.data.encode import Shape, encode_pairs, padded
from ntsumm.ids import UNK
from ntsumm.model.network import Params
from ntsumm.text.tokens import normalize
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training import plan
from ntsumm.training.examples import Examples
from ntsumm.training.objective import Batch, Objective, StepInputs
from ntsumm.training.rewards.reward import OutputWords, Reward
from ntsumm.training.rewards.stems import Stems


class Feed:
    def __init__(
        self, config: Config, corpus: Corpus, vocabulary: Vocabulary, skimmer: Params | None = None
    ) -> None:
        self.config, self.corpus, self.vocabulary = config, corpus, vocabulary
        self.examples = Examples(config, corpus, skimmer)
        unknown: dict[str, int] = {}
        self.numbering = vocabulary.number(map(normalize, corpus.spellings), unknown)
        self.kinds = vocabulary.kinds(unknown)
        self.stems = Stems(corpus.spellings, self.kinds[self.numbering])
        # Stems are numbered on first sight, so these come before any batch: they are compiled into the step,
        # which must be the same in every process.
        generated = vocabulary.words[: config.model.output_vocab_size * (config.rl.steps > 0)]
        self.output_words = OutputWords(self.stems.of_vocabulary(generated), self.kinds[: len(generated)])
        longest = corpus.summary_lengths[corpus.train].max()
        # A token can be several words to ROUGE. The limit spares every step the cost of one freak reference.
        self.reference_length = round_up(
            1.25 * min(longest, 2 * longest / config.data.parts), max(256, 4 * config.data.target_length)
        )
        self.batches = functools.cache(self._batches)

    def _batches(self, phase: plan.Phase) -> BatchPlan:
        stage = plan.stage(self.config, phase.is_rl)
        # Rollouts take as long whatever the references' lengths, so RL gains little from more shapes.
        shapes = 1 if phase.is_rl else self.config.data.shapes
        seed = (self.config.train.seed, phase.start)
        return BatchPlan(
            self.corpus,
            stage.batch_size,
            phase.lengths,
            shapes,
            seed,
            stage.match_validation,
            self.config.data.parts,
        )

    def objective(self, is_rl: bool, own_reward: Reward | None = None) -> Objective:
        if not is_rl:
            return Objective(self.config)
        return Objective(self.config, True, self.output_words, own_reward)

    def _share(self, step: int) -> tuple[np.ndarray, np.ndarray, Shape]:
        """This process's pairs, its places in the batch, and the batch's shape."""
        phase = plan.phase_at(self.config, step)
        pairs, shape = self.batches(phase)[step - phase.start]
        places = parallel.local_rows(
            len(pairs), parallel.micro_batches(len(pairs), self.config.train.micro_batches)
        )
        return pairs[places[places < len(pairs)]], places, shape

    def __call__(self, step: int, stop: int = 0) -> tuple[Batch, StepInputs]:
        """Every array has a first axis of local devices, before the shape that its name gives."""
        phase = plan.phase_at(self.config, step)
        batches, (pairs, places, shape) = self.batches(phase), self._share(step)
        drawn = phase.start * self.config.train.batch_size + (step - phase.start) * batches.size
        own = self.examples.varied(
            pairs, (self.config.train.seed, step) if drawn >= len(batches.pairs) else None
        )
        self.examples.begin(self._share(step + 1)[0])
        articles = [example.article[: shape.source] for example in own]
        summaries, hints = [example.summary for example in own], [example.hints_SxH for example in own]
        sources, targets = (
            [self.numbering[words] for words in articles],
            [self.numbering[x.target] for x in own],
        )
        kinds = [self.kinds[source] for source in sources]
        ids, targets_BxT = encode_pairs(sources, targets, kinds, shape, self.config.model, places.size, hints)
        ids.input_ids_BxS[padded([example.hidden_S for example in own], shape.source, places.size) > 0] = UNK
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
