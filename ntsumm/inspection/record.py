"""What a model did at each token of one summary, as NumPy arrays beside the tokens.

Shapes: T summary tokens, S article tokens that the model read, Z topics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ntsumm.ids import END, SPECIAL_WORDS
from ntsumm.text.gaps import Span
from ntsumm.text.tokens import Token


class SkimmedSentence(NamedTuple):
    start: int
    end: int
    score: float  # The words and bigrams of a summary that it is expected to add, for each of its words.


@dataclass(frozen=True, eq=False, repr=False)
class Record:
    """A part that the model does not have is None."""

    article: str
    summary: str
    article_tokens: list[Token]
    summary_tokens: list[Token]  # The last is `</s>`, unless the summary was cut at the length limit.
    attention_TxS: np.ndarray
    plain_attention_TxS: np.ndarray | None  # Without temporal normalization.
    self_attention_TxT: np.ndarray | None
    gate_T: np.ndarray  # The probability of generating rather than copying, before the word is known.
    copied_T: np.ndarray  # The share of the word's probability that came from copying.
    log_probs_T: np.ndarray
    unknown_T: np.ndarray  # True for a word that can be neither generated nor copied, and counts as `<unk>`.
    runners_up: list[list[tuple[str, float]]]  # The likeliest other words, with their probabilities.
    selector_S: np.ndarray | None  # The probability that each article token is in the summary.
    theta_Z: np.ndarray | None
    skimmed: list[SkimmedSentence] | None = None  # All the article's sentences, read or not.
    # For each line of the summary, the start and end of each stretch of the article that it comes from.
    sources: Sequence[Sequence[Span]] = ()

    @property
    def article_words(self) -> list[str]:
        """S, as written."""
        return [self.article[token.start : token.end] for token in self.article_tokens]

    @property
    def summary_words(self) -> list[str]:
        """T, as written."""
        return [self.summary[token.start : token.end] or token.word for token in self.summary_tokens]

    @property
    def probabilities_T(self) -> np.ndarray:
        return np.exp(self.log_probs_T)

    @property
    def coverage_TxS(self) -> np.ndarray:
        """The sum of attention before each step, which a model with coverage reads."""
        return np.cumsum(np.pad(self.attention_TxS[:-1], ((1, 0), (0, 0))), 0)


def end_token(summary: str) -> Token:
    """It takes no room in the text."""
    return Token(SPECIAL_WORDS[END], len(summary), len(summary))
