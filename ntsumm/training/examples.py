"""What the pointer-generator is trained on: each pair's opening, or the passages that the skimmer picks."""

import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from ntsumm.config import Config
from ntsumm.data.corpus import Corpus
from ntsumm.data.features import CodedCorpus
from ntsumm.data.passages import parts_of
from ntsumm.data.variation import jumbled, supported
from ntsumm.inference.skimming import skim
from ntsumm.model.network import Params

# Cut pairs are remembered up to this many tokens, of 12 bytes each.
MOST_REMEMBERED = 30_000_000


class Example(NamedTuple):
    """In the corpus's word numbers."""

    article: np.ndarray
    summary: np.ndarray
    hints_SxH: Any = None
    target: Any = None  # What likelihood teaches of the summary.
    hidden_S: Any = ()  # Flags of the words that the encoder is not shown.


class Examples:
    """A pure function of their numbers, which are those of `BatchPlan`."""

    def __init__(self, config: Config, corpus: Corpus, skimmer: Params | None) -> None:
        self.config, self.corpus = config, corpus
        self.cut: dict[int, list[Example]] = {}
        self.begun: dict[int, Iterator] = {}  # Pairs that are being skimmed, in the order of their results.
        if config.model.skimmer or config.data.copy_numbers:
            self.coded = CodedCorpus(corpus)
        if config.model.skimmer:
            # For each half of the articles, the network that was trained on the other.
            self.unseen_by = [
                jax.device_put(jax.tree.map(operator.itemgetter([1 - half]), skimmer)) for half in range(2)
            ]

    def varied(self, numbers: np.ndarray, seed: Sequence[int] | None) -> list[Example]:
        """With noise if there is a `seed`."""
        data, share, found = self.config.data, self.config.train.noise * (seed is not None), []
        for number, (article, summary, hints_SxH, *_) in zip(numbers, self[numbers], strict=True):
            article, target, hidden_S = article[: data.source_length], summary, np.zeros(0, bool)
            if share and len(article):
                random = np.random.default_rng([*(seed or ()), number])
                if hints_SxH is not None and len(article) < self.corpus.article_lengths[number // data.parts]:
                    places = jumbled(self.coded.codes[article], share, random)
                    article, hints_SxH = article[places], hints_SxH[places]
                hidden_S = random.random(len(article)) < share
            if data.copy_numbers and len(article):
                target = summary[supported(self.coded.codes[summary], self.coded.codes[article])]
            found.append(Example(article, summary, hints_SxH, target, hidden_S))
        return found

    def __getitem__(self, numbers: Sequence[int] | np.ndarray) -> list[Example]:
        data, corpus = self.config.data, self.corpus
        if not self.config.model.skimmer:
            return [Example(corpus.article(pair), corpus.summary(pair)) for pair in numbers]
        if len(self.cut) * data.parts * data.source_length > MOST_REMEMBERED:
            self.cut.clear()
        self.begin(numbers)
        self._finish()
        return [self.cut[number // data.parts][number % data.parts] for number in numbers]

    def begin(self, numbers: Sequence[int] | np.ndarray) -> None:
        """Start skimming examples that will be asked for, so that it does not have to wait behind a step."""
        if not self.config.model.skimmer:
            return
        new = {number // self.config.data.parts for number in numbers} - self.cut.keys() - self.begun.keys()
        for half, skimmer in enumerate(self.unseen_by):
            pairs = sorted(pair for pair in new if self.coded.half(pair) == half)
            articles = ((self.coded.codes[self.corpus.article(pair)], None) for pair in pairs)
            self.begun |= dict.fromkeys(pairs, skim(skimmer, articles, self.config, eager=True))

    def _finish(self) -> None:
        corpus, codes = self.corpus, self.coded.codes
        begun, self.begun = self.begun, {}
        for pair, results in begun.items():
            _, passages = next(results)
            summary, read = corpus.summary(pair), [corpus.article(pair)[x.tokens_S] for x in passages]
            parts = parts_of(codes[summary], [codes[words] for words in read])
            self.cut[pair] = [
                Example(words, summary[parts == part], passages[part].hints_SxH)
                for part, words in enumerate(read)
            ]
