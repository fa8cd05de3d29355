"""The public object: text in, text out."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, overload

import jax
import numpy as np
from numpy.typing import ArrayLike

from ntsumm import parallel
from ntsumm.config import MAX_TARGET_LENGTH, Config, flatten, freeze
from ntsumm.data.encode import Shape, encode_pairs, padded
from ntsumm.decoding.guidance import is_guided
from ntsumm.errors import UserError
from ntsumm.ids import END, PAD, SPECIAL_WORDS, UNK, Kind
from ntsumm.inference import programs
from ntsumm.inspection.record import end_token
from ntsumm.inspection.trace import Trace
from ntsumm.model.network import Params, bind, param_shapes
from ntsumm.progress import say
from ntsumm.runs.folder import Run
from ntsumm.runs.state import shaped_like
from ntsumm.storage import Location
from ntsumm.text.render import lay_out, render
from ntsumm.text.sentences import with_stops
from ntsumm.text.tokens import Token, compose, kind, tokenize
from ntsumm.text.vocabulary import Vocabulary

# Articles are sorted by length, and so held in memory, this many batches at a time.
WINDOW = 16
SHORTEST_SHAPE = 128


class Topic(NamedTuple):
    dimension: int
    weight: float
    words: list[str]


class Topics(NamedTuple):
    theta: np.ndarray
    strongest: list[Topic]


class Article(NamedTuple):
    text: str
    tokens: list[Token]  # Those that the model reads.
    truncated: bool


def load(
    run: Location | None = None, checkpoint: str = "best", settings: Mapping[str, Any] | None = None
) -> "Summarizer":
    """A run's "best", "latest" or "before-rl" model; without a run, the one that ships with the package.

    `settings` may change `decode.*`, `data.source_length` and `model.precision`.
    """
    opened = Run.open(run)
    config = _for_inference(opened.config, settings or {})
    parallel.join()
    params = shaped_like(param_shapes(config.model), opened.weights(checkpoint))
    return Summarizer(config, opened.vocabulary, parallel.replicate(params))


def _for_inference(trained: Config, settings: Mapping[str, Any]) -> Config:
    # Lengths are laid over no minimum, so that asking for short summaries alone is enough.
    asked = freeze(trained, {"decode.min_length": 0, "decode.max_length": MAX_TARGET_LENGTH}, settings).decode
    names = flatten(settings)
    for name in names:
        if name == "decode.min_copied":
            raise UserError(f"{name} acts only when training begins; set the guidance itself")
        if not (name.startswith("decode.") or name in ("data.source_length", "model.precision")):
            raise UserError(
                f"{name} is fixed by training; decode.*, data.source_length and model.precision are not"
            )
    least, most = trained.decode.min_length or 0, trained.decode.max_length or 1
    if "decode.max_length" in names and asked.max_length is not None:
        least, most = min(least, -(-asked.max_length // 2)), asked.max_length
    if "decode.min_length" in names and asked.min_length is not None:
        least, most = asked.min_length, max(most, asked.min_length)
    return freeze(trained, settings, {"decode.min_length": least, "decode.max_length": most})


class Summarizer:
    """A trained model. Methods that take one text or several give one result or a list, to match."""

    def __init__(self, config: Config, vocabulary: Vocabulary, replicated_params: Params) -> None:
        self.config, self.vocabulary, self._replicated = config, vocabulary, replicated_params
        self._told_of_truncation = False

    @property
    def params(self) -> Params:
        """The weights, as a tree of NumPy arrays for `ntsumm.model.network.Network`."""
        return parallel.unreplicate(self._replicated)

    @overload
    def summarize(self, texts: str, theta: ArrayLike | None = None) -> str: ...  # type: ignore[overload-overlap]
    @overload
    def summarize(self, texts: Iterable[str], theta: ArrayLike | None = None) -> list[str]: ...
    def summarize(self, texts: str | Iterable[str], theta: ArrayLike | None = None) -> str | list[str]:
        """Summaries, a sentence a line. `theta` (topics, or texts x topics) replaces the texts' own θ."""
        articles = self.read(texts)
        # Only once, since a loop over single articles would say it thousands of times.
        if not self._told_of_truncation:
            self._report_truncation(sum(article.truncated for article in articles), len(articles))
        return _like(texts, self.search(articles, theta))

    def stream(self, texts: Iterable[str]) -> Iterator[str]:
        """As `summarize`, for any number of texts in bounded memory."""
        remaining, count, truncated = iter(texts), 0, 0
        size = WINDOW * self.config.decode.batch_size * parallel.device_count()
        while articles := self.read(itertools.islice(remaining, size)):
            yield from self.search(articles, full_batches=count > 0)
            count += len(articles)
            truncated += sum(article.truncated for article in articles)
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
        """One random summary of each text. Repeat a text in the list for several."""
        if not temperature > 0:
            raise UserError(f"the temperature must be above 0, not {temperature}")
        articles = self.read(texts)
        program = programs.compiled(programs.sample, self.config.model, self.config.decode, temperature)
        seeds = np.array([(seed % 2**32, place) for place in range(len(articles))], np.uint32)
        ids = self._run(program, articles, theta=theta, seeds=seeds)
        return _like(texts, list(map(self._write, articles, ids)))

    def score(self, article: str | Iterable[str], summary: str | Iterable[str]) -> float | list[float]:
        """The log-probability of a summary and its end. A word that cannot be written counts as `<unk>`."""
        articles = self.read(article)
        summaries = [tokenize(with_stops(text)) for text in _texts(summary)]
        if len(articles) != len(summaries):
            raise UserError(f"there are {len(articles)} articles but {len(summaries)} summaries")
        if not all(article.tokens for article in articles):
            raise UserError("an empty article gives no summary a probability")
        rows = self.log_probs(articles, summaries, _target_length(summaries))
        return _like(article, [float(row.sum()) for row, _ in rows])

    def trace(self, article: str, summary: str | None = None, theta: ArrayLike | None = None) -> Trace:
        """What the model does at each token of `summary`, or else of the summary that it writes itself."""
        if not (isinstance(article, str) and isinstance(summary, str | None)):
            raise UserError("a trace takes one article and at most one summary, each a str")
        (source,) = self.read(article)
        if not source.tokens:
            raise UserError("an empty article has no trace")
        if summary is None:
            search = programs.compiled(programs.search, self.config.model, self.config.decode)
            (ids,) = self._run(search, [source], theta=theta)
            words, ends = self._words(source, ids), self._ends(source, ids)
            summary, tokens = lay_out(words, source.text, source.tokens, self.vocabulary.spelling, ends)
        else:
            summary, ends = with_stops(compose(summary)), True
            tokens = tokenize(summary)
        program = programs.compiled(programs.trace, self.config.model)
        (intermediates,) = self._run(program, [source], [tokens], _target_length([tokens]), theta)
        return self._traced(source, summary, tokens + [end_token(summary)] * ends, intermediates)

    def topics(self, text: str, count: int = 5, words: int = 10) -> Topics:
        """An article's θ, and the words that its `count` largest dimensions favour, given their signs."""
        (article,) = self.read(text)
        if not article.tokens:
            raise UserError("an empty article has no topics")
        theta = self.posteriors([article])[0].mean_BxZ
        scores, first_id = bind(self.config.model, self.params).topic_word_scores()
        strongest = []
        for dimension in np.argsort(-np.abs(theta))[:count]:
            ranked = first_id + np.argsort(-np.sign(theta[dimension]) * np.asarray(scores[dimension]))
            top = [self.vocabulary.spellings[word] for word in ranked[:words]]
            strongest.append(Topic(int(dimension), float(theta[dimension]), top))
        return Topics(theta, strongest)

    def read(self, texts: str | Iterable[str]) -> list[Article]:
        """Texts as the model reads them: which tokens, and whether that is all of them."""
        limit = self.config.data.source_length
        tokenized = ((text, tokenize(text, limit + 1)) for text in _texts(texts))
        return [Article(text, tokens[:limit], len(tokens) > limit) for text, tokens in tokenized]

    def search(
        self, articles: list[Article], theta: ArrayLike | None = None, full_batches: bool = False
    ) -> list[str]:
        program = programs.compiled(programs.search, self.config.model, self.config.decode)
        return list(
            map(self._write, articles, self._run(program, articles, theta=theta, full_batches=full_batches))
        )

    def log_probs(
        self,
        articles: list[Article],
        summaries: Sequence[list[Token]],
        length: int,
        theta: ArrayLike | None = None,
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each pair, its first `length` target tokens' log-probabilities and copy ids."""
        return self._run(
            programs.compiled(programs.score, self.config.model), articles, summaries, length, theta
        )

    def posteriors(self, articles: list[Article]) -> list[Any]:
        """For each article, the mean and log-variance of θ."""
        self._require_topics()
        return self._run(programs.compiled(programs.posterior, self.config.model), articles)

    def _require_topics(self) -> None:
        if not self.config.model.topics:
            raise UserError("this model has no topics; train one with model.topics above 0")

    def _thetas(self, theta: ArrayLike, count: int) -> np.ndarray:
        self._require_topics()
        thetas, Z = np.asarray(theta, np.float32), self.config.model.topics
        if thetas.shape not in ((Z,), (count, Z)) or not np.isfinite(thetas).all():
            raise UserError(
                f"theta must be finite, of shape ({Z},) or ({count}, {Z}); it has shape {thetas.shape}"
            )
        return np.broadcast_to(thetas, (count, Z))

    def _run(
        self,
        program: Callable,
        articles: list[Article],
        summaries: Sequence[list[Token]] | None = None,
        target_length: int = 1,
        theta: ArrayLike | None = None,
        seeds: np.ndarray | None = None,
        full_batches: bool = False,
    ) -> list[Any]:
        """A program's result for each article, in order; None for an empty one."""
        thetas = None if theta is None else self._thetas(theta, len(articles))
        lengths = np.array([len(article.tokens) for article in articles], int)
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        size = self._batch_size(np.inf if full_batches else len(order))
        results: list[Any] = [None] * len(articles)
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            unknown: dict[str, int] = {}
            sources, targets = ([np.zeros(0, np.int32)] * size for _ in range(2))
            for place, row in enumerate(rows):
                sources[place] = self.vocabulary.number(
                    (token.word for token in articles[row].tokens), unknown
                )
                if summaries:
                    targets[place] = self.vocabulary.number((token.word for token in summaries[row]), unknown)
            shape = Shape(self._source_length(lengths[rows[0]]), target_length)
            ids, targets_BxT = encode_pairs(sources, targets, shape, self.config.model)
            theta_BxZ, seeds_Bx2 = (None if x is None else x[np.resize(rows, size)] for x in (thetas, seeds))
            kinds_BxW = self._kinds([articles[row] for row in np.resize(rows, size)], shape.source)
            request = programs.Request(ids, theta_BxZ, targets_BxT, seeds_Bx2, kinds_BxW)
            batch = program(self._replicated, request)
            for place, row in enumerate(rows):
                results[row] = jax.tree.map(lambda x, place=place: x[place], batch)
        return results

    def _kinds(self, articles: list[Article], S: int) -> np.ndarray | None:
        """Articles x copy ids, if search needs them."""
        if not is_guided(self.config.decode):
            return None
        copied = padded([np.array([kind(token.word) for token in article.tokens]) for article in articles], S)
        return np.hstack([np.tile(self._generated_kinds, (len(articles), 1)), copied]).astype(np.int8)

    @functools.cached_property
    def _generated_kinds(self) -> np.ndarray:
        words = self.vocabulary.words[len(SPECIAL_WORDS) : self.config.model.output_vocab_size]
        return np.array([Kind.MARK] * len(SPECIAL_WORDS) + list(map(kind, words)))

    def _batch_size(self, count: float) -> int:
        """One of three sizes, so that new inputs soon need no compilation and few do not pay for many."""
        most, devices = self.config.decode.batch_size, parallel.device_count()
        return devices * next((size for size in (1, max(1, most // 4)) if count <= size * devices), most)

    def _source_length(self, tokens: int) -> int:
        length = self.config.data.source_length
        while length // 2 >= max(tokens, SHORTEST_SHAPE):
            length //= 2
        return length

    def _word(self, article: Article, copy_id: int) -> str:
        V = self.config.model.output_vocab_size
        return self.vocabulary.words[copy_id] if copy_id < V else article.tokens[copy_id - V].word

    def _words(self, article: Article, ids: np.ndarray) -> list[str]:
        return [self._word(article, i) for i in ids.tolist() if i not in (PAD, END)]

    def _ends(self, article: Article, ids: np.ndarray) -> bool:
        """Near the length limit, guided search may find no end but one in mid-sentence. That is a cut too."""
        stopped = Kind.STOP in map(kind, self._words(article, ids)[-2:])  # A quote may close after the stop.
        return END in ids and (stopped or not is_guided(self.config.decode))

    def _write(self, article: Article, ids: np.ndarray | None) -> str:
        if ids is None:
            return ""
        words = self._words(article, ids)
        return render(words, article.text, article.tokens, self.vocabulary.spelling, self._ends(article, ids))

    def _traced(
        self, article: Article, summary: str, tokens: list[Token], row: programs.Intermediates
    ) -> Trace:
        """One row of the program's result, without its padding, and with words for ids."""
        T, S = len(tokens), len(article.tokens)
        runners_up = []
        for t in range(T):
            likeliest = zip(row.likeliest_BxTxR[t], row.likeliest_probabilities_BxTxR[t], strict=True)
            others = [(i, p) for i, p in likeliest if i != row.targets_BxT[t] and p > 0]
            runners_up.append([(self._word(article, i), float(p)) for i, p in others[: programs.RUNNERS_UP]])

        def cut(array: np.ndarray | None, *shape: int) -> Any:
            return None if array is None else array[tuple(map(slice, shape))]

        return Trace(
            article=article.text,
            summary=summary,
            article_tokens=article.tokens,
            summary_tokens=tokens,
            attention_TxS=cut(row.attention_BxTxS, T, S),
            plain_attention_TxS=cut(row.plain_attention_BxTxS, T, S),
            self_attention_TxT=cut(row.self_attention_BxTxT, T, T),
            gate_T=cut(row.gate_BxT, T),
            copied_T=cut(row.copied_BxT, T),
            log_probs_T=cut(row.log_probs_BxT, T),
            unknown_T=cut(row.targets_BxT, T) == UNK,
            runners_up=runners_up,
            selector_S=cut(row.selector_BxS, S),
            theta_Z=row.theta_BxZ,
        )


def _target_length(summaries: Sequence[list[Token]]) -> int:
    """Room for the longest and its end, in one of a few sizes."""
    longest = max(map(len, summaries), default=0)
    if longest >= MAX_TARGET_LENGTH:
        raise UserError(f"a summary has {longest:,} tokens, and the limit is {MAX_TARGET_LENGTH - 1:,}")
    return max(32, 2 ** longest.bit_length())


def _texts(texts: str | Iterable[str]) -> Iterator[str]:
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str):
            raise UserError(f"a text must be a str, not {type(text).__name__}")
        yield compose(text)


def _like(texts: str | Iterable[str], results: list[Any]) -> Any:
    return results[0] if isinstance(texts, str) else results
