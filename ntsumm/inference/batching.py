"""Articles to the requests that programs take, in a few fixed shapes, and their results back in order."""

import itertools
import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np

from ntsumm import parallel
from ntsumm.config import MAX_TARGET_LENGTH, Config, Decode
from ntsumm.data.encode import Shape, encode_pairs
from ntsumm.errors import UserError
from ntsumm.inference.programs import Request, Weights
from ntsumm.text.tokens import Token, compose
from ntsumm.text.vocabulary import Vocabulary

SHORTEST_SHAPE = 128
# A summary need not be longer than this share of its article. More would have to be made up.
MOST_REQUIRED = 1 / 3


class Article(NamedTuple):
    text: str
    tokens: list[Token]  # Those that the model reads.
    truncated: bool


def length_limits(decode: Decode, article: Article) -> tuple[int, int]:
    """The fewest and most tokens of an article's summary. It may add a stop that the article lacks."""
    least, most = decode.min_length or 0, decode.max_length or 1
    if article.truncated:
        return least, most
    return min(least, math.ceil(MOST_REQUIRED * len(article.tokens))), min(most, len(article.tokens) + 1)


@dataclass(frozen=True)
class Batcher:
    config: Config
    vocabulary: Vocabulary
    weights: Weights  # Replicated.

    def run(
        self,
        program: Callable,
        articles: list[Article],
        summaries: Sequence[list[Token]] = (),
        target_length: int = 1,
        full_batches: bool = False,
        **by_article: np.ndarray | None,
    ) -> list[Any]:
        """A program's result for each article, or None for an empty one. `by_article` go in the `Request`."""
        lengths = np.array([len(article.tokens) for article in articles], int)
        order = np.argsort(-lengths, kind="stable")[: np.count_nonzero(lengths)]
        B = self._batch_size(np.inf if full_batches else len(order))
        results: list[Any] = [None] * len(articles)
        for rows in map(list, itertools.batched(order, B)):
            unknown: dict[str, int] = {}
            sources, targets = (
                [self.vocabulary.number((token.word for token in text), unknown) for text in texts]
                for texts in (
                    [articles[row].tokens for row in rows],
                    [summaries[row] for row in rows if summaries],
                )
            )
            shape = Shape(self._source_length(lengths[rows[0]]), target_length)
            kinds = self.vocabulary.kinds(unknown)
            ids, targets_BxT = encode_pairs(sources, targets, kinds, shape, self.config.model, B)
            others = jax.tree.map(operator.itemgetter(np.resize(rows, B)), by_article)
            batch = program(self.weights, Request(ids, targets_BxT=targets_BxT, **others))
            for place, row in enumerate(rows):
                results[row] = jax.tree.map(operator.itemgetter(place), batch)
        return results

    def _batch_size(self, count: float) -> int:
        """One of three sizes, so that new inputs soon need no compilation and few do not pay for many."""
        most, devices = self.config.decode.batch_size, parallel.device_count()
        return devices * next((size for size in (1, max(1, most // 4)) if count <= size * devices), most)

    def _source_length(self, tokens: int) -> int:
        length = self.config.data.source_length
        while length // 2 >= max(tokens, SHORTEST_SHAPE):
            length //= 2
        return length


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
