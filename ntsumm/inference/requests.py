"""What the programs of inference take and give.

Shapes: B articles, S source tokens, T target tokens, L most steps, R likeliest words, Z topics,
V output words.
"""

from typing import Any, NamedTuple

from ntsumm.ids import Articles

RUNNERS_UP = 4


class Request(NamedTuple):
    articles: Articles
    theta_BxZ: Any = None
    targets_BxT: Any = None
    seeds_Bx2: Any = None  # The caller's seed and the row's place in the call.
    lengths_Bx2: Any = None  # The fewest and most tokens of each summary.
    temperature_B: Any = None
    may_start_BxS: Any = None  # Where guided search may begin a sentence, and where it may put a stop.
    may_end_BxS: Any = None


class Replicated(NamedTuple):
    params: dict[str, Any]
    kinds_V: Any  # The `Kind` of each output word.
    numbers_V: Any  # Whether it holds a digit.
    glue: Any = None  # See `Rules`.


class Found(NamedTuple):
    tokens_BxL: Any
    selector_BxS: Any = None  # The probability that each token of the article is in a summary.


class Intermediates(NamedTuple):
    """See `ntsumm.inspection.record.Record`. A part that the model does not have is None."""

    targets_BxT: Any
    log_probs_BxT: Any
    gate_BxT: Any
    copied_BxT: Any
    attention_BxTxS: Any
    plain_attention_BxTxS: Any
    self_attention_BxTxT: Any
    likeliest_BxTxR: Any
    likeliest_probabilities_BxTxR: Any
    selector_BxS: Any
    theta_BxZ: Any
