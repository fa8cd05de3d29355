"""Loss, ROUGE and the health of θ on held-out articles, through the same code that summarizes for users."""

import itertools
import math
import time
from typing import NamedTuple

import jax
import numpy as np

from ntsumm.config import Config, flatten, with_search
from ntsumm.data.corpus import Corpus
from ntsumm.data.readers import Document
from ntsumm.evaluation.baselines import lead_baseline
from ntsumm.evaluation.rouge import HEADLINE, words
from ntsumm.evaluation.scores import by_metric, repeated_trigrams, rouge_scores
from ntsumm.inference.skimming import in_parts
from ntsumm.inference.summarizer import Summarizer
from ntsumm.model.network import Params
from ntsumm.text.sentences import with_stops
from ntsumm.text.structure import Reading
from ntsumm.text.tokens import tokenize
from ntsumm.text.vocabulary import Vocabulary
from ntsumm.training.losses import kl_divergence
from ntsumm.training.objective import counted_targets

# A dimension of θ is active if its mean varies this much between articles (Burda et al., 2016).
ACTIVE_VARIANCE = 0.01
# Percent of their own trigrams that formulaic references repeat, at the least.
FORMULAIC = 5
# Percent of their bigrams that references take from the article, at the least, where guided search can win.
COPYING = 40
EXTRACTS = ("extract", "long extract")
# These keep the article's sentences, and so its meaning. Where they suit the corpus, another search gains
# up to a point by splicing sentences, often into false ones.
FAITHFUL, MARGIN = ("guided", *EXTRACTS), 1.5
TIMED_BATCHES = 2


def validation_documents(config: Config, corpus: Corpus) -> list[Document]:
    """Evenly spaced, since a split is often in order of publisher or date."""
    documents = list(corpus.texts.read("validation"))
    count = min(config.validation.examples, len(documents))
    return [documents[i * len(documents) // count] for i in range(count)]


def searches_for(documents: list[Document]) -> list[str]:
    """Those of `SEARCHES` that could win, extracts apart. Each takes a compilation and a pass."""
    openings = [words(document.references[0])[:100] for document in documents]
    is_formulaic = 100 * sum(map(repeated_trigrams, openings)) > FORMULAIC * sum(map(len, openings))
    wanted = [set(itertools.pairwise(opening)) for opening in openings]
    copied = sum(
        len(pairs.intersection(itertools.pairwise(words(document.article))))
        for pairs, document in zip(wanted, documents, strict=True)
    )
    copies = 100 * copied >= COPYING * sum(map(len, wanted))
    if is_formulaic:
        return ["formulaic", "formulaic steered", *["guided"] * copies]
    return ["steered", "guided"] if copies else ["plain", "steered"]


class Validated(NamedTuple):
    measures: dict[str, float]
    summaries: list[str]
    search: str  # The one of `SEARCHES` that gave them.
    by_search: dict[str, float]  # The mean ROUGE of each that was tried.
    # Those of the best search but for extracts, which are the same at every step.
    own_measures: dict[str, float]


class Validator:
    def __init__(
        self, config: Config, corpus: Corpus, vocabulary: Vocabulary, skimmer: Params | None
    ) -> None:
        self.config, self.vocabulary, self.skimmer = config, vocabulary, skimmer
        self.documents = validation_documents(config, corpus)
        may_extract = bool(config.model.skimmer) and config.decode.extract is not False
        self.searches = [*searches_for(self.documents), *EXTRACTS * may_extract]
        self.articles: list[Reading] = []
        self.extracted: dict[Config, tuple[list[str], dict[str, float]]] = {}
        self.lead_name, leads = lead_baseline(self.documents)
        self.lead_measures = self._rouge(leads)

    def _models(self, replicated_params: Params) -> dict[str, Summarizer]:
        # Settings that the user gave may leave the searches alike.
        configs = {with_search(self.config, search): search for search in reversed(self.searches)}
        models = {
            search: Summarizer(config, self.vocabulary, replicated_params, self.skimmer, one_shape=True)
            for config, search in reversed(configs.items())
        }
        if not self.articles:
            self.articles = models[self.searches[0]].read(document.article for document in self.documents)
            references = [tokenize(with_stops(document.references[0])) for document in self.documents]
            self.parts, self.targets = in_parts(self.articles, references)
        return models

    def warm_up(self, replicated_params: Params, count: int = 1) -> None:
        """Do the work of a validation on some of its articles."""
        models = self._models(replicated_params)
        for model in models.values():
            rouge_scores(model.search(self.articles[:count]), self.documents[:count])
        parts = sum(len(article.parts) for article in self.articles[:count])
        models[self.searches[0]].log_probs(self.parts[:parts], self.targets[:parts], self._target_length())

    def seconds(self, replicated_params: Params) -> float:
        """An estimate of what a validation takes, once warm."""
        batch = self._models(replicated_params)[self.searches[0]].batch_size
        count, start = (
            min(len(self.articles), math.ceil(TIMED_BATCHES * batch / self.config.data.parts)),
            time.monotonic(),
        )
        self.warm_up(replicated_params, count)
        return (time.monotonic() - start) * len(self.articles) / count

    def __call__(self, replicated_params: Params) -> Validated:
        models = self._models(replicated_params)
        first = models[self.searches[0]]
        found = {search: self._search(model) for search, model in models.items()}
        by_search = {search: mean_rouge(scores) for search, (_, scores) in found.items()}
        margin = MARGIN * ("guided" in self.searches)
        ranked = sorted(by_search, key=lambda search: -by_search[search] - margin * (search in FAITHFUL))
        winner, losses = ranked[0], self._losses(first)
        _, own = found[next(search for search in ranked if search not in EXTRACTS)]
        summaries, rouge = found[winner]
        return Validated(rouge | losses, summaries, winner, by_search, own | losses)

    def _search(self, model: Summarizer) -> tuple[list[str], dict[str, float]]:
        if model.config in self.extracted:
            return self.extracted[model.config]
        summaries = model.search(self.articles)
        found = summaries, self._rouge(summaries)
        if model.config.decode.extract:
            self.extracted[model.config] = found
        return found

    def _losses(self, model: Summarizer) -> dict[str, float]:
        if not self.config.model.topics:
            nll, _ = self._nll(model)
            return {"loss": nll, "nll": nll}
        posterior = jax.tree.map(lambda *rows: np.stack(rows), *model.posteriors(self.parts))
        means = np.asarray(posterior.mean_BxZ)
        nll, tokens = self._nll(model, means)
        kl = float(np.asarray(kl_divergence(posterior)).sum())
        return {
            "loss": nll + self.config.loss.kl * kl / tokens,
            "nll": nll,
            "kl": kl / len(means),
            "active_dimensions": int((means.var(0) > ACTIVE_VARIANCE).sum()),
            "shuffled_nll_rise": self._nll(model, np.roll(means, len(means) // 2, 0))[0] - nll,
        }

    def _rouge(self, summaries: list[str]) -> dict[str, float]:
        return by_metric(rouge_scores(summaries, self.documents).mean(0))

    def _target_length(self) -> int:
        return min(self.config.data.target_length, 1 + max(map(len, self.targets)))

    def _nll(self, model: Summarizer, theta: np.ndarray | None = None) -> tuple[float, int]:
        """Per token, and the count of tokens."""
        rows = model.log_probs(self.parts, self.targets, self._target_length(), theta)
        log_probs, targets = map(np.stack, zip(*rows, strict=True))
        counted = counted_targets(self.config, targets)
        return -float(log_probs[counted].mean()), int(counted.sum())


def mean_rouge(measures: dict[str, float]) -> float:
    return sum(measures[metric] for metric in HEADLINE) / len(HEADLINE)


def selection_score(config: Config, measures: dict[str, float]) -> float | None:
    """Higher is better. A model that has diverged has none."""
    if not math.isfinite(measures["loss"]):
        return None
    return -measures["loss"] if config.validation.best_by == "loss" else mean_rouge(measures)


def describe_search(config: Config, search: str) -> str:
    """What one of `SEARCHES` set, for people."""
    chosen = flatten(with_search(config, search))
    values = [
        f"{name}={chosen[name]}" for name, value in flatten(config).items() if value is None and chosen[name]
    ]
    return (
        f"{search} search, as validation chose: {' '.join(values)}"
        if values
        else "the given decoding settings"
    )
