"""The ids that search gives, as the text of a summary."""

import itertools
from typing import NamedTuple

import numpy as np

from ntsumm.config import Config
from ntsumm.ids import END, PAD, Kind
from ntsumm.inference.batching import Article, length_limits
from ntsumm.text.render import lay_out
from ntsumm.text.tokens import Token, kind
from ntsumm.text.vocabulary import Vocabulary


class Summary(NamedTuple):
    text: str
    tokens: list[Token]
    ends: bool  # The model ended it, rather than a limit.


def word_of(copy_id: int, article: Article, config: Config, vocabulary: Vocabulary) -> str:
    V = config.model.output_vocab_size
    return vocabulary.words[copy_id] if copy_id < V else article.tokens[copy_id - V].word


def write(ids: np.ndarray | None, article: Article, config: Config, vocabulary: Vocabulary) -> Summary:
    """Never longer than the article, which is its own summary if it is as short as the model's shortest."""
    if ids is None:
        return Summary("", [], True)
    if article.truncated or len(article.tokens) > (config.decode.min_length or 0):
        words = [word_of(i, article, config, vocabulary) for i in ids.tolist() if i not in (PAD, END)]
        stopped = Kind.STOP in map(kind, words[-2:])  # A quote may close after the stop.
        # At or near a limit, search may find no end but one in mid-sentence. That is a cut too.
        was_free = len(words) < length_limits(config.decode, article)[1] and not config.decode.is_guided
        ends = END in ids and (stopped or was_free)
        words = _without_repeats(words) if config.decode.block_ngrams else words
        text, tokens = lay_out(words, article.text, article.tokens, vocabulary.spelling, ends)
        while not article.truncated and _is_longer(text, tokens, article):
            text, ends = text.rpartition("\n")[0], False
            tokens = [token for token in tokens if token.end <= len(text)]
        if text or not words:
            return Summary(text, tokens, ends)
    own = [token.word for token in article.tokens]
    return Summary(*lay_out(own, article.text, article.tokens, vocabulary.spelling), True)


def _without_repeats(words: list[str]) -> list[str]:
    """A sentence that is shorter than the blocked runs can come twice, to fill a length."""
    ends = [i + 1 for i, word in enumerate(words) if kind(word) == Kind.STOP]
    sentences = (tuple(words[start:end]) for start, end in itertools.pairwise([0, *ends, len(words)]))
    return list(itertools.chain.from_iterable(dict.fromkeys(sentences)))


def _is_longer(text: str, tokens: list[Token], article: Article) -> bool:
    """By any measure that a user might take."""
    words = article.text.split()
    return (
        len(tokens) > len(article.tokens)
        or len(text.split()) > len(words)
        or len(text) > len(" ".join(words))
    )
