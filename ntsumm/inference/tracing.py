"""What the tracing program gives, as a `Trace`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ntsumm.ids import UNK
from ntsumm.inference.requests import RUNNERS_UP, Intermediates
from ntsumm.inspection.trace import Trace
from ntsumm.text.structure import Reading
from ntsumm.text.tokens import Token


def to_trace(
    article: Reading,
    summary: str,
    tokens: list[Token],
    row: Intermediates,
    word_of: Callable[[int], str],
) -> Trace:
    """One row of the program's result, without its padding, and with words for ids."""
    T, S = len(tokens), len(article.tokens)
    runners_up = []
    for t in range(T):
        likeliest = zip(row.likeliest_BxTxR[t], row.likeliest_probabilities_BxTxR[t], strict=True)
        others = [(i, p) for i, p in likeliest if i != row.targets_BxT[t] and p > 0]
        runners_up.append([(word_of(i), float(p)) for i, p in others[:RUNNERS_UP]])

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
