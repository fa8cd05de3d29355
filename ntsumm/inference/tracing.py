"""What the tracing program gives, as a `Trace`.

Shapes: T summary tokens, S article tokens that were read.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ntsumm.ids import UNK
from ntsumm.inference.requests import RUNNERS_UP, Intermediates
from ntsumm.inference.skimming import shares
from ntsumm.inference.writing import Summary
from ntsumm.inspection.record import SkimmedSentence, end_token
from ntsumm.inspection.trace import Trace
from ntsumm.text.structure import Reading


def to_trace(
    article: Reading,
    written: Summary,
    rows: list[Intermediates],
    word_of: Callable[[int, Reading], str],
) -> Trace:
    """The program's rows for an article's parts, without their padding, and with words for ids."""
    summary, tokens, ends = written.text, written.tokens, written.ends
    places, parts = shares(tokens, article), article.parts
    places[-1] += [len(tokens)] * ends  # Every part has an end, and the last one's is shown.
    tokens = tokens + [end_token(summary)] * ends
    T, S = len(tokens), len(article.tokens)
    read = np.split(np.arange(S), np.cumsum([len(part.tokens) for part in parts[:-1]], dtype=int))
    runners_up: list[Any] = [None] * T
    for row, part, own in zip(rows, parts, places, strict=True):
        for t, place in enumerate(own):
            likeliest = zip(row.likeliest_BxTxR[t], row.likeliest_probabilities_BxTxR[t], strict=True)
            others = [(i, p) for i, p in likeliest if i != row.targets_BxT[t] and p > 0]
            runners_up[place] = [(word_of(i, part), float(p)) for i, p in others[:RUNNERS_UP]]

    def joined(name: str, *axes: list) -> Any:
        """Each axis is, for each part, where its entries go. A part does not attend to another's tokens."""
        if (first := getattr(rows[0], name)) is None:
            return None
        array = np.zeros([sum(map(len, axis)) for axis in axes], first.dtype)
        for row, *own in zip(rows, *axes, strict=True):
            array[np.ix_(*own)] = getattr(row, name)[tuple(slice(len(at)) for at in own)]
        return array

    skim, skimmed = article.skim, None
    if skim:
        pairs = zip(skim.sentences, skim.worth_M.tolist(), strict=True)
        skimmed = [SkimmedSentence(sentence.start, sentence.end, worth) for sentence, worth in pairs]
    return Trace(
        article=article.text,
        summary=summary,
        article_tokens=article.tokens,
        summary_tokens=tokens,
        attention_TxS=joined("attention_BxTxS", places, read),
        plain_attention_TxS=joined("plain_attention_BxTxS", places, read),
        self_attention_TxT=joined("self_attention_BxTxT", places, places),
        gate_T=joined("gate_BxT", places),
        copied_T=joined("copied_BxT", places),
        log_probs_T=joined("log_probs_BxT", places),
        unknown_T=joined("targets_BxT", places) == UNK,
        runners_up=runners_up,
        selector_S=joined("selector_BxS", read),
        theta_Z=None if rows[0].theta_BxZ is None else np.mean([row.theta_BxZ for row in rows], 0),
        skimmed=skimmed,
        sources=[line.sources for line in written.lines],
    )
