"""Traces with made-up numbers, so that a test of a view knows what it should show."""

import numpy as np

from ntsumm.inspection.record import end_token
from ntsumm.inspection.trace import Trace
from ntsumm.text.tokens import tokenize


def made_up(article, summary, peaks, read=None, **fields):
    """Token t attends to `peaks[t]` by 0.9 and to the first by 0.1. It is copied if that peak is its word."""
    source, written = tokenize(article, read), [*tokenize(summary), end_token(summary)]
    T = len(written)
    attention = 0.9 * np.eye(len(source))[peaks]
    attention[:, 0] += 0.1
    copied = np.array([source[peak].word == token.word for peak, token in zip(peaks, written, strict=True)])
    usual = {
        "attention_TxS": attention,
        "gate_T": np.full(T, 0.25),
        "copied_T": np.where(copied, 0.8, 0.2),
        "log_probs_T": np.full(T, np.log(0.6)),
        "unknown_T": np.zeros(T, bool),
        "runners_up": [[("ferry", 0.3)]] * T,
        **dict.fromkeys(["plain_attention_TxS", "self_attention_TxT", "selector_S", "theta_Z"]),
    }
    return Trace(article, summary, source, written, **usual | fields)


ARTICLE = "The old bridge reopened today, and otters watched from the bank."
FIRST = made_up(
    ARTICLE,
    "Bridge opens today",
    [2, 3, 4, 12],
    plain_attention_TxS=np.eye(13)[[2, 2, 2, 2]],
    self_attention_TxT=np.eye(4, k=-1),
    selector_S=np.eye(13)[7],
    theta_Z=np.array([0.5, -2.0]),
)
SECOND = made_up(ARTICLE, "Old bridge", [1, 2, 3], read=4)
