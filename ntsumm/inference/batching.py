"""Articles to the requests that programs take, in a few fixed shapes, and their results back in order."""

import functools
import itertools
import math
import operator
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import MAX_TARGET_LENGTH, Config, Decode, Model
from ntsumm.data.encode import Shape, encode_pairs, padded
from ntsumm.errors import UserError
from ntsumm.ids import Articles
from ntsumm.inference import executables
from ntsumm.inference.executables import Program
from ntsumm.inference.requests import Replicated, Request
from ntsumm.model.kernels.backend import accelerated
from ntsumm.text.clauses import safe_cuts
from ntsumm.text.structure import Reading
from ntsumm.text.tokens import Token, compose
from ntsumm.text.vocabulary import Vocabulary

SHORTEST_SHAPE = 128
# Few articles stay in a CPU's cache, and wait less for the longest. More pay only for a large output layer.
CPU_ARTICLES, SMALL_VOCABULARY = 8, 10_000
# A summary need not be longer than this share of its article. More would have to be made up.
MOST_REQUIRED = 1 / 3


def length_limits(decode: Decode, article: Reading) -> tuple[int, int]:
    """The fewest and most tokens of an article's summary. It may add a stop that the article lacks."""
    least, most = decode.min_length or 0, decode.max_length or 1
    if article.truncated:
        return least, most
    return min(least, math.ceil(MOST_REQUIRED * len(article.tokens))), min(most, len(article.tokens) + 1)


def encoded(
    articles: list[Reading],
    summaries: list[list[Token]],
    shape: Shape,
    model: Model,
    vocabulary: Vocabulary,
    B: int | None = None,
) -> tuple[Articles, np.ndarray]:
    """Their ids, and BxT targets."""
    unknown: dict[str, int] = {}
    sources, targets = (
        [vocabulary.number(map(operator.itemgetter(0), text), unknown) for text in texts]
        for texts in ([article.tokens for article in articles], summaries)
    )
    kinds, hints = [article.kinds for article in articles], [article.hints_SxH for article in articles]
    return encode_pairs(sources, targets, kinds, shape, model, B, hints)


@dataclass(frozen=True)
class Batcher:
    config: Config
    vocabulary: Vocabulary
    weights: Replicated
    one_shape: bool = False

    def run(
        self,
        program: Program,
        articles: list[Reading],
        summaries: Sequence[list[Token]] = (),
        target_length: int = 1,
        full_batches: bool = False,
        **by_article: np.ndarray | None,
    ) -> Iterator[tuple[int, Any]]:
        """The place and result of each article but the empty ones. `by_article` go in the `Request`."""
        lengths = np.array([len(article.tokens) for article in articles], int)
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        sizes = self.batch_sizes()
        B = sizes[-1] if full_batches else next((size for size in sizes if size >= len(order)), sizes[-1])

        def begin(rows: list[int]) -> tuple[list[int], Any]:
            S = next(size for size in self.source_lengths() if size >= lengths[rows[0]])
            texts = [articles[row] for row in rows], [summaries[row] for row in rows if summaries]
            request = self._request(program, *texts, Shape(S, target_length), B)
            others = jax.tree.map(operator.itemgetter(np.resize(rows, B)), by_article)
            return rows, executables.start(program, self.weights, request._replace(**others))

        # The devices have the next batch in hand while the caller works through the last one's results.
        begun = map(begin, map(list, itertools.batched(order, B)))
        for (rows, results), _ in itertools.pairwise(itertools.chain(begun, [((), None)])):
            leaves, structure = jax.tree.flatten(parallel.unreplicate(results))
            yield from zip(
                rows,
                map(functools.partial(jax.tree.unflatten, structure), zip(*leaves, strict=True)),
                strict=False,
            )

    def results(self, *arguments: Any, **options: Any) -> list[Any]:
        """As `run`, in the articles' order."""
        return [result for _, result in sorted(self.run(*arguments, **options), key=operator.itemgetter(0))]

    def _request(
        self, program: Program, articles: list[Reading], summaries: list[list[Token]], shape: Shape, B: int
    ) -> Request:
        ids, targets_BxT = encoded(articles, summaries, shape, self.config.model, self.vocabulary, B)
        request = Request(ids, targets_BxT=targets_BxT)
        if program.name == "search" and self.config.decode.is_guided:
            starts, ends = (
                padded(flags, shape.source, B) > 0 for flags in zip(*map(safe_cuts, articles), strict=True)
            )
            request = request._replace(may_start_BxS=starts, may_end_BxS=ends)
        return request

    def batch_sizes(self) -> list[int]:
        """At most three, so that new inputs soon need no compilation and few do not pay for many."""
        most = self.config.decode.batch_size
        if self.config.model.output_vocab_size <= SMALL_VOCABULARY and not accelerated():
            most = min(most, CPU_ARTICLES)
        sizes = {most} if self.one_shape else {1, min(most, max(CPU_ARTICLES, most // 4)), most}
        return [parallel.device_count() * size for size in sorted(sizes)]

    def source_lengths(self) -> list[int]:
        """Rising, each twice the last."""
        longest = self.config.data.source_length
        if self.one_shape:
            return [longest]
        return [
            longest >> halvings
            for halvings in reversed(range(max(1, (longest // SHORTEST_SHAPE).bit_length())))
        ]


def target_length(summaries: Sequence[list[Token]]) -> int:
    """Room for the longest and its end, in one of a few sizes."""
    longest = max(map(len, summaries), default=0)
    if longest >= MAX_TARGET_LENGTH:
        raise UserError(f"a summary has {longest:,} tokens, and the limit is {MAX_TARGET_LENGTH - 1:,}")
    return max(32, 2 ** longest.bit_length())


def each_text(texts: str | Iterable[str]) -> Iterator[str]:
    for text in [texts] if isinstance(texts, str) else texts:
        if not isinstance(text, str):
            raise UserError(f"a text must be a str, not {type(text).__name__}")
        yield compose(text)
