"""What a model did at each token of one summary, as NumPy arrays beside the tokens.

Shapes: T summary tokens, S article tokens that the model read, Z topics.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ntsumm import page
from ntsumm.data.text import Token
from ntsumm.errors import UserError
from ntsumm.ids import END, SPECIAL_WORDS
from ntsumm.storage import Location


@dataclass(frozen=True, eq=False, repr=False)
class Trace:
    """A part that the model does not have is None. In a notebook, a trace shows itself as a page."""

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

    def save(self, path: Location) -> None:
        """Write the page as one HTML file."""
        compare({"Summary": self}).save(path)

    def _repr_html_(self) -> str:
        return compare({"Summary": self})._repr_html_()

    def __repr__(self) -> str:
        return f"<Trace of {self.summary!r}>"


def end_token(summary: str) -> Token:
    """It takes no room in the text."""
    return Token(SPECIAL_WORDS[END], len(summary), len(summary))


@dataclass(frozen=True)
class Comparison:
    """Named traces of one article. In a notebook, it shows itself as a page."""

    traces: dict[str, Trace]

    def save(self, path: Location) -> None:
        """Write the page as one HTML file."""
        page.save(self.traces, path)

    def _repr_html_(self) -> str:
        return page.view(self.traces)


def compare(traces: Mapping[str, Trace]) -> Comparison:
    """Set traces of one article side by side, as in `compare({"ML": first, "RL": second})`."""
    if not (isinstance(traces, Mapping) and traces and all(isinstance(x, Trace) for x in traces.values())):
        raise UserError('give traces by name, as in {"mine": model.trace(article)}')
    if len({trace.article for trace in traces.values()}) > 1:
        raise UserError("only traces of the same article can be compared")
    return Comparison({str(name): trace for name, trace in traces.items()})
