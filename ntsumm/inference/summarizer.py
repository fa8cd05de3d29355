"""The public object: text in, text out."""

import collections
import functools
import itertools
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import jax
import numpy as np
from numpy.typing import ArrayLike

from ntsumm import parallel
from ntsumm.config import MAX_TARGET_LENGTH, Config, flatten, freeze
from ntsumm.errors import UserError
from ntsumm.ids import HINTS, SKIMMER
from ntsumm.inference.batching import Batcher, each_text, length_limits, target_length
from ntsumm.inference.executables import Program
from ntsumm.inference.lines import OWN_LENGTH, Length, checked_length
from ntsumm.inference.requests import Found, Replicated
from ntsumm.inference.skimming import in_parts, read_skimmed
from ntsumm.inference.tracing import to_trace
from ntsumm.inference.writing import Summary, extract, given, word_of, write
from ntsumm.inspection.trace import Trace
from ntsumm.progress import say
from ntsumm.runs.bundled import SHIPPED_FOLDER
from ntsumm.runs.folder import Run
from ntsumm.runs.state import nested, shaped_like
from ntsumm.storage import Location
from ntsumm.text.sentences import with_stops
from ntsumm.text.structure import Reading, read_tokens
from ntsumm.text.tokens import Token, tokenize
from ntsumm.text.vocabulary import Vocabulary

# Articles are sorted by length, and so held in memory, this many batches at a time.
WINDOW = 16
WINDOW_CHARACTERS = 10_000_000  # Or as many as make up this length.


class Topic(NamedTuple):
    dimension: int
    weight: float
    words: list[str]


class Topics(NamedTuple):
    theta: np.ndarray
    strongest: list[Topic]


class Sourced(NamedTuple):
    summary: str
    # For each line, the stretches of the text that it comes from, each with `start`, `end` and `text`.
    sources: list[list[dict[str, Any]]]


def _sourced(summary: Summary, article: Reading) -> Sourced:
    sources = [
        [{"start": start, "end": end, "text": article.text[start:end]} for start, end in line.sources]
        for line in summary.lines
    ]
    return Sourced(summary.text, sources)


def load(
    run: Location | None = None, checkpoint: str = "best", settings: Mapping[str, Any] | None = None
) -> "Summarizer":
    """A run's "best", "latest" or "before-rl" model; without a run, the one that ships with the package.

    `settings` may change `decode.*`, `data.source_length` and `model.precision`.
    """
    opened = Run.open(run)
    _for_inference(opened.config, settings or {})  # Mistakes are told before the weights are read.
    parallel.join()
    trained, weights = opened.model(checkpoint)
    config = _for_inference(trained, settings or {})
    if opened.folder == SHIPPED_FOLDER:  # Checking its shapes would take a third of a short command's time.
        params = nested(weights)
    else:
        from ntsumm.model.network import saved_shapes

        params = shaped_like(saved_shapes(config.model), weights)
    skimmer = params.pop(SKIMMER, None)
    return Summarizer(config, opened.vocabulary, parallel.replicate(params), skimmer)


def _for_inference(trained: Config, settings: Mapping[str, Any]) -> Config:
    # Lengths are laid over no minimum, so that asking for short summaries alone is enough.
    asked = freeze(trained, {"decode.min_length": 0, "decode.max_length": MAX_TARGET_LENGTH}, settings).decode
    names = flatten(settings)
    for name in names:
        if not (name.startswith("decode.") or name in ("data.source_length", "model.precision")):
            raise UserError(
                f"{name} is fixed by training; decode.*, data.source_length and model.precision are not"
            )
    least, most = trained.decode.min_length or 0, trained.decode.max_length or 1
    if "decode.max_length" in names and asked.max_length is not None:
        least, most = min(least, -(-asked.max_length // 2)), asked.max_length
    if "decode.min_length" in names and asked.min_length is not None:
        least, most = asked.min_length, max(most, asked.min_length)
    config = freeze(trained, settings, {"decode.min_length": least, "decode.max_length": most})
    # None asks for what validation chose.
    return freeze(trained, {name: value for name, value in flatten(config).items() if value is not None})


class Summarizer:
    """A trained model. Methods that take one text or several give one result or a list, to match."""

    def __init__(
        self,
        config: Config,
        vocabulary: Vocabulary,
        replicated_params: dict[str, Any],
        skimmer: Any = None,
        one_shape: bool = False,
    ) -> None:
        """`one_shape` pads every batch to the largest, so that each program is compiled only once."""
        self.config, self.vocabulary, self.skimmer = config, vocabulary, jax.device_put(skimmer)
        V = config.model.output_vocab_size
        glue = np.int32(i if (i := vocabulary.ids.get("#", V)) < V else -1)
        words = parallel.replicate((vocabulary.kinds()[:V], vocabulary.numbers(V), glue))
        self._batcher = Batcher(config, vocabulary, Replicated(replicated_params, *words), one_shape)
        self.batch_size = self._batcher.batch_sizes()[-1]
        self._told_of_truncation = False

    @property
    def params(self) -> dict[str, Any]:
        """The weights, as a tree of NumPy arrays for `ntsumm.model.network.Network`."""
        return parallel.unreplicate(self._batcher.weights.params)

    @overload
    def summarize(  # type: ignore[overload-overlap]
        self,
        texts: str,
        theta: ArrayLike | None = None,
        *,
        sentences: int | None = None,
        words: int | None = None,
    ) -> str: ...
    @overload
    def summarize(
        self,
        texts: Iterable[str],
        theta: ArrayLike | None = None,
        *,
        sentences: int | None = None,
        words: int | None = None,
    ) -> list[str]: ...
    def summarize(
        self,
        texts: str | Iterable[str],
        theta: ArrayLike | None = None,
        *,
        sentences: int | None = None,
        words: int | None = None,
    ) -> str | list[str]:
        """Summaries, a sentence a line, of the model's own length or of so many `sentences` or `words`.

        `theta` (topics, or texts x topics) replaces the texts' own θ.
        """
        length, articles = checked_length(sentences, words), self.read(texts)
        # Only once, since a loop over single articles would say it thousands of times.
        if not self._told_of_truncation:
            self._report_truncation(_truncated(articles), len(articles))
        return _like(texts, [summary.text for summary in self._decode("search", articles, theta, length)])

    def stream(
        self, texts: str | Iterable[str], *, sentences: int | None = None, words: int | None = None
    ) -> Iterator[str]:
        """As `summarize`, for any number of texts in bounded memory."""
        return (found.summary for found in self._stream(texts, checked_length(sentences, words)))

    def with_sources(
        self, texts: str | Iterable[str], *, sentences: int | None = None, words: int | None = None
    ) -> Any:
        """A `Sourced` summary for one text; for several, an iterator of them, as in `stream`."""
        found = self._stream(texts, checked_length(sentences, words))
        return list(found).pop() if isinstance(texts, str) else found

    def warm_up(self) -> None:
        """Compile now what `summarize` and `stream` need for any number of texts of any length."""
        for S, B in itertools.product(self._batcher.source_lengths(), self._batcher.batch_sizes()):
            passage = read_tokens("Word. " * S, S)._replace(hints_SxH=np.zeros((S, HINTS)))
            self._decode("search", [passage] * B)
        self.read("Word.")

    def _stream(self, texts: str | Iterable[str], length: Length) -> Iterator[Sourced]:
        remaining, count, truncated = each_text(texts), 0, 0
        size = WINDOW * self.config.decode.batch_size * parallel.device_count()
        while articles := self.read(_window(remaining, size)):
            summaries = self._decode("search", articles, None, length, full_batches=count > 0)
            yield from map(_sourced, summaries, articles)
            count += len(articles)
            truncated += _truncated(articles)
        self._report_truncation(truncated, count)

    def _report_truncation(self, truncated: int, count: int) -> None:
        if truncated:
            self._told_of_truncation = True
            say(
                f"{truncated:,} of {count:,} articles were truncated to "
                f"{self.config.data.source_length} tokens; "
                "the setting data.source_length can be raised"
            )

    def sample(
        self,
        texts: str | Iterable[str],
        theta: ArrayLike | None = None,
        *,
        seed: int = 0,
        temperature: float = 1.0,
    ) -> str | list[str]:
        """One random summary of each text. Repeat a text in the list for several.

        Each word is drawn in proportion to its probability to the power of 1 / `temperature`.
        """
        if not temperature > 0:
            raise UserError(f"the temperature must be above 0, not {temperature}")
        articles = self.read(texts)
        seeds = np.array([(seed % 2**32, place) for place in range(len(articles))], np.uint32)
        temperatures = np.full(len(articles), temperature, np.float32)
        drawn = self._decode("sample", articles, theta, seeds_Bx2=seeds, temperature_B=temperatures)
        return _like(texts, [summary.text for summary in drawn])

    def score(self, article: str | Iterable[str], summary: str | Iterable[str]) -> float | list[float]:
        """The log-probability of a summary and its end. A word that cannot be written counts as `<unk>`."""
        articles = self.read(article)
        summaries = [tokenize(with_stops(text)) for text in each_text(summary)]
        if len(articles) != len(summaries):
            raise UserError(f"there are {len(articles)} articles but {len(summaries)} summaries")
        if not all(article.tokens for article in articles):
            raise UserError("an empty article gives no summary a probability")
        parts, targets = in_parts(articles, summaries)
        sums = (float(row.sum()) for row, _ in self.log_probs(parts, targets, target_length(targets)))
        return _like(article, [sum(itertools.islice(sums, len(each.parts))) for each in articles])

    def trace(self, article: str, summary: str | None = None, theta: ArrayLike | None = None) -> Trace:
        """What the model does at each token of `summary`, or else of the summary that it writes itself."""
        if not (isinstance(article, str) and isinstance(summary, str | None)):
            raise UserError("a trace takes one article and at most one summary, each a str")
        (source,) = self.read(article)
        if not source.tokens:
            raise UserError("an empty article has no trace")
        written = self._decode("search", [source], theta)[0] if summary is None else given(summary, source)
        (parts, targets), program = in_parts([source], [written.tokens]), Program("trace", self.config.model)
        thetas = self._thetas(theta, len(parts))
        rows = self._batcher.results(program, parts, targets, target_length(targets), theta_BxZ=thetas)
        word = functools.partial(word_of, config=self.config, vocabulary=self.vocabulary)
        return to_trace(source, written, rows, word)

    def topics(self, text: str, count: int = 5, words: int = 10) -> Topics:
        """An article's θ, and the words that its `count` largest dimensions favour, given their signs."""
        from ntsumm.model.network import bind

        (article,) = self.read(text)
        if not article.tokens:
            raise UserError("an empty article has no topics")
        theta = np.mean([found.mean_BxZ for found in self.posteriors(article.parts)], 0)
        scores, first_id = bind(self.config.model, self.params).topic_word_scores()
        strongest = []
        for dimension in np.argsort(-np.abs(theta))[:count]:
            ranked = first_id + np.argsort(-np.sign(theta[dimension]) * np.asarray(scores[dimension]))
            top = [self.vocabulary.spellings[word] for word in ranked[:words]]
            strongest.append(Topic(int(dimension), float(theta[dimension]), top))
        return Topics(theta, strongest)

    def read(self, texts: str | Iterable[str]) -> list[Reading]:
        """Texts as the pointer-generator reads them: which tokens, and whether that is all of them."""
        if self.config.model.skimmer:
            return read_skimmed(self.skimmer, list(each_text(texts)), self.config)
        return [read_tokens(text, self.config.data.source_length) for text in each_text(texts)]

    def search(self, articles: list[Reading]) -> list[str]:
        return [summary.text for summary in self._decode("search", articles)]

    def _decode(
        self,
        name: str,
        articles: list[Reading],
        theta: ArrayLike | None = None,
        length: Length = OWN_LENGTH,
        full_batches: bool = False,
        **by_article: np.ndarray | None,
    ) -> list[Summary]:
        config, summaries = self.config, [Summary([])] * len(articles)
        by_article["theta_BxZ"] = self._thetas(theta, len(articles))
        if config.decode.extract and name == "search":
            return [extract(article, config.decode, length) for article in articles]
        parts = [part for article in articles for part in article.parts]
        owners = np.repeat(np.arange(len(articles)), [len(article.parts) for article in articles])
        found: dict[int, dict[int, Found]] = collections.defaultdict(dict)
        for place, result in self._batcher.run(
            Program(name, config.model, config.decode),
            parts,
            full_batches=full_batches,
            lengths_Bx2=np.array([length_limits(config.decode, part) for part in parts], np.int32),
            **jax.tree.map(operator.itemgetter(owners), by_article),
        ):
            owner = int(owners[place])
            found[owner][place] = result
            if len(found[owner]) == len(articles[owner].parts):
                results = [result for _, result in sorted(found.pop(owner).items())]
                summaries[owner] = write(results, articles[owner], config, self.vocabulary, length)
        return summaries

    def log_probs(
        self,
        articles: list[Reading],
        summaries: Sequence[list[Token]],
        length: int,
        theta: ArrayLike | None = None,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each pair, its first `length` target tokens' log-probabilities and copy ids."""
        program, thetas = (
            Program("score", self.config.model),
            self._thetas(theta, len(articles)),
        )
        return self._batcher.results(program, articles, summaries, length, theta_BxZ=thetas)

    def posteriors(self, articles: list[Reading]) -> list[Any]:
        """For each article, the mean and log-variance of θ."""
        self._require_topics()
        return self._batcher.results(Program("posterior", self.config.model), articles)

    def _require_topics(self) -> None:
        if not self.config.model.topics:
            raise UserError("this model has no topics; train one with model.topics above 0")

    def _thetas(self, theta: ArrayLike | None, count: int) -> np.ndarray | None:
        if theta is None:
            return None
        self._require_topics()
        thetas, Z = np.asarray(theta, np.float32), self.config.model.topics
        if thetas.shape not in ((Z,), (count, Z)) or not np.isfinite(thetas).all():
            raise UserError(
                f"theta must be finite, of shape ({Z},) or ({count}, {Z}); it has shape {thetas.shape}"
            )
        return np.broadcast_to(thetas, (count, Z))


def _like(texts: str | Iterable[str], results: list[Any]) -> Any:
    return results[0] if isinstance(texts, str) else results


def _truncated(articles: list[Reading]) -> int:
    return sum(article.truncated and not article.skim for article in articles)


def _window(texts: Iterator[str], count: int) -> Iterator[str]:
    size = 0
    for text in itertools.islice(texts, count):
        yield text
        if (size := size + len(text)) > WINDOW_CHARACTERS:
            return
